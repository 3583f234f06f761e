// A group, or a part of one, with typed operands.
#pragma once

#include "pack.hpp"

namespace ckreg::cpu::CKREG_ISA {

// c[m, n] = a[m, k] * b[k, n]
template <class T>
struct Product {
  using Sum = SumOf<T>;

  View<const T> a, b;
  View<char> c;    // strides in bytes
  bool c_is_wide;  // c holds sums, and not elements of type T
  Index m, n, k;

  static Product of(const Group& group, const GemmOptions& options) {
    const auto input = [&](const Matrix& matrix) -> View<const T> {
      if (group.k == 0) return {};  // there are no elements, and perhaps no address
      return {reinterpret_cast<const T*>(matrix.data), matrix.row_stride, matrix.col_stride};
    };
    const bool wide = options.output == DType::kF32 || std::is_same_v<T, Sum>;
    const Index size = wide ? sizeof(Sum) : sizeof(T);
    const View<char> c = {group.c.data, group.c.row_stride * size, group.c.col_stride * size};
    return {input(group.a), input(group.b), c, wide, group.m, group.n, group.k};
  }

  Product transposed() const {
    return {b.transposed(), a.transposed(), c.transposed(), c_is_wide, n, m, k};
  }

  Product part(Region region) const {
    const auto [row, col, rows, cols] = region;
    return {a.from(row, 0), b.from(0, col), c.from(row, col), c_is_wide, rows, cols, k};
  }

  template <class Element>
  View<Element> c_as(Index row, Index col) const {
    constexpr Index kSize = sizeof(Element);
    return {reinterpret_cast<Element*>(c.at(row, col)), c.row_stride / kSize, c.col_stride / kSize};
  }

  void write(Region region, const Sum* sums, Index stride) const {
    const auto [row, col, rows, cols] = region;
    if (c_is_wide) return unpack(c_as<Sum>(row, col), sums, stride, rows, cols);
    unpack(c_as<T>(row, col), sums, stride, rows, cols);
  }
};

// The largest piece of a product that is held in scratch at once.
struct Blocks {
  int rows, cols, depth;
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
