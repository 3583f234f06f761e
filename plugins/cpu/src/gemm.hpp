// Chooses an orientation and a kernel for each group, and walks its cache blocks.
#pragma once

#include <numeric>

#include "packed.hpp"
#include "streamed.hpp"

namespace ckreg::cpu::CKREG_ISA {

// Blocks, like regions, leave a short strip of rows only at the end of the group.
constexpr int kRowMultiple = std::lcm(kTileRows, kDotRows);

struct Strategy {
  int max_streamed_rows;
  Blocks packed_blocks;
};

template <class T>
bool should_stream(const Product<T>& product, const Strategy& strategy) {
  if (product.m > strategy.max_streamed_rows) return false;
  // A dot product ends with a sum across lanes, which a short K does not repay. There is one for
  // each row, whereas all rows would share the cost of packing.
  if (product.b.row_stride == 1) {
    return product.k >= 2 * kLanes<SumOf<T>> * round_up(product.m, kDotRows);
  }
  // Shorter rows leave a sweep too few tiles to repay starting it.
  return product.b.col_stride == 1 && product.n >= 4 * kTileCols<SumOf<T>>;
}

// Every choice that affects the order of a sum reads the whole group, never the region.
template <class T>
void multiply_region(const Strategy& strategy, const Group& group, Region region,
                     const GemmOptions& options, SumOf<T>* scratch) {
  Product<T> product = Product<T>::of(group, options);
  const bool rows_stream = should_stream(product, strategy);
  const bool cols_stream = should_stream(product.transposed(), strategy);
  const bool streamed = rows_stream || cols_stream;
  const bool c_is_col_major = group.c.row_stride == 1 && group.c.col_stride != 1 && group.n > 1;
  const bool transpose =
      streamed ? cols_stream && (!rows_stream || group.n < group.m) : c_is_col_major;
  product = product.part(region);
  if (transpose) product = product.transposed();

  const Blocks blocks = streamed ? kStreamedBlocks : strategy.packed_blocks;
  const Index rows = even_block(product.m, blocks.rows, kRowMultiple);
  const Index cols = even_block(product.n, blocks.cols, kCutMultiple);
  for (Index row = 0; row < product.m; row += rows) {
    for (Index col = 0; col < product.n; col += cols) {
      const Product<T> block =
          product.part({row, col, min(rows, product.m - row), min(cols, product.n - col)});
      streamed ? multiply_streamed(block, scratch) : multiply_packed(block, blocks.depth, scratch);
    }
  }
}

template <class T, Strategy kStrategy>
int grouped_gemm(const Group* groups, Index num_groups, const GemmOptions& options) {
  using Sum = SumOf<T>;
  constexpr Blocks kBlocks = kStrategy.packed_blocks;
  static_assert(kBlocks.rows % kCutMultiple == 0 && kBlocks.cols % kCutMultiple == 0);
  static_assert(kStrategy.max_streamed_rows <= kStreamedBlocks.rows);
  static_assert(kBlocks.depth % kLanes<Sum> == 0);
  static_assert(packed_scratch_size<Sum>(kBlocks) * sizeof(Sum) <= kScratchBytes);
  static_assert(streamed_scratch_size<Sum>() * sizeof(Sum) <= kScratchBytes);

  const auto kernel = [](const Group& group, Region region, const GemmOptions& options,
                         void* scratch) {
    multiply_region<T>(kStrategy, group, region, options, static_cast<Sum*>(scratch));
  };
  return run_groups(kernel, groups, num_groups, options);
}

}  // namespace ckreg::cpu::CKREG_ISA
