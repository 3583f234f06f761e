// The per-call path: checks the arguments, finds the plan for their signature, and runs it.
#pragma once

#include "arrays.hpp"
#include "plan.hpp"
#include "shape.hpp"

namespace ckreg {

class Dispatcher {
 public:
  Dispatcher(const py::list& dtypes, py::object parse_dtype, py::object library_of,
             py::object emulation, py::object make_plan, size_t max_plans);

  py::list grouped_gemm(py::handle a, py::handle b, py::handle out, py::handle out_dtype,
                        py::handle instance);
  py::object grouped_gemm_fixed_nk(py::handle a, py::handle b, py::handle offsets, py::handle out,
                                   py::handle out_dtype, py::handle instance);

  py::dict plans;

 private:
  // The arrays of a call: the inputs start with A and B.
  struct Call {
    const char* op;
    std::span<const View> inputs, outputs;
    py::handle instance;

    Itemsizes itemsizes() const {
      return {inputs[0].itemsize, inputs[1].itemsize, outputs[0].itemsize};
    }
  };

  int requested_dtype(py::handle out_dtype) const;
  View output(const View& a, const View& b, py::handle out, Name name, int dtype,
              py::object& result);
  void require_dtype(const View& view, const View& first) const;
  py::object find_plan(const Call& call, const Shape& shape);
  Launch prepare(const Call& call, const Plan& plan, py::object& workspace);

  Arrays arrays_;
  py::object parse_dtype_, emulation_, make_plan_;
  size_t max_plans_;
  int f32_, i8_, i32_;
};

}  // namespace ckreg
