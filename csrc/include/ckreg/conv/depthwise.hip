// Convolution with one channel and one filter in each group, in plain arithmetic. A block takes a
// slab of channels and a run of strips.

#include <ckreg/conv/strip.hpp>

namespace ckreg::conv {

constexpr int kSlab = kLanes * kChannels;

struct Share {
  unsigned block, part, row_set, slab, channel, first_strip, end_strip;

  CKREG_DEVICE explicit Share(const DepthwiseArgs& args) {
    part = block = args.first_block + block_idx();
    slab = args.slabs.take(part) * kSlab;
    row_set = args.row_sets.take(part);
    channel = slab + thread_idx() % kLanes * kChannels;
    first_strip = part * args.strips_in_block;
    end_strip = first_strip + least(args.strips_in_block, args.num_strips - first_strip);
    if (channel >= args.channels) end_strip = 0;
    first_strip += thread_idx() / kLanes;
  }
};

// Forward, and the data gradient. LDS holds the slab's filters as f32: [taps, channels].
CKREG_DEVICE void convolve(const DepthwiseArgs& args, char* lds) {
  const Share share(args);
#pragma unroll 2
  for (unsigned idx = thread_idx(); idx < args.num_rows * kTaps * kSlab; idx += CONV_THREADS) {
    const unsigned channel = least(share.slab + idx % kSlab, args.channels - 1);
    const char* address = args.filter + channel * args.filter_stride + args.taps.at(idx / kSlab);
    store_lds(lds + 4 * idx, to_value<float>(Element{}, load_global<Element::Item>(address)));
  }
  block_barrier();

  int largest = 0;
#pragma unroll 1
  for (unsigned idx = share.first_strip; idx < share.end_strip; idx += kSlots) {
    const Strip strip(afresh(args), idx);
    Values sums[kPixels] = {};
#pragma unroll 1
    for (unsigned row = 0; row < args.num_rows; ++row) {
      Items window[kSpan];
      if (!strip.load(afresh(args), share.channel, row, window) && kSpreads) continue;
      const char* taps = lds + 4 * (row * kTaps * kSlab + share.channel - share.slab);
      slide(window, [&](int pixel, int tap, const Values& values) {
        add_product(sums[pixel], values, load_lds<Values>(taps + 4 * tap * kSlab));
      });
    }

    const DepthwiseArgs& late = afresh(args);
    if constexpr (CONV_FINISHES)
#pragma unroll
      for (int e = 0; e < kChannels; ++e) {
        const auto finish = Finish<float>::of(afresh(args).epilogue, share.channel + e);
#pragma unroll
        for (int pixel = 0; pixel < kPixels; ++pixel) {
          int own = 0;
          sums[pixel].at[e] = finish(sums[pixel].at[e], own);
          largest = greatest(largest, strip.has_target(late, pixel) ? own : 0);
        }
      }
    char* address = strip.target(late, share.channel);
#pragma unroll
    for (int pixel = 0; pixel < kPixels; ++pixel)
      if (strip.has_target(late, pixel))
        store_outputs<CONV_OUTPUT>(late.target_strides.along(address, pixel), sums[pixel]);
  }
  if constexpr (CONV_FINISHES)
    save_largest<CONV_THREADS>(afresh(args).epilogue, share.block, largest);
}

// The weight gradient, of kRows rows of the filter.
CKREG_DEVICE void correlate(const DepthwiseArgs& args, char* lds) {
  const Share share(args);
  Values sums[kRows][kTaps] = {};
#pragma unroll 1
  for (unsigned idx = share.first_strip; idx < share.end_strip; idx += kSlots) {
    const Strip strip(afresh(args), idx);
    const char* address = strip.target(afresh(args), share.channel);
    Items loaded[kPixels] = {}, windows[kRows][kSpan];
#pragma unroll
    for (int pixel = 0; pixel < kPixels; ++pixel)
      if (strip.has_target(args, pixel))
        loaded[pixel] = load_global<Items>(args.target_strides.along(address, pixel));
#pragma unroll
    for (int r = 0; r < kRows; ++r)
      strip.load(afresh(args), share.channel, share.row_set * kRows + r, windows[r]);
    Values gradients[kPixels];
#pragma unroll
    for (int pixel = 0; pixel < kPixels; ++pixel) gradients[pixel] = widened(loaded[pixel]);
#pragma unroll
    for (int r = 0; r < kRows; ++r)
      slide(windows[r], [&](int pixel, int tap, const Values& values) {
        // Past the row's end, a zero gradient could meet an infinity that no output has read.
        if (strip.has_target(args, pixel)) add_product(sums[r][tap], values, gradients[pixel]);
      });
  }

  // Through LDS as [taps, slots, channels], one row of the filter at a time.
  const unsigned taps = args.num_rows * kTaps;
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    if (r) block_barrier();
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap)
      store_lds(lds + (tap * CONV_THREADS + thread_idx()) * sizeof(Values), sums[r][tap]);
    block_barrier();
#pragma unroll 1
    for (unsigned idx = thread_idx(); idx < kTaps * kSlab; idx += CONV_THREADS) {
      const unsigned tap = idx / kSlab, channel = share.slab + idx % kSlab;
      float sum = 0;
#pragma unroll 8
      for (int slot = 0; slot < kSlots; ++slot)
        sum += load_lds<float>(lds + 4 * ((tap * kSlots + slot) * kSlab + idx % kSlab));
      const long long at = (1LL * share.part * args.channels + channel) * taps +
                           (share.row_set * kRows + r) * kTaps + tap;
      if (channel < args.channels) store_global(const_cast<char*>(args.filter) + 4 * at, sum);
    }
  }
}

}  // namespace ckreg::conv

CKREG_KERNEL(CONV_THREADS, CONV_BLOCKS_PER_UNIT)
depthwise_conv(CKREG_ARGUMENT ckreg::conv::DepthwiseArgs args) {
  CKREG_LDS(lds, CONV_LDS_BYTES);
  ckreg::await_earlier_kernels();
  CONV_DIRECTION == 2 ? ckreg::conv::correlate(args, lds) : ckreg::conv::convolve(args, lds);
}
