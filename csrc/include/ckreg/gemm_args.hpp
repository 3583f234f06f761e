// What the runtime hands to a GEMM kernel. Host and device code both include this file.
#pragma once

namespace ckreg {

// In the order of ckreg.dtypes.DTYPES.
enum class DType : int {
  kF16,
  kBF16,
  kF32,
  kF64,
  kC64,
  kC128,
  kI8,
  kI32,
  kE4M3,
  kE4M3Fnuz,
  kE5M2,
  kE5M2Fnuz,
  kI4,  // two to a byte along K, the low half first; strides count bytes
  kU8,
  kI64,
};

struct Matrix {
  char* data;
  long long row_stride, col_stride;  // elements, of any sign; 0 along an axis of length 1
};

// c[m, n] = epilogue(a[m, k] * b[k, n]). Kernels see only groups with m, n > 0; k may be 0.
struct Group {
  Matrix a, b, c;
  int m, n, k;
  int blank;  // c is zeroed, with no epilogue; k is 0
};

// The epilogue is a list of steps, each of which changes the value x of an element of C. They are
// computed in f32; in f64 for f64 and integer products; in the product's type if it is complex.
enum class Step : int {
  // These two come first and together, or not at all, and belong to the product: each kScaleBlock
  // of K is multiplied by an f32 of each. Their matrices are [rows of A or columns of B, blocks of
  // K], and a null one is all ones.
  kBlockScaleA,
  kBlockScaleB,
  kMultiply,   // x * matrix
  kAdd,        // x + matrix
  kAddScaled,  // x + beta * matrix; the matrix is not read if beta is 0, and may be C itself
  // The rest have no matrix.
  kAlpha,  // x * alpha; A and B are not read if alpha is 0
  kRelu,
  kGelu,
  kFastGelu,
  kSilu,
};

constexpr int kScaleBlock = 128, kMaxTerms = 10;

struct Term {
  Step step;
  DType dtype;
  int matrix;              // which of the group's extra matrices, broadcast to [m, n]
  int row_shift;           // of block scales: row r uses the matrix's row r >> row_shift
  long long group_stride;  // bytes; see Cut
};

// real + imag * i, times the number at `device` unless that is null, as it always is on the CPU.
// That number is f32 unless the product is f64 or complex, when it has the product's type.
struct Scalar {
  double real, imag;
  const char* device;
};

struct GemmOptions {
  char* workspace;  // as many bytes as the instance states, uninitialised
  DType output;
  int conjugate_a, conjugate_b;
  int k_batch;  // each group's K is cut into at most this many parts, which are added in order
  int num_terms, num_matrices;
  Scalar alpha, beta;
  Term terms[kMaxTerms];
};

// A CPU kernel runs without the GIL, perhaps on several threads at once. It returns 0 or an errno.
// `matrices` is [num_groups, options->num_matrices].
using CpuGemm = int (*)(const Group* groups, const Matrix* matrices, long long num_groups,
                        const GemmOptions* options);

// How the groups of a GPU launch are given. Unless they are listed, the table has one entry, and
// each matrix of group g lies g group strides after that entry's.
enum class Cut : int {
  kListed,
  kBatch,
  kRows,   // `ends` cuts the rows of A, of C and of the terms
  kDepth,  // `ends` cuts K
};

struct GroupSource {
  Cut cut;
  int count;
  const int* ends;
  long long ends_stride;
  long long a_stride, b_stride, c_stride;  // bytes
};

// When K is shared among blocks, a first launch leaves partial tiles in the workspace, and a second
// adds them in order and applies the epilogue.
struct Partials {
  char* slots;          // [slot, tile rows, tile columns], in the epilogue's type
  int steps_per_block;  // nonzero for stream-K: block b takes that many K steps from b times it
  int strips;           // nonzero in the second launch, where a block takes 1 / strips of a tile
};

// Read by a kernel built with CKREG_GATE_RUN, which is the first product of an experts layer. Row r
// of the product is row rows[r] of A. C has half its columns: from each g and u, which are its
// halves or its even and odd columns, activation(slope * g) / slope * (u + shift), with g under
// `limit` and u within it. The only term is a bias, if any, and K is not split.
struct Gating {
  const int* rows;  // null for a kernel that takes them in order
  Step activation;
  int interleaved;
  float limit, slope, inverse_slope, shift;
};

// The one argument of a GPU kernel is this header and then a table: an Entry for each group, and
// after those each group's Group and extra matrices.
struct GemmHeader {
  GemmOptions options;
  GroupSource source;
  Partials partials;
  Gating gating;
  int num_entries;
  int num_blocks;  // the size of the grid
};

// Running totals. With Cut::kRows they are upper bounds.
struct Entry {
  int tile_end, step_end;
};

template <int kTableBytes>
struct GemmArgs {
  GemmHeader header;
  Entry table[kTableBytes / sizeof(Entry)];
};

// The argument of the kernel that copies operands to where tensor maps can take them. A copy's
// lines are `pitch` apart, and each block fills kCopyBlockBytes of them.
struct Copy {
  const char* from;
  char* to;
  long long line_stride, group_stride, line_bytes, pitch;  // bytes
  int lines, groups;
  int block_end;  // a running total
};

constexpr int kMaxCopies = 136, kCopyBlockBytes = 16384;

struct CopyArgs {
  int count;
  Copy copies[kMaxCopies];
};

// The argument of the kernel that follows gemm_reduce or gemm_layernorm, and works along the rows
// of x in f32. A CPU kernel takes a pointer to it.
struct RowArgs {
  struct Vector {
    char* data;  // null if absent
    long long stride;
    DType dtype;
  };

  Matrix x;
  DType x_dtype;
  int m, n;
  Vector sum, sum_squares, max;  // [m] of f32; a NaN in a row makes its max NaN
  // Or, unless y is null, with x in f32: y = (x - mean) / sqrt(variance + epsilon) * weight + shift
  Matrix y;
  DType y_dtype;
  Vector weight, shift;  // [n]
  float epsilon;
  int num_blocks;  // the size of the grid
};

using CpuRows = int (*)(const RowArgs* args);

}  // namespace ckreg
