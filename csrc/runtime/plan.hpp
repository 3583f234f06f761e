// What Python decided for a signature, and the code that fills it with one call's arrays.
#pragma once

#include <optional>
#include <span>

#include "driver.hpp"
#include "errors.hpp"
#include "shape.hpp"

namespace ckreg {

// What a plan needs from the call, beside its groups.
struct Launch {
  GemmOptions options;
  void* stream;
  py::object regions;  // for the emulator: the memory that the call may touch
};

struct Plan {
  // Exactly one of these three is set.
  CpuGemm cpu = nullptr;
  std::optional<GpuFunction> gpu;
  py::object emulator;

  long long workspace_bytes = 0;
  int tile_m = 0, tile_n = 0, table_capacity = 0, max_blocks = 0;

  void run_list(std::span<const Group> groups, const Launch& launch) const;
  void run_rows(const Group& whole, const RowOffsets& offsets, int num_groups,
                const Itemsizes& itemsizes, const Launch& launch) const;

 private:
  class Arguments;
  void submit(Arguments& arguments, const Launch& launch) const;
};

}  // namespace ckreg
