// Reads the arguments of each GEMM function into a Call, and allocates its outputs.
#pragma once

#include "arrays.hpp"
#include "call.hpp"
#include "keywords.hpp"

namespace ckreg {

// Each method returns what the Python function will.
class CallReader {
 public:
  CallReader(Arrays& arrays, const char* op, const py::dict& options);

  py::object list(py::handle a, py::handle b);
  py::object batch(py::handle a, py::handle b, int rank);
  py::object by_offsets(py::handle a, py::handle b, py::handle offsets);
  py::object reduce(py::handle a, py::handle b, const std::vector<int>& statistics);
  py::object layernorm(py::handle a, py::handle b, py::handle weight, py::handle shift,
                       float epsilon);

  // Has no outputs if the list was empty.
  Call call;

 private:
  void add_inputs(py::handle a, py::handle b, long long idx, Ranks a_ranks, Ranks b_ranks);
  py::object add_output(py::handle out, long long idx, std::span<const long long> groups);
  DType output_dtype(py::handle out) const;
  void finish();

  Arrays& arrays_;
  Keywords given_;
  std::optional<DType> out_dtype_;
};

}  // namespace ckreg
