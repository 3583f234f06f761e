// What the runtime hands to a GEMM kernel. Host and device code both include this file.
#pragma once

namespace ckreg {

struct Matrix {
  char* data;
  long long row_stride, col_stride;  // elements, of any sign; 0 along an axis of length 1
};

// c[m, n] = a[m, k] * b[k, n]. Kernels see only groups with m > 0 and n > 0; k may be 0.
struct Group {
  Matrix a, b, c;
  int m, n, k;
};

struct GemmOptions {
  char* workspace;  // as many bytes as the instance states, uninitialised
  int f32_output;   // c holds f32, and not the type of a and b
};

// A CPU kernel runs without the GIL, perhaps on several threads at once. It returns 0 or an errno.
using CpuGemm = int (*)(const Group* groups, long long num_groups, const GemmOptions* options);

// Cuts the rows of a and c into groups that each have their own b.
struct RowOffsets {
  const int* ends;  // null when the groups are listed
  long long stride;
  long long b_group_stride;  // elements
};

// The one argument of a GPU kernel is this header, then `int tile_ends[capacity]`, then
// `Group groups[capacity]`. With row offsets, groups[0] is the whole problem.
struct GemmHeader {
  GemmOptions options;
  RowOffsets offsets;
  int num_groups;
  int num_tiles;   // an upper bound with row offsets
  int num_blocks;  // the size of the grid
};

template <int kCapacity>
struct GemmArgs {
  static_assert(kCapacity % 2 == 0, "the runtime expects no padding before the groups");
  GemmHeader header;
  int tile_ends[kCapacity];
  Group groups[kCapacity];
};

}  // namespace ckreg
