// Streams a column-major B, as dot products. Each lane sums a different part of K.
#pragma once

#include "stream_job.hpp"

namespace ckreg::cpu::CKREG_ISA {

// 12 sums, 3 vectors of B and one of A fill 16 registers.
constexpr int kDotRows = 4, kDotCols = 3;
static_assert(kCutMultiple % kDotRows == 0);

// Bytes ahead in each column. Three such runs are about as many lines as a core can have in flight.
constexpr int kDotPrefetchBytes = 1024;

// Where a strip of rows prefetches, in bytes along a column and on into the next.
struct DotPrefetch {
  Index position, step;  // the step is for each cache line that is read
  Index length, gap;     // of the column, and from its end to the start of the next

  template <class T>
  CKREG_INLINE void advance(const T* const (&lines)[kDotCols]) {
    const Index offset = position + (position < length ? 0 : gap);
    CKREG_UNROLL
    for (int i = 0; i < kDotCols; ++i) prefetch(lines[i], offset);
    position += step;
  }
};

template <int kRows, class T>
using DotTile = Tile<SumOf<T>, kRows, kDotCols>;

template <int kRows, class T>
  requires(sizeof(T) > 1)
CKREG_INLINE DotTile<kRows, T> dot_products(const JobOf<T>& job, const SumOf<T>* a,
                                            const T* const (&lines)[kDotCols], DotPrefetch ahead) {
  constexpr int kLine = kCacheLineBytes / sizeof(T);
  const Index depth = job.depth, a_stride = job.a.row_stride;
  DotTile<kRows, T> tile;
  const auto step = [&](Index first, auto load_part) __attribute__((always_inline)) {
    Vector<SumOf<T>> b[kDotCols];
    CKREG_UNROLL
    for (int i = 0; i < kDotCols; ++i) b[i] = load_part(lines[i] + first);
    CKREG_UNROLL
    for (int row = 0; row < kRows; ++row) tile.add_row(row, load(a + row * a_stride + first), b);
  };
  const auto load_whole = [](auto* p) { return load(p); };
  Index first = 0;
  for (; first + kLine <= depth; first += kLine) {
    ahead.advance(lines);
    CKREG_UNROLL
    for (int i = 0; i < kLine; i += kItems<T>) step(first + i, load_whole);
  }
  for (; first + kItems<T> <= depth; first += kItems<T>) step(first, load_whole);
  if (first < depth) step(first, [&](auto* p) { return load_few(p, depth - first); });
  return tile;
}

// Bytes are widened two vectors at a time, so `items` is rounded up to that.
template <int kRows, class T>
CKREG_INLINE DotTile<kRows, T> dot_bytes(const SumOf<T>* a, Index a_stride,
                                         const T* const (&lines)[kDotCols], Index items) {
  using Sum = SumOf<T>;
  // One row has too few sums to hide the latency of an addition, so it takes a second set.
  DotTile<kRows, T> tile, second;
  for (Index item = 0; item < items; item += 2 * kItems<T>, a += 2 * kLanes<Sum>) {
    Vector<Sum> b[2][kDotCols];
    CKREG_UNROLL
    for (int half = 0; half < 2; ++half) {
      CKREG_UNROLL
      for (int i = 0; i < kDotCols; ++i) {
        if constexpr (kIsFp8<T> && kRows <= 2) {  // more rows leave no registers for both halves
          if (half == 0) load_two(lines[i] + item, b[0][i], b[1][i]);
        } else {
          b[half][i] = load(lines[i] + item + half * kItems<T>);
        }
      }
      CKREG_UNROLL
      for (int row = 0; row < kRows; ++row) {
        (kRows == 1 && half ? second : tile)
            .add_row(row, load(a + row * a_stride + half * kLanes<Sum>), b[half]);
      }
    }
  }
  if (kRows == 1) tile.for_each([&](auto& sum, int, int i) { sum += second.sums[0][i]; });
  return tile;
}

// Each kScaleBlock of K is summed by itself, and then scaled once.
template <int kRows, class T>
  requires(sizeof(T) == 1)
CKREG_INLINE DotTile<kRows, T> dot_products(const JobOf<T>& job, const SumOf<T>* a,
                                            const T* const (&lines)[kDotCols], DotPrefetch ahead) {
  constexpr int kBlock = kScaleBlock / kItemDepth<T>;
  const Index items = ceil_div(job.depth, kItemDepth<T>);
  const f32* factors[kDotCols];
  CKREG_UNROLL
  for (int i = 0; i < kDotCols; ++i) {
    const Index col = job.first_col + min(i, job.cols - 1) * job.sums.col_stride;
    factors[i] = job.scales->at(col, job.first_k);
  }

  DotTile<kRows, T> total;
  T edge[kDotCols][kBlock];  // a last block that would be read past its end, padded with zeros
  for (Index item = 0; item < items; item += kBlock, a += kScaleBlock / kStepDepth<SumOf<T>>) {
    CKREG_UNROLL
    for (int byte = 0; byte < kBlock; byte += kCacheLineBytes) ahead.advance(lines);
    const Index count = min(kBlock, items - item);
    const T* block[kDotCols];
    CKREG_UNROLL
    for (int i = 0; i < kDotCols; ++i) block[i] = lines[i] + item;
    if (count % (2 * kItems<T>)) [[unlikely]] {
      CKREG_UNROLL
      for (int i = 0; i < kDotCols; ++i) block[i] = copy_padded(edge[i], block[i], count);
    }
    auto tile = dot_bytes<kRows>(a, job.a.row_stride, block, count);
    const Index offset = item / kBlock * job.scales->factors.col_stride;
    total.for_each([&](auto& sum, int row, int i) {
      if constexpr (kIsQuantised<T>) {
        sum = multiply_add(in_units<T>(tile.sums[row][i]), broadcast(factors[i][offset]), sum);
      } else {
        sum += tile.sums[row][i];
      }
    });
  }
  return total;
}

// For up to kDotCols columns.
template <int kRows, class T>
[[gnu::noinline]] void add_dot_products(const JobOf<T>& job, Index first_row,
                                        const DotPrefetch& ahead) {
  using Sum = SumOf<T>;
  const T* lines[kDotCols];
  CKREG_UNROLL
  for (int i = 0; i < kDotCols; ++i) lines[i] = job.b.at(0, min(i, job.cols - 1));
  auto tile = dot_products<kRows, T>(job, job.a.at(first_row, 0), lines, ahead);
  tile.for_each([&](auto& sum, int row, int i) {
    if (i >= job.cols) return;
    Sum& total = *job.sums.at(first_row + row, i);
    total += sum_lanes<Sum>(sum);
    // Which of two NaNs survives may differ with `i`, and so with how the threads cut the group.
    if constexpr (std::is_floating_point_v<Sum>) {
      if (total != total) total = __builtin_nanf("");
    }
  });
}

template <class T>
void stream_col_major(const JobOf<T>& block) {
  // Columns that are read side by side lie far apart, so that each continues one long stream.
  const Index spacing = ceil_div(block.cols, kDotCols);
  JobOf<T> job = block;
  job.b.col_stride *= spacing;
  job.sums.col_stride = spacing;

  // Only the first strip would wait for memory, so several strips each fetch a share of the next
  // columns.
  const Index strips = ceil_div(block.rows, kDotRows);
  const Index bytes = ceil_div(block.depth, kItemDepth<T>) * Index{sizeof(T)},
              share = bytes / strips;
  const DotPrefetch first_prefetch = {strips == 1 ? min(kDotPrefetchBytes, bytes) : bytes,
                                      kCacheLineBytes / strips, bytes,
                                      block.b.col_stride * Index{sizeof(T)} - bytes};
  for (Index col = 0; col < spacing; ++col) {
    job.b.data = block.b.at(0, col);
    job.sums.data = block.sums.at(0, col);
    job.first_col = block.first_col + col;
    job.cols = 1;
    while (col + job.cols * spacing < block.cols) ++job.cols;
    DotPrefetch ahead = first_prefetch;
    for (Index row = 0; row < block.rows; row += kDotRows, ahead.position += share) {
      with_constant<kDotRows>(block.rows - row,
                              [&]<int kRows>() { add_dot_products<kRows, T>(job, row, ahead); });
    }
  }
}

}  // namespace ckreg::cpu::CKREG_ISA
