// Reduces the groups of a call to the part of ckreg.signature.Signature that describes them.
#pragma once

#include <pybind11/pybind11.h>

#include <span>

#include <ckreg/gemm_args.hpp>

namespace ckreg {

struct Sizes {
  int a, b, c;  // bytes of an item
  int b_pack;   // elements in an item of B
};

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

// Listed groups must have rows and columns.
Shape shape_of(std::span<const Group> groups, const GroupSource& source, const Sizes& sizes);

}  // namespace ckreg
