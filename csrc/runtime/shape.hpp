// Reduces the groups of a call to the part of ckreg.signature.Signature that describes them.
#pragma once

#include <pybind11/pybind11.h>

#include <array>
#include <span>

#include <ckreg/gemm_args.hpp>

namespace ckreg {

using Itemsizes = std::array<int, 3>;  // of A, B and C

// Plain integers with no padding, since the bytes are a key of the plan cache.
struct Shape {
  struct Operand {
    int row_major, column_major, max_stride_log2, negative_stride;
  };
  struct Extent {
    unsigned typical, largest;
  };

  Operand operands[3];
  unsigned groups;
  Extent extents[3];

  pybind11::tuple to_python() const;
};

// The groups must have rows and columns.
Shape shape_of_list(std::span<const Group> groups, const Itemsizes& itemsizes);

// `whole` is cut into groups at rows that only the device knows.
Shape shape_of_rows(const Group& whole, long long num_groups, long long b_group_stride,
                    const Itemsizes& itemsizes);

}  // namespace ckreg
