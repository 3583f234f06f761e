// The arrays of a call whose operation is written in Python: the native half of ckreg.call.Call.
#pragma once

#include <deque>
#include <string>
#include <tuple>
#include <vector>

#include "plan.hpp"

namespace ckreg {

// Each array comes back as a ckreg.call.Tensor.
class OpenCall {
 public:
  using Lengths = std::vector<long long>;

  OpenCall(py::object dispatcher, Arrays& arrays, py::type tensor)
      : dispatcher_(std::move(dispatcher)), tensor_(std::move(tensor)), arrays_(arrays) {
    call_.as.reserve(8);
    call_.held.reserve(12);
  }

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

  // An address, and the strides in elements between groups, rows and columns.
  using Operand = std::array<long long, 4>;
  using GateFields = std::tuple<long long, int, bool, float, float, float>;  // those of Gating
  // A GEMM in the first input's dtype, whose rows `ends` cuts. `sizes` are M, N, K and the groups.
  void multiply(const Plan& plan, const std::array<int, 4>& sizes, const Operand& a,
                const Operand& b, const Operand& c, long long ends,
                const std::optional<Operand>& bias, py::handle bias_dtype,
                const std::optional<GateFields>& gate);

 private:
  const View& first() const;
  View make(py::handle out, Name name, const Lengths& shape, py::handle dtype);
  py::tuple describe(const View& view) const;

  py::object dispatcher_, tensor_;  // the owner of arrays_, and the class Tensor
  Arrays& arrays_;
  Call call_;
  std::deque<std::string> names_;  // grows without moving, as views point into it
  std::vector<bool> replaced_;     // for each input: an output takes its place
};

}  // namespace ckreg
