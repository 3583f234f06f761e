// ckreg._native: the bindings.

#include <pybind11/stl.h>

#include "dispatcher.hpp"

namespace ckreg {

namespace {

// From a problem model: (M, N, K), and the row and column strides of A, B and C.
using Described = std::pair<std::array<int, 3>, std::array<long long, 6>>;

Group described_group(const Described& described) {
  const auto [m, n, k] = described.first;
  const auto matrix = [&](int idx, int rows, int cols) {
    return Matrix{nullptr, rows > 1 ? described.second[2 * idx] : 0,
                  cols > 1 ? described.second[2 * idx + 1] : 0};
  };
  return {matrix(0, m, k), matrix(1, k, n), matrix(2, m, n), m, n, k};
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  using namespace py::literals;

  module.def("shape_of_list",
             [](const std::vector<Described>& described, const Itemsizes& itemsizes) {
               std::vector<Group> groups;
               for (const Described& each : described)
                 if (const Group group = described_group(each); group.m && group.n)
                   groups.push_back(group);
               return shape_of_list(groups, itemsizes).to_python();
             });
  module.def("shape_of_rows", [](const Described& whole, long long num_groups,
                                 long long b_group_stride, const Itemsizes& itemsizes) {
    return shape_of_rows(described_group(whole), num_groups, num_groups > 1 ? b_group_stride : 0,
                         itemsizes)
        .to_python();
  });

  py::class_<GpuFunction>(module, "GpuFunction");
  py::class_<Driver>(module, "Driver")
      .def("device_count", &Driver::device_count)
      .def("describe", &Driver::describe)
      .def("load", &Driver::load);
  module.def("driver", &Driver::open, py::return_value_policy::reference);

  py::class_<Plan>(module, "Plan")
      .def_static("cpu",
                  [](uintptr_t function, long long workspace_bytes) {
                    Plan plan;
                    plan.cpu = reinterpret_cast<CpuGemm>(function);
                    plan.workspace_bytes = workspace_bytes;
                    return plan;
                  })
      .def_static("tiled", [](py::object target, int tile_m, int tile_n, int table_capacity,
                              int max_blocks, long long workspace_bytes) {
        if (tile_m < 1 || tile_n < 1 || max_blocks < 1)
          fail(kDeviceError, "A kernel's tile sizes and block count must be positive.");
        Plan plan = {nullptr, {}, {}, workspace_bytes, tile_m, tile_n, table_capacity, max_blocks};
        if (py::isinstance<GpuFunction>(target))
          plan.gpu = target.cast<GpuFunction>();
        else
          plan.emulator = std::move(target);
        return plan;
      });

  py::class_<Dispatcher>(module, "Dispatcher")
      .def(py::init<const py::list&, py::object, py::object, py::object, py::object, size_t>(),
           "dtypes"_a, "parse_dtype"_a, "library_of"_a, "emulation"_a, "make_plan"_a, "max_plans"_a)
      .def("grouped_gemm", &Dispatcher::grouped_gemm)
      .def("grouped_gemm_fixed_nk", &Dispatcher::grouped_gemm_fixed_nk)
      .def_readonly("plans", &Dispatcher::plans);
}

}  // namespace ckreg
