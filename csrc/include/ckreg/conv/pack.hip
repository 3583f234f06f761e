// Copies a tensor to the form that an implicit GEMM reads: dense, channels last, and with each
// group padded to whole chunks. Filters of merged groups become block-diagonal.

#include <ckreg/conv/walk.hpp>
#include <ckreg/lds_tile.hpp>
#include <ckreg/value.hpp>

namespace ckreg::conv {

// A row of the copy is a position in one image, or a tap of one filter.
struct PackArgs {
  const char* from;
  char* to;
  Walk positions;                          // within one image or filter, in bytes
  long long outer_stride, channel_stride;  // bytes
  Divisor outer_rows, row_chunks, group_chunks;
  Divisor padded_outer;       // filters in a group of the copy
  Divisor own_outer, merged;  // filters in a group of the tensor, and groups that are merged
  unsigned outer, channels;   // that exist in a group of the copy
  unsigned first_row, end_row;
  unsigned run_bits;  // the logarithm of how many lanes run down the rows
};

}  // namespace ckreg::conv

CKREG_KERNEL(CONV_THREADS, 1) pack_conv(CKREG_ARGUMENT ckreg::conv::PackArgs args) {
  using namespace ckreg;
  using Item = CONV_ITEM;
  constexpr unsigned kChunk = kChunkBytes / sizeof(Item);
  await_earlier_kernels();
  const unsigned idx = block_idx() * CONV_THREADS + thread_idx();
  unsigned run = idx >> args.run_bits;
  const unsigned chunk = args.row_chunks.take(run);
  const unsigned row = args.first_row + (run << args.run_bits) + (idx & ((1 << args.run_bits) - 1));
  if (row >= args.end_row) return;

  unsigned outer_group = row, group = chunk;
  const unsigned position = args.outer_rows.take(outer_group);
  const unsigned own = args.padded_outer.take(outer_group), outer = outer_group * args.outer + own;
  unsigned block = args.own_outer.quotient(outer);
  const int first =
      args.group_chunks.take(group) * kChunk - args.merged.take(block) * args.channels;
  const char* from = args.from + outer * args.outer_stride + args.positions.at(position) +
                     (1LL * group * args.channels + first) * args.channel_stride;
  Run<Item, kChunk> items = {};
#pragma unroll
  for (unsigned e = 0; e < kChunk; ++e)
    if (own < args.outer && first + e < args.channels)
      items.at[e] = load_global<Item>(from + e * args.channel_stride);
  store_global(args.to + (1LL * row * args.row_chunks.value + chunk) * kChunkBytes, items);
}
