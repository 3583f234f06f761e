// A group as the kernels see it. They are compiled for each type of sum, and reach the type of an
// input through its Format.
#pragma once

#include "epilogue.hpp"

namespace ckreg::cpu::CKREG_ISA {

template <class Sum, class T = void>
struct StreamJob;

template <class Sum>
struct Format {
  int item_bytes;
  int depth_shift;  // an item holds 1 << depth_shift of K
  // `source` is [lines, depth].
  void (*pack)(Sum* target, Index stride, const View<const void>& source, Index lines, Index depth,
               Order order);
  void (*stream)(const StreamJob<Sum>& job);
};

// A, or the transpose of B: [lines, K].
template <class Sum>
struct Operand {
  const Format<Sum>* format;
  const char* data;
  Index line_stride, k_stride;  // items
  Scales scales;

  View<const void> from(Index line, Index k) const {
    const Index items = line * line_stride + (k >> format->depth_shift) * k_stride;
    return {data + items * format->item_bytes, line_stride, k_stride};
  }

  void pack(Sum* target, Index stride, Index line, Index lines, Range range, Order order) const {
    if (range.depth == 0) return;  // there are no elements, and perhaps no address
    format->pack(target, stride, from(line, range.first), lines, range.depth, order);
    if constexpr (std::is_same_v<Sum, f32>) {
      if (scales.given()) apply_scales(target, stride, scales, line, lines, range, order);
    }
  }
};

// output = a * b, over a range of K. Rows and columns count from the corner of the group.
template <class Sum>
struct Product {
  const Operand<Sum>&a, &b;
  const Output& output;
  Range range;
};

// The largest piece of a product that is held in scratch at once.
struct Blocks {
  int rows, cols, depth;  // a packed block's depth counts steps
};

// The size of the fewest equal blocks, at most `limit` long, that cover `length`. A short last
// block would pay for packing as a whole one does.
constexpr Index even_block(Index length, Index limit, Index multiple) {
  if (length <= limit) return length;
  return round_up(ceil_div(length, ceil_div(length, limit)), multiple);
}

// The row stride of a block in scratch: an odd number of cache lines, so that the rows spread over
// all the sets of a cache.
template <class Sum>
constexpr Index scratch_stride(Index cols) {
  constexpr Index kLine = kCacheLineBytes / sizeof(Sum);
  return (ceil_div(cols, kLine) | 1) * kLine;
}

}  // namespace ckreg::cpu::CKREG_ISA
