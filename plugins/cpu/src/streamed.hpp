// The kernels for products with so few rows that reading B is most of the work. B is read where it
// lies, along its unit stride, and widened by the load.
#pragma once

#include "product.hpp"
#include "tile.hpp"

namespace ckreg::cpu::CKREG_ISA {

// Long runs of B suit memory. The rows of A and of the sums that they meet must stay in L2.
constexpr Blocks kStreamedBlocks = {kCutMultiple, 3072, 4096};

// 12 sums, 3 vectors of B and one of A fill 16 registers.
constexpr int kDotRows = 4, kDotCols = 3;
static_assert(kCutMultiple % kDotRows == 0);

// Rows of a row-major B that are read side by side. At a power-of-two stride they share a set of
// L1, which has 8 ways.
constexpr int kSweepDepth = 8;

// sums[rows, cols] += a[rows, depth] * b[depth, cols], where a and sums are in scratch.
template <class T>
struct StreamJob {
  View<const SumOf<T>> a;
  View<const T> b;
  View<SumOf<T>> sums;
  Index rows, cols, depth;
};

// Bytes ahead in each column. Three such runs are about as many lines as a core can have in flight.
constexpr int kDotPrefetchBytes = 1024;

// Where a strip of rows prefetches, in bytes along a column and on into the next.
struct DotPrefetch {
  Index position, step;  // the step is for each cache line that is read
  Index gap;             // from the end of the column to the start of the next
};

// For up to kDotCols columns of a column-major B. Each lane sums a different part of K.
template <int kRows, class T>
[[gnu::noinline]] void add_dot_products(const StreamJob<T>& job, Index first_row,
                                        DotPrefetch ahead) {
  using Sum = SumOf<T>;
  constexpr int kWidth = kLanes<Sum>, kLine = kCacheLineBytes / sizeof(T);
  const Index depth = job.depth, a_stride = job.a.row_stride;
  const Sum* a = job.a.at(first_row, 0);
  const T* lines[kDotCols];
  CKREG_UNROLL
  for (int i = 0; i < kDotCols; ++i) lines[i] = job.b.at(0, min(i, job.cols - 1));

  Tile<Sum, kRows, kDotCols> tile;
  const auto step = [&](Index first, auto load_part) __attribute__((always_inline)) {
    Vector<Sum> b[kDotCols];
    CKREG_UNROLL
    for (int i = 0; i < kDotCols; ++i) b[i] = load_part(lines[i] + first);
    CKREG_UNROLL
    for (int row = 0; row < kRows; ++row) {
      tile.add_row(row, load_part(a + row * a_stride + first), b);
    }
  };
  const auto load_whole = [](auto* p) { return load(p); };
  Index first = 0;
  for (; first + kLine <= depth; first += kLine, ahead.position += ahead.step) {
    const Index offset =
        ahead.position + (ahead.position < depth * Index{sizeof(T)} ? 0 : ahead.gap);
    CKREG_UNROLL
    for (int i = 0; i < kDotCols; ++i) prefetch(lines[i], offset);
    CKREG_UNROLL
    for (int i = 0; i < kLine; i += kWidth) step(first + i, load_whole);
  }
  for (; first + kWidth <= depth; first += kWidth) step(first, load_whole);
  if (first < depth) step(first, [&](auto* p) { return load_few(p, depth - first); });

  tile.for_each([&](auto& sum, int row, int i) {
    if (i >= job.cols) return;
    Sum& total = *job.sums.at(first_row + row, i);
    total += sum_lanes<Sum>(sum);
    // Which of two NaNs survives may differ with `i`, and so with how the threads cut the group.
    if (total != total) total = __builtin_nanf("");
  });
}

template <class T>
void stream_col_major(const StreamJob<T>& block) {
  // Columns that are read side by side lie far apart, so that each continues one long stream.
  const Index spacing = ceil_div(block.cols, kDotCols);
  StreamJob<T> job = block;
  job.b.col_stride *= spacing;
  job.sums.col_stride = spacing;

  // Only the first strip would wait for memory, so several strips each fetch a share of the next
  // columns.
  const Index strips = ceil_div(block.rows, kDotRows);
  const Index bytes = block.depth * Index{sizeof(T)}, share = bytes / strips;
  const DotPrefetch first_prefetch = {strips == 1 ? min(kDotPrefetchBytes, bytes) : bytes,
                                      kCacheLineBytes / strips,
                                      block.b.col_stride * Index{sizeof(T)} - bytes};
  for (Index col = 0; col < spacing; ++col) {
    job.b.data = block.b.at(0, col);
    job.sums.data = block.sums.at(0, col);
    job.cols = 1;
    while (col + job.cols * spacing < block.cols) ++job.cols;
    DotPrefetch ahead = first_prefetch;
    for (Index row = 0; row < block.rows; row += kDotRows, ahead.position += share) {
      with_constant<kDotRows>(block.rows - row,
                              [&]<int kRows>() { add_dot_products<kRows>(job, row, ahead); });
    }
  }
}

// For up to kSweepDepth rows of a row-major B, whose columns fill whole tiles.
template <int kRows, class T>
[[gnu::noinline]] void add_scaled_rows(const StreamJob<T> job, Index first_row) {
  using Sum = SumOf<T>;
  const Index ahead = kSweepDepth * job.b.row_stride * Index{sizeof(T)};
  const Sum* a = job.a.at(first_row, 0);
  Sum* sums = job.sums.at(first_row, 0);
  for (Index col = 0; col < job.cols; col += kTileCols<Sum>) {
    Tile<Sum, kRows, kTileVectors> tile;
    for (Index i = 0; i < job.depth; ++i) {
      const T* b = job.b.at(i, 0) + col;
      CKREG_UNROLL
      for (int byte = 0; byte < kTileCols<Sum> * int{sizeof(T)}; byte += kCacheLineBytes) {
        prefetch(b, ahead + byte);
      }
      tile.step(a + i, job.a.row_stride, b);
    }
    tile.add(sums + col, job.sums.row_stride);
    tile.save(sums + col, job.sums.row_stride);
  }
}

template <class T>
void sweep(const StreamJob<T>& job) {
  for (Index row = 0; row < job.rows; row += kTileRows) {
    with_constant<kTileRows>(job.rows - row,
                             [&]<int kRows>() { add_scaled_rows<kRows>(job, row); });
  }
}

template <class T>
void stream_row_major(const StreamJob<T>& block) {
  constexpr int kCols = kTileCols<SumOf<T>>;
  const Index rows = block.rows, full = block.cols / kCols * kCols;
  T edge[kSweepDepth][kCols] = {};  // the columns that do not fill a tile, padded with zeros
  for (Index first = 0; first < block.depth; first += kSweepDepth) {
    const Index depth = min(kSweepDepth, block.depth - first);
    const auto a = block.a.from(0, first);
    sweep<T>({a, block.b.from(first, 0), block.sums, rows, full, depth});
    if (full == block.cols) continue;

    for (Index i = 0; i < depth; ++i) {
      __builtin_memcpy(edge[i], block.b.at(first + i, full), (block.cols - full) * sizeof(T));
    }
    sweep<T>({a, {edge[0], kCols, 1}, block.sums.from(0, full), rows, kCols, depth});
  }
}

template <class Sum>
constexpr Index streamed_scratch_size() {
  const auto [rows, cols, depth] = kStreamedBlocks;
  return rows * (scratch_stride<Sum>(depth) + scratch_stride<Sum>(cols));
}

// Multiplies a product whose C fits one block, and whose B has a unit stride.
template <class T>
void multiply_streamed(const Product<T>& product, SumOf<T>* scratch) {
  using Sum = SumOf<T>;
  const Index m = product.m, n = product.n, k = product.k;
  const Index block_depth = even_block(k, kStreamedBlocks.depth, kCacheLineBytes / sizeof(T));
  const Index sums_stride = scratch_stride<Sum>(round_up(n, kTileCols<Sum>));
  const Index a_stride = scratch_stride<Sum>(block_depth);
  Sum* const sums = scratch;
  Sum* const a_block = sums + m * sums_stride;
  __builtin_memset(sums, 0, m * sums_stride * sizeof(Sum));

  for (Index first = 0; first < k; first += block_depth) {
    const Index depth = min(block_depth, k - first);
    pack(a_block, a_stride, product.a.from(0, first), m, depth);
    const StreamJob<T> block = {
        {a_block, a_stride, 1}, product.b.from(first, 0), {sums, sums_stride, 1}, m, n, depth};
    product.b.row_stride == 1 ? stream_col_major(block) : stream_row_major(block);
  }
  product.write({0, 0, m, n}, sums, sums_stride);
}

}  // namespace ckreg::cpu::CKREG_ISA
