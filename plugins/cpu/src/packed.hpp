// The kernel for products with enough rows to repay packing B.
//
// A block of A stays in L2. B is packed one narrow slab at a time, just before the rows of A pass
// over it, and the next slab is prefetched meanwhile. Threads share nothing.
#pragma once

#include "lookahead.hpp"
#include "product.hpp"
#include "tile.hpp"

namespace ckreg::cpu::CKREG_ISA {

// target = earlier + a[rows, depth] * b[depth, cols], for a panel of B that is one tile wide.
template <class Sum>
struct PanelJob {
  View<const Sum> a, b;  // row-major
  Index depth;
  const Sum* earlier;  // [rows, kTileCols]: the sums over earlier blocks of K, or null
  View<Sum> target;    // row-major
  Lookahead lookahead;
};

// One line in 4 steps, or 24 cycles, is about what memory delivers to one core.
constexpr int kStepsPerPrefetch = 4;

template <class Sum, int kRows, int kVectors>
[[gnu::noinline]] void multiply_tiles(PanelJob<Sum>& job, Index first_row, Index end_row) {
  const Index a_stride = job.a.row_stride, b_stride = job.b.row_stride;
  Lookahead lookahead = job.lookahead;
  for (Index row = first_row; row < end_row; row += kRows) {
    Tile<Sum, kRows, kVectors> tile;
    const Sum *a = job.a.at(row, 0), *b = job.b.data;
    Index left = job.depth;
    for (; left >= kStepsPerPrefetch; left -= kStepsPerPrefetch) {
      lookahead.advance();
      CKREG_UNROLL
      for (int i = 0; i < kStepsPerPrefetch; ++i, b += b_stride) tile.step(a++, a_stride, b);
    }
    for (; left > 0; --left, b += b_stride) tile.step(a++, a_stride, b);
    if (job.earlier) tile.add(job.earlier + row * kTileCols<Sum>, kTileCols<Sum>);
    tile.save(job.target.at(row, 0), job.target.row_stride);
  }
  job.lookahead = lookahead;
}

template <class Sum>
CKREG_INLINE void multiply_panel(PanelJob<Sum>& job, Index rows, Index cols) {
  const Index full = rows / kTileRows * kTileRows;
  with_constant<kTileVectors>(ceil_div(cols, kLanes<Sum>), [&]<int kVectors>() {
    if (full > 0) multiply_tiles<Sum, kTileRows, kVectors>(job, 0, full);
    if (full == rows) return;
    with_constant<kTileRows - 1>(
        rows - full, [&]<int kRows>() { multiply_tiles<Sum, kRows, kVectors>(job, full, rows); });
  });
}

// Columns of a row-major B that are packed at once. Memory is slow to deliver shorter runs, and a
// wider slab would push A out of L2.
constexpr int kWideSlabCols = 48;
static_assert(kWideSlabCols % kTileCols<f32> == 0);

// Any other B is packed a panel at a time, unless all of it fits in half of L1.
constexpr int kSmallBytes = 16 << 10;

template <class T>
Index slab_width(View<const T> b, Index depth, Index n) {
  using Sum = SumOf<T>;
  const bool small = n * depth * Index{sizeof(Sum)} <= kSmallBytes;
  return small || b.col_stride == 1 ? min(n, kWideSlabCols) : kTileCols<Sum>;
}

template <class Sum>
constexpr Index packed_scratch_size(Blocks blocks) {
  return blocks.depth * scratch_stride<Sum>(kWideSlabCols) +
         blocks.rows * (scratch_stride<Sum>(blocks.depth) + blocks.cols);
}

// Multiplies a product whose C fits one block.
template <class T>
void multiply_packed(const Product<T>& product, Index max_depth, SumOf<T>* scratch) {
  using Sum = SumOf<T>;
  constexpr int kCols = kTileCols<Sum>;
  const Index m = product.m, n = product.n, k = product.k;
  const Index block_depth = even_block(k, max_depth, kLanes<Sum>);
  const Index slab_cols = slab_width(product.b, block_depth, n);
  const Index a_stride = scratch_stride<Sum>(block_depth),
              b_stride = scratch_stride<Sum>(slab_cols);
  Sum* const slab = scratch;
  Sum* const a_block = slab + round_up(block_depth, kLanes<Sum>) * b_stride;
  Sum* const partials = a_block + round_up(m, kLanes<Sum>) * a_stride;
  const bool c_takes_tiles = product.c_is_wide && product.c.col_stride == sizeof(Sum);

  const auto slab_at = [&](Index first, Index col) -> Lookahead {
    if (col >= n) first += block_depth, col = 0;
    if (first >= k) return {};
    return {product.b.from(first, col), min(block_depth, k - first), min(slab_cols, n - col)};
  };

  PanelJob<Sum> job;
  job.a = {a_block, a_stride, 1};
  Index first = 0;
  do {  // once even when K is 0, to write the zeros
    job.depth = min(block_depth, k - first);
    const bool last = first + job.depth == k;
    pack(a_block, a_stride, product.a.from(0, first), m, job.depth);

    for (Index col = 0, slab_end = 0; col < n; col += kCols, job.b.data += kCols) {
      if (col == slab_end) {
        slab_end += slab_cols;
        pack(slab, b_stride, product.b.from(first, col), job.depth, min(slab_cols, n - col));
        job.b = {slab, b_stride, 1};
        job.lookahead = slab_at(first, slab_end);
      }
      const Index cols = min(kCols, n - col);
      // With one block of K there is nothing to keep, and every panel reuses the same lines.
      Sum* const sums = job.depth == k ? partials : partials + col * m;
      const bool direct = last && c_takes_tiles && cols % kLanes<Sum> == 0;
      job.earlier = first > 0 ? sums : nullptr;
      job.target = direct ? product.template c_as<Sum>(0, col) : View<Sum>{sums, kCols, 1};
      multiply_panel(job, m, cols);
      if (last && !direct) product.write({0, col, m, cols}, sums, kCols);
    }
    first += job.depth;
  } while (first < k);
}

}  // namespace ckreg::cpu::CKREG_ISA
