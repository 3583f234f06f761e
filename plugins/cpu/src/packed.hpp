// The kernel for products with enough rows to repay packing B.
//
// A block of A stays in L2. B is packed one tile-wide panel at a time, just before the rows of A
// pass over it, and the next panel is prefetched meanwhile. Threads share nothing.
#pragma once

#include "lookahead.hpp"
#include "product.hpp"
#include "tile.hpp"

namespace ckreg::cpu::CKREG_ISA {

template <class Sum>
struct TileJob {
  const Sum* a;
  Index a_stride;
  const Sum* panel;  // [depth, kTileCols]
  Index depth;
  const Sum* earlier;  // [rows, kTileCols]: the sums of earlier blocks of K, or null
  Sum* target;
  Index target_stride;
  Lookahead lookahead;
};

// One line in 4 steps, or 24 cycles, is about what memory delivers to one core.
constexpr int kStepsPerPrefetch = 4;

template <class Sum, int kRows, int kVectors>
[[gnu::noinline]] void multiply_tile(TileJob<Sum>& job) {
  Tile<Sum, kRows, kVectors> tile;
  const Index a_stride = job.a_stride;
  const Sum *a = job.a, *b = job.panel;
  Lookahead lookahead = job.lookahead;
  for (Index left = job.depth / kStepsPerPrefetch; left > 0; --left) {
    lookahead.advance();
    CKREG_UNROLL
    for (int i = 0; i < kStepsPerPrefetch; ++i, b += kTileCols<Sum>) tile.step(a++, a_stride, b);
  }
  for (Index left = job.depth % kStepsPerPrefetch; left > 0; --left, b += kTileCols<Sum>) {
    tile.step(a++, a_stride, b);
  }
  job.lookahead = lookahead;
  if (job.earlier) tile.add(job.earlier, kTileCols<Sum>);
  tile.save(job.target, job.target_stride);
}

template <class Sum>
CKREG_INLINE void multiply_tile(TileJob<Sum>& job, Index rows, Index vectors) {
  with_constant<kTileVectors>(vectors, [&]<int kVectors>() {
    with_constant<kTileRows>(rows, [&]<int kRows>() { multiply_tile<Sum, kRows, kVectors>(job); });
  });
}

template <class T>
[[gnu::noinline]] void pack_panel(SumOf<T>* panel, View<const T> b, Index depth, Index cols) {
  pack(panel, kTileCols<SumOf<T>>, b, depth, cols);
}

template <class Sum>
constexpr Index packed_scratch_size(Blocks blocks) {
  return blocks.rows * packed_stride<Sum>(blocks.depth) + blocks.depth * kTileCols<Sum> +
         blocks.rows * blocks.cols;
}

// Multiplies a product whose C fits one block.
template <class T>
void multiply_packed(const Product<T>& product, Blocks blocks, SumOf<T>* scratch) {
  using Sum = SumOf<T>;
  constexpr int kCols = kTileCols<Sum>;
  const Index m = product.m, n = product.n, k = product.k;
  const Index block_depth = even_block(k, blocks.depth, kLanes<Sum>);
  Sum* const panel = scratch;
  Sum* const a_block = panel + round_up(block_depth, kLanes<Sum>) * kCols;
  Sum* const partials = a_block + round_up(m, kLanes<Sum>) * packed_stride<Sum>(block_depth);
  const bool c_takes_tiles = product.c_is_wide && product.c.col_stride == sizeof(Sum);

  TileJob<Sum> job;
  job.panel = panel;
  Index first = 0;
  do {  // once even when K is 0, to write the zeros
    const Index depth = job.depth = min(block_depth, k - first);
    const Index next = first + depth;
    pack_a(a_block, product.a.from(0, first), m, depth);
    job.a_stride = packed_stride<Sum>(depth);

    for (Index col = 0; col < n; col += kCols) {
      const Index cols = min(kCols, n - col);
      pack_panel(panel, product.b.from(first, col), depth, cols);
      if (col + kCols < n) {
        job.lookahead = {product.b.from(first, col + kCols), depth, min(kCols, n - col - kCols)};
      } else if (next < k) {
        job.lookahead = {product.b.from(next, 0), min(block_depth, k - next), min(kCols, n)};
      }

      // With one block of K there is nothing to keep, and every panel reuses the same lines.
      Sum* const sums = depth == k ? partials : partials + col * m;
      const bool direct = next == k && c_takes_tiles && cols % kLanes<Sum> == 0;
      const View<Sum> target =
          direct ? product.template c_as<Sum>(0, col) : View<Sum>{sums, kCols, 1};
      job.target_stride = target.row_stride;
      for (Index row = 0; row < m; row += kTileRows) {
        job.a = a_block + row * job.a_stride;
        job.earlier = first > 0 ? sums + row * kCols : nullptr;
        job.target = target.at(row, 0);
        const Index rows = min(kTileRows, m - row);
        multiply_tile(job, rows, ceil_div(cols, kLanes<Sum>));
        if (next == k && !direct) product.write({row, col, rows, cols}, job.target, kCols);
      }
    }
    first = next;
  } while (first < k);
}

}  // namespace ckreg::cpu::CKREG_ISA
