// Winograd's F(2x2, 3x3). A 4x4 patch and a 3x3 filter each become 16 numbers. A batched GEMM sums
// their products over the channels, and those 16 sums become 2x2 outputs.

#include <ckreg/conv/finish.hpp>
#include <ckreg/conv/walk.hpp>

namespace ckreg::conv {

using Element = CONV_ELEMENT;

// A thread takes one channel of one patch or filter. Planes are [16, groups, patches, pitch].
struct WinogradArgs {
  char *tensor, *planes;
  Epilogue epilogue;
  long long outer_stride, channel_stride, row_stride, col_stride;  // bytes
  Divisor channels, across, down, outer;
  unsigned pitch, count;  // `count` is of threads
  unsigned plane_size;    // elements
  int rows, cols, top, left;
  int are_filters;  // whose groups lie along the outer axis, and not along the channels
};

struct Patch {
  unsigned channel, in_plane;
  int row, col;
  char* first;
  bool exists;

  CKREG_DEVICE explicit Patch(const WinogradArgs& args) {
    unsigned idx = block_idx() * CONV_THREADS + thread_idx();
    exists = idx < args.count;
    channel = args.channels.take(idx);
    in_plane = idx * args.pitch + channel;
    col = 2 * args.across.take(idx) - args.left;
    row = 2 * args.down.take(idx) - args.top;
    const unsigned outer = args.are_filters ? idx : args.outer.take(idx);
    if (!args.are_filters) channel += idx * args.channels.value;
    first = args.tensor + outer * args.outer_stride + channel * args.channel_stride +
            row * args.row_stride + col * args.col_stride;
  }

  // Calls visit(r, c, address) for each element of a square that lies in the tensor.
  template <int kSide, class Visit>
  CKREG_DEVICE void for_each(const WinogradArgs& args, Visit visit) const {
#pragma unroll
    for (int r = 0; r < kSide; ++r)
#pragma unroll
      for (int c = 0; c < kSide; ++c)
        if (unsigned(row + r) < unsigned(args.rows) && unsigned(col + c) < unsigned(args.cols))
          visit(r, c, first + r * args.row_stride + c * args.col_stride);
  }

  CKREG_DEVICE char* plane(const WinogradArgs& args, int idx, int bytes) const {
    return args.planes + (1LL * idx * args.plane_size + in_plane) * bytes;
  }
};

// Applies a transform of four numbers along the rows, and then down the columns.
template <class Transform>
CKREG_DEVICE void both_ways(float (&x)[4][4], Transform transform) {
#pragma unroll
  for (int r = 0; r < 4; ++r) transform(x[r][0], x[r][1], x[r][2], x[r][3]);
#pragma unroll
  for (int c = 0; c < 4; ++c) transform(x[0][c], x[1][c], x[2][c], x[3][c]);
}

}  // namespace ckreg::conv

CKREG_KERNEL(CONV_THREADS, 1) to_planes(CKREG_ARGUMENT ckreg::conv::WinogradArgs args) {
  using namespace ckreg;
  using namespace conv;
  await_earlier_kernels();
  const Patch patch(args);
  if (!patch.exists) return;
  float x[4][4] = {};
  patch.for_each<4>(args, [&](int r, int c, const char* address) {
    x[r][c] = to_value<float>(Element{}, load_global<Element::Item>(address));
  });
  if (args.are_filters)
    both_ways(x, [](float& a, float& b, float& c, float& d) {
      const float ends = (a + c) / 2, middle = b / 2;
      d = c, b = ends + middle, c = ends - middle;
    });
  else
    both_ways(x, [](float& a, float& b, float& c, float& d) {
      const float sum = b + c;
      a -= c, d = b - d, c -= b, b = sum;
    });
#pragma unroll
  for (int idx = 0; idx < 16; ++idx)
    store_global(patch.plane(args, idx, Element::kBytes), to_item(Element{}, x[idx / 4][idx % 4]));
}

CKREG_KERNEL(CONV_THREADS, 1) from_planes(CKREG_ARGUMENT ckreg::conv::WinogradArgs args) {
  using namespace ckreg;
  using namespace conv;
  await_earlier_kernels();
  int largest = 0;
  if (const Patch patch(args); patch.exists) {
    float x[4][4];
#pragma unroll
    for (int idx = 0; idx < 16; ++idx)
      x[idx / 4][idx % 4] = load_global<float>(patch.plane(args, idx, 4));
    both_ways(x, [](float& a, float& b, float& c, float& d) { a += b + c, b -= c + d; });
    const auto finish = Finish<float>::of(args.epilogue, patch.channel);
    patch.for_each<2>(args, [&](int r, int c, char* address) {
      store_global(address, to_item(CONV_OUTPUT{}, finish(x[r][c], largest)));
    });
  }
  save_largest<CONV_THREADS>(args.epilogue, block_idx(), largest);
}
