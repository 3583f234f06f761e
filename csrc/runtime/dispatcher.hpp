// The per-call path: reads the arguments, finds the plan for their signature, and runs it.
#pragma once

#include "plan.hpp"
#include "read_call.hpp"

namespace ckreg {

class Dispatcher {
 public:
  Dispatcher(Arrays arrays, py::object emulation, py::object make_plan, size_t max_plans)
      : arrays_(std::move(arrays)),
        emulation_(std::move(emulation)),
        make_plan_(std::move(make_plan)),
        max_plans_(max_plans) {}

  // `read` takes a CallReader and returns the function's result.
  template <class Read>
  py::object call(const char* op, const py::dict& options, Read read) {
    CallReader reader(arrays_, op, options);
    py::object result = read(reader);
    if (!reader.call.outputs.empty()) run(reader.call);
    return result;
  }

  py::dict plans;

 private:
  void run(Call& call);
  py::object find_plan(const Call& call);

  Arrays arrays_;
  py::object emulation_, make_plan_;
  size_t max_plans_;
};

}  // namespace ckreg
