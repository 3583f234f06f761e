// Streams a row-major B, as a sum of scaled rows.
#pragma once

#include "stream_job.hpp"

namespace ckreg::cpu::CKREG_ISA {

// Rows of B that are read side by side. At a power-of-two stride they share a set of L1, which has
// 8 ways.
constexpr int kSweepDepth = 8;

// Bytes are widened two vectors at a time, and their constants take registers from the sums.
template <class T>
constexpr int kSweepRows = sizeof(T) == 1 ? 4 : kTileRows;
template <class T>
constexpr int kSweepVectors = sizeof(T) == 1 ? 2 : kTileVectors;

// One or two rows wait for each addition in turn, unless their tile is doubled. Fewer columns than
// this do not repay a second call for the rest.
constexpr int kWideSweepCols = 192;

// sums += a * b * factors, for up to kSweepDepth rows of a row-major B whose columns fill whole
// tiles.
template <class T>
struct Sweep {
  View<const SumOf<T>> a;
  View<const T> b;
  View<SumOf<T>> sums;
  const f32* factors;  // [cols], for a quantised B
  Index cols, depth;
};

// Takes as many tiles as fit from `col` on, and returns where they end.
template <int kRows, int kVectors, class T>
[[gnu::noinline]] Index add_scaled_rows(const Sweep<T> job, Index first_row, Index col) {
  using Sum = SumOf<T>;
  constexpr int kStep = kStepDepth<Sum>;
  constexpr int kCols = kVectors * kLanes<Sum>;
  const Index row_bytes = job.b.row_stride * Index{sizeof(T)};
  const Index ahead = kSweepDepth / kItemDepth<T> * row_bytes, steps = ceil_div(job.depth, kStep);
  const Sum* a = job.a.at(first_row, 0);
  Sum* sums = job.sums.at(first_row, 0);
  for (; col + kCols <= job.cols; col += kCols) {
    Tile<Sum, kRows, kVectors> tile;
    for (Index step = 0; step < steps; ++step) {
      const T* b = job.b.at(step * kStep / kItemDepth<T>, 0) + col;
      CKREG_UNROLL
      for (int byte = 0; byte < kCols * int{sizeof(T)}; byte += kCacheLineBytes) {
        CKREG_UNROLL
        for (int i = 0; i < kStep; ++i) prefetch(b, ahead + i * row_bytes + byte);
      }
      Vector<Sum> b_row[kVectors];
      CKREG_UNROLL
      for (int i = 0; i < kVectors; i += kIsFp8<T> ? 2 : 1) {
        const Index at = i * kLanes<Sum>;
        if constexpr (kIsFp8<T>) {
          load_two(b + at, b_row[i], b_row[i + 1]);
        } else {
          b_row[i] = load_step(job.b, step, job.depth, [&](auto* p) { return load(p + col + at); });
        }
      }
      tile.step(a + step, job.a.row_stride, b_row);
    }
    if constexpr (kIsQuantised<T>) {
      tile.for_each([&](auto& sum, int, int i) {
        sum = in_units<T>(sum) * load(job.factors + col + i * kLanes<Sum>);
      });
    }
    tile.add(sums + col, job.sums.row_stride);
    tile.save(sums + col, job.sums.row_stride);
  }
  return col;
}

template <class T>
void sweep(const Sweep<T>& job, Index rows) {
  for (Index row = 0; row < rows; row += kSweepRows<T>) {
    with_constant<kSweepRows<T>>(rows - row, [&]<int kRows>() {
      Index col = 0;
      if constexpr (kRows <= 2) {
        if (job.cols >= kWideSweepCols)
          col = add_scaled_rows<kRows, 2 * kSweepVectors<T>>(job, row, col);
      }
      if (col < job.cols) add_scaled_rows<kRows, kSweepVectors<T>>(job, row, col);
    });
  }
}

template <class T>
void stream_row_major(const JobOf<T>& block) {
  constexpr int kCols = kSweepVectors<T> * kLanes<SumOf<T>>;
  const Index full = block.cols / kCols * kCols;
  T edge[kSweepDepth][kCols] = {};  // the columns that do not fill a tile, padded with zeros
  f32 factors[kStreamedBlocks.cols];
  for (Index first = 0; first < block.depth; first += kSweepDepth) {
    if (kIsQuantised<T> &&
        (first == 0 || (first % kScaleBlock == 0 && block.scales->factors.col_stride))) {
      for (Index col = 0; col < round_up(block.cols, kCols); ++col) {
        factors[col] =
            *block.scales->at(block.first_col + min(col, block.cols - 1), block.first_k + first);
      }
    }
    const Index depth = min(kSweepDepth, block.depth - first);
    const auto a = block.a.from(0, first / kStepDepth<SumOf<T>>);
    const auto b = block.b.from(first / kItemDepth<T>, 0);
    sweep<T>({a, b, block.sums, factors, full, depth}, block.rows);
    if (full == block.cols) continue;

    for (Index i = 0; i < ceil_div(depth, kItemDepth<T>); ++i) {
      __builtin_memcpy(edge[i], b.at(i, full), (block.cols - full) * sizeof(T));
    }
    sweep<T>({a, {edge[0], kCols, 1}, block.sums.from(0, full), factors + full, kCols, depth},
             block.rows);
  }
}

}  // namespace ckreg::cpu::CKREG_ISA
