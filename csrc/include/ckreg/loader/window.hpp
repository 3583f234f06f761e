// The part of A or B that a block has yet to read.
#pragma once

#include <ckreg/lds_tile.hpp>

namespace ckreg {

// Each member is the same in all threads. Memory is walked in lines, along K or along the rows.
template <int kDepth, bool kAlongK>
struct Window {
  const char* data;
  long long row_stride, k_stride;  // bytes
  int rows, k;                     // what is left of them; k goes negative past the end

  CKREG_DEVICE int lines() const { return kAlongK ? rows : k; }
  CKREG_DEVICE int length() const { return kAlongK ? k : rows; }
  CKREG_DEVICE long long line_stride() const { return kAlongK ? row_stride : k_stride; }
  CKREG_DEVICE long long element_stride() const { return kAlongK ? k_stride : row_stride; }

  CKREG_DEVICE void advance() {
    data += kDepth * k_stride;
    k -= kDepth;
  }

  // For lines that are known to be contiguous.
  CKREG_DEVICE void advance_contiguous() {
    data += kDepth * (kAlongK ? kElementBytes : k_stride);
    k -= kDepth;
  }
};

}  // namespace ckreg
