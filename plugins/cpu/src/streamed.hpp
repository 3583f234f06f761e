// The kernels for products with so few rows that reading B is most of the work. B is read where it
// lies, along its unit stride, and widened by the load.
#pragma once

#include "product.hpp"
#include "tile.hpp"

namespace ckreg::cpu::CKREG_ISA {

// Long runs of B suit memory. The rows of A and of the sums that they meet must stay in L2.
constexpr Blocks kStreamedBlocks = {kCutMultiple, 3072, 2048};

// 12 sums, 3 vectors of B and one of A fill 16 registers.
constexpr int kDotRows = 4, kDotCols = 3;
static_assert(kCutMultiple % kDotRows == 0 && kCutMultiple % kDotCols == 0);

// Rows of a row-major B that are read side by side. At a power-of-two stride they share a set of
// L1, which has 8 ways.
constexpr int kSweepDepth = 8;

// sums[rows, cols] += a[rows, depth] * b[depth, cols], where a and sums are scratch.
template <class T>
struct StreamJob {
  const SumOf<T>* a;
  Index a_stride;
  View<const T> b;
  Index depth, cols;
  SumOf<T>* sums;
  Index sums_stride;
};

// For up to kDotCols columns of a column-major B. Each lane sums a different part of K.
template <int kRows, class T>
[[gnu::noinline]] void add_dot_products(const StreamJob<T>& job) {
  using Sum = SumOf<T>;
  constexpr int kWidth = kLanes<Sum>, kLine = kCacheLineBytes / sizeof(T);
  const Index depth = job.depth, a_stride = job.a_stride;
  const Index ahead = kDotCols * job.b.col_stride * Index{sizeof(T)};
  const T* lines[kDotCols];
  CKREG_UNROLL
  for (int i = 0; i < kDotCols; ++i) lines[i] = job.b.at(0, min(i, job.cols - 1));

  Tile<Sum, kRows, kDotCols> tile;
  const auto step = [&](Index first, auto load_part) __attribute__((always_inline)) {
    Vector<Sum> b[kDotCols];
    CKREG_UNROLL
    for (int i = 0; i < kDotCols; ++i) b[i] = load_part(lines[i] + first);
    tile.for_each([&](auto& sum, int row, int i) {
      sum = multiply_add(load_part(job.a + row * a_stride + first), b[i], sum);
    });
  };
  const auto load_whole = [](auto* p) { return load(p); };
  Index first = 0;
  for (; first + kLine <= depth; first += kLine) {
    CKREG_UNROLL
    for (int i = 0; i < kDotCols; ++i) prefetch(lines[i] + first, ahead);
    CKREG_UNROLL
    for (int i = 0; i < kLine; i += kWidth) step(first + i, load_whole);
  }
  for (; first + kWidth <= depth; first += kWidth) step(first, load_whole);
  if (first < depth) step(first, [&](auto* p) { return load_few(p, depth - first); });

  tile.for_each([&](auto& sum, int row, int i) {
    if (i < job.cols) job.sums[row * job.sums_stride + i] += sum_lanes<Sum>(sum);
  });
}

// For up to kSweepDepth rows of a row-major B, whose columns fill whole tiles.
template <int kRows, class T>
[[gnu::noinline]] void add_scaled_rows(const StreamJob<T> job) {
  using Sum = SumOf<T>;
  const Index ahead = kSweepDepth * job.b.row_stride * Index{sizeof(T)};
  for (Index col = 0; col < job.cols; col += kTileCols<Sum>) {
    Tile<Sum, kRows, kTileVectors> tile;
    for (Index i = 0; i < job.depth; ++i) {
      const T* b = job.b.data + i * job.b.row_stride + col;
      CKREG_UNROLL
      for (int byte = 0; byte < kTileCols<Sum> * int{sizeof(T)}; byte += kCacheLineBytes) {
        prefetch(b, ahead + byte);
      }
      tile.step(job.a + i, job.a_stride, b);
    }
    tile.add(job.sums + col, job.sums_stride);
    tile.save(job.sums + col, job.sums_stride);
  }
}

// Calls `kernel` with a constant row count for each strip of up to kMaxRows rows. The first strip
// brings this piece of B from memory, and the others find it in cache.
template <int kMaxRows, class T, class Kernel>
CKREG_INLINE void for_each_strip(StreamJob<T> job, Index rows, Kernel kernel) {
  for (Index row = 0; row < rows; row += kMaxRows) {
    with_constant<kMaxRows>(rows - row,
                            [&]<int kRows>() { kernel.template operator()<kRows>(job); });
    job.a += kMaxRows * job.a_stride;
    job.sums += kMaxRows * job.sums_stride;
  }
}

template <class T>
void stream_col_major(const StreamJob<T>& block, Index rows) {
  StreamJob<T> job = block;
  for (Index col = 0; col < block.cols; col += kDotCols) {
    job.b = block.b.from(0, col);
    job.cols = min(kDotCols, block.cols - col);
    job.sums = block.sums + col;
    for_each_strip<kDotRows>(job, rows,
                             []<int kRows>(auto& strip) { add_dot_products<kRows>(strip); });
  }
}

template <class T>
void stream_row_major(const StreamJob<T>& block, Index rows) {
  constexpr int kCols = kTileCols<SumOf<T>>;
  const auto sweep = []<int kRows>(auto& strip) { add_scaled_rows<kRows>(strip); };
  const Index full = block.cols / kCols * kCols;
  T edge[kSweepDepth][kCols] = {};  // the columns that do not fill a tile, padded with zeros
  for (Index first = 0; first < block.depth; first += kSweepDepth) {
    StreamJob<T> job = block;
    job.a += first;
    job.b = block.b.from(first, 0);
    job.depth = min(kSweepDepth, block.depth - first);
    job.cols = full;
    for_each_strip<kTileRows>(job, rows, sweep);
    if (full == block.cols) continue;

    for (Index i = 0; i < job.depth; ++i) {
      __builtin_memcpy(edge[i], job.b.at(i, full), (block.cols - full) * sizeof(T));
    }
    job.b = {edge[0], kCols, 1};
    job.cols = kCols;
    job.sums += full;
    for_each_strip<kTileRows>(job, rows, sweep);
  }
}

template <class Sum>
constexpr Index streamed_scratch_size() {
  const auto [rows, cols, depth] = kStreamedBlocks;
  return rows * (packed_stride<Sum>(depth) + packed_stride<Sum>(cols));
}

// Multiplies a product whose C fits one block, and whose B has a unit stride.
template <class T>
void multiply_streamed(const Product<T>& product, SumOf<T>* scratch) {
  using Sum = SumOf<T>;
  const Index m = product.m, n = product.n, k = product.k;
  const Index block_depth = even_block(k, kStreamedBlocks.depth, kCacheLineBytes / sizeof(T));
  const Index sums_stride = packed_stride<Sum>(round_up(n, kTileCols<Sum>));
  Sum* const sums = scratch;
  Sum* const a_block = sums + m * sums_stride;
  __builtin_memset(sums, 0, m * sums_stride * sizeof(Sum));

  for (Index first = 0; first < k; first += block_depth) {
    const Index depth = min(block_depth, k - first);
    pack_a(a_block, product.a.from(0, first), m, depth);
    const StreamJob<T> block = {
        a_block, packed_stride<Sum>(depth), product.b.from(first, 0), depth, n, sums, sums_stride};
    product.b.row_stride == 1 ? stream_col_major(block, m) : stream_row_major(block, m);
  }
  product.write({0, 0, m, n}, sums, sums_stride);
}

}  // namespace ckreg::cpu::CKREG_ISA
