// Copies the operands that a tensor map cannot take, and points their groups at the copies.

#include "plan.hpp"

namespace ckreg {

// The kernel counts 16-byte chunks in 32 bits.
constexpr long long kMaxCopiedBytes = 32LL << 30;

void GpuPlan::realign(Call& call, Arrays& arrays, std::span<const uint64_t> entries) const {
  CopyArgs args;
  args.count = 0;
  Matrix* targets[kMaxCopies];
  long long starts[kMaxCopies], bytes = 0, blocks = 0;

  const auto add = [&](Matrix& matrix, int rows, int cols, int idx, long long& group_stride) {
    const int itemsize = arrays.itemsize(idx ? call.b_dtype : call.first().dtype);
    const bool row_major = tensor_maps[idx].row_major;
    long long& line_stride = row_major ? matrix.row_stride : matrix.col_stride;
    if (rows == 0 || cols == 0 ||
        fits_tensor_map(matrix.data, line_stride * itemsize, group_stride))
      return;
    const long long line_bytes = 1LL * (row_major ? cols : rows) * itemsize;
    // A box of lines that start on 128 bytes takes half as many requests.
    const long long unit = line_bytes < 128 ? 16 : 128, pitch = blocks_in(line_bytes, unit) * unit;
    const int lines = row_major ? rows : cols, groups = group_stride ? call.source.count : 1;
    if (double(pitch) * lines * groups + bytes > kMaxCopiedBytes)
      fail(kArgumentError, "The operands are too large to copy. Align them to 16 bytes.");
    const long long size = pitch * lines * groups;
    blocks += blocks_in(size, kCopyBlockBytes);
    targets[args.count] = &matrix;
    starts[args.count] = std::exchange(bytes, bytes + blocks_in(size, 128) * 128);
    args.copies[args.count++] = {matrix.data,  nullptr,    line_stride * itemsize,
                                 group_stride, line_bytes, pitch,
                                 lines,        groups,     int(blocks)};
    line_stride = pitch / itemsize;
    if (group_stride) group_stride = pitch * lines;
  };
  for (const uint32_t idx : entries) {
    Group& group = call.groups[idx];
    add(group.a, group.m, group.k, 0, call.source.a_stride);
    add(group.b, group.k, group.n, 1, call.source.b_stride);
  }
  if (args.count == 0) return;

  char* const workspace =
      allocate_scratch(call, arrays, blocks_in(bytes, kCopyBlockBytes), kCopyBlockBytes);
  for (int idx = 0; idx < args.count; ++idx)
    targets[idx]->data = args.copies[idx].to = workspace + starts[idx];
  std::fill(args.copies + args.count, std::end(args.copies), Copy{});
  copy(call, blocks, {reinterpret_cast<char*>(&args), sizeof args});
}

}  // namespace ckreg
