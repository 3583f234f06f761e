// The arrays of a call whose operation is written in Python: the native half of ckreg.call.Call.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "plan.hpp"

namespace ckreg {

// Each array comes back as the fields of a ckreg.call.Tensor.
class OpenCall {
 public:
  using Lengths = std::vector<long long>;

  explicit OpenCall(Arrays& arrays) : arrays_(arrays) {}

  // A negative rank stands for any.
  py::tuple input(std::string name, py::object array, int rank);
  // Allocates it if `out` is None. It may be the very elements of the input named `in_place`, or of
  // any if that is "*".
  py::tuple output(std::string name, py::object out, const Lengths& shape, py::handle dtype,
                   const std::string& in_place);
  py::tuple scratch(const Lengths& shape, py::handle dtype);

  // Refuses overlap. Returns the platform, the device's index and the array library.
  py::tuple begin();
  void launch(const py::object& target, int blocks, std::string arguments) const;

 private:
  const View& first() const;
  View make(py::handle out, Name name, const Lengths& shape, py::handle dtype);
  py::tuple describe(const View& view) const;

  Arrays& arrays_;
  Call call_;
  std::deque<std::string> names_;  // grows without moving, as views point into it
  std::vector<bool> replaced_;     // for each input: an output takes its place
};

}  // namespace ckreg
