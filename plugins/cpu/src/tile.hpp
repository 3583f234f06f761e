// The register tile: a block of sums that grows by one outer product for each step along K.
#pragma once

#include "access.hpp"

namespace ckreg::cpu::CKREG_ISA {

// The sums, a row of B and an element of A must fit the registers together.
#if CKREG_VECTOR_BYTES == 64 || defined(CKREG_NEON)
constexpr int kTileRows = 8, kTileVectors = 3;  // 28 of 32 registers
#else
constexpr int kTileRows = 6, kTileVectors = 2;  // 15 of 16
#endif

template <class Sum>
constexpr int kTileCols = kTileVectors * kLanes<Sum>;

static_assert(kCutMultiple % kTileRows == 0 && kCutMultiple % kTileCols<f32> == 0);

template <class Sum, int kRows, int kVectors>
struct Tile {
  Vector<Sum> sums[kRows][kVectors];

  template <class Function>
  CKREG_INLINE void for_each(Function function) {
    CKREG_UNROLL
    for (int row = 0; row < kRows; ++row) {
      CKREG_UNROLL
      for (int i = 0; i < kVectors; ++i) function(sums[row][i], row, i);
    }
  }

  CKREG_INLINE Tile() {
    for_each([](auto& sum, int, int) { sum = Vector<Sum>{}; });
  }

  CKREG_INLINE void add_row(int row, Vector<Sum> a, const Vector<Sum> (&b)[kVectors]) {
    CKREG_UNROLL
    for (int i = 0; i < kVectors; ++i) sums[row][i] = multiply_add(a, b[i], sums[row][i]);
  }

  // Adds the product of a column of A and a row of B.
  CKREG_INLINE void step(const Sum* a, Index a_stride, const Vector<Sum> (&b)[kVectors]) {
    CKREG_UNROLL
    for (int row = 0; row < kRows; ++row) add_row(row, broadcast(a[row * a_stride]), b);
  }

  CKREG_INLINE void step(const Sum* a, Index a_stride, const Sum* b) {
    Vector<Sum> b_row[kVectors];
    CKREG_UNROLL
    for (int i = 0; i < kVectors; ++i) b_row[i] = load(b + i * kLanes<Sum>);
    step(a, a_stride, b_row);
  }

  CKREG_INLINE void add(const Sum* source, Index stride) {
    for_each(
        [&](auto& sum, int row, int i) { sum += load(source + row * stride + i * kLanes<Sum>); });
  }

  CKREG_INLINE void save(Sum* target, Index stride) {
    for_each(
        [&](auto& sum, int row, int i) { store(target + row * stride + i * kLanes<Sum>, sum); });
  }
};

}  // namespace ckreg::cpu::CKREG_ISA
