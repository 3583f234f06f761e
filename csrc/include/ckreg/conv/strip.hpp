// A depthwise thread takes a strip: kPixels neighbours along the last axis, in kChannels channels.
// The filter slides along it in registers, so that axis's sizes are constants.
#pragma once

#include <ckreg/conv/finish.hpp>
#include <ckreg/conv/walk.hpp>

namespace ckreg::conv {

using Element = CONV_ELEMENT;
constexpr int kChannels = CONV_CHANNELS, kLanes = CONV_LANES, kSlots = CONV_THREADS / kLanes;
constexpr int kPixels = CONV_PIXELS, kTaps = CONV_TAPS, kStride = CONV_STRIDE;
constexpr int kDilation = CONV_DILATION;
constexpr int kRows = CONV_ROWS;  // of the filter, that a weight gradient's thread takes
// Strips lie in the target, and the filter's window in the source. The data gradient's target is
// the image, and its strips start on a multiple of the stride.
constexpr bool kSpreads = CONV_DIRECTION == 1;
constexpr int kReach = (kTaps - 1) * kDilation, kBehind = kSpreads ? kReach / kStride : 0;
constexpr int kSpan = kSpreads ? kBehind + kPixels / kStride : (kPixels - 1) * kStride + kReach + 1;
static_assert(!kSpreads || kPixels % kStride == 0);

// As whole words, where they fill some: the compiler would take halves apart and put them back.
constexpr int kWords = kChannels * Element::kBytes / 4;
using Items = Run<Choose<kWords == 0, Element::Item, unsigned>, greatest(kWords, 1)>;
using Values = Run<float, kChannels>;

// In bytes. The last axis's has 32 bits, so that a step along it is one instruction.
struct Strides {
  long long outer, channel, axes[2];
  int last;

  template <class Pointer>
  CKREG_DEVICE Pointer along(Pointer first, int count) const {
    return first + 1LL * count * last;
  }
};

struct OuterAxis {
  Divisor targets, stride;
  int sources, dilation, before;

  // The source's coordinate, or -1.
  CKREG_DEVICE int source(int target, int tap) const {
    unsigned at = target * stride.value + tap * dilation - before;
    if constexpr (kSpreads) {
      at = target + before - tap * dilation;
      if (int(at) < 0 || stride.take(at)) return -1;
    }
    return at < unsigned(sources) ? at : -1;
  }
};

struct DepthwiseArgs {
  const char *source, *filter;
  char* target;  // the weight gradient reads it, and writes f32 parts to `filter`
  Epilogue epilogue;
  Strides source_strides, target_strides;
  Walk taps;  // of the filter, in bytes
  long long filter_stride;
  OuterAxis outer[2];
  Divisor strips_in_row, slabs, middle_taps, row_sets;
  int sources, targets, first_source, first_target;  // along the last axis
  unsigned channels, num_rows, num_strips, strips_in_block, first_block;
};

struct Strip {
  unsigned image;
  int outer[2], first_source, first_target;

  CKREG_DEVICE Strip(const DepthwiseArgs& args, unsigned idx) {
    const int along = args.strips_in_row.take(idx);
    outer[1] = args.outer[1].targets.take(idx);
    outer[0] = args.outer[0].targets.take(idx);
    image = idx;
    first_target = args.first_target + along * kPixels;
    first_source =
        args.first_source - kBehind + along * (kSpreads ? kPixels / kStride : kPixels * kStride);
  }

  CKREG_DEVICE long long offset(const Strides& strides, unsigned channel, int a, int b,
                                int c) const {
    return image * strides.outer + channel * strides.channel + a * strides.axes[0] +
           b * strides.axes[1] + 1LL * c * strides.last;
  }

  CKREG_DEVICE char* target(const DepthwiseArgs& args, unsigned channel) const {
    return args.target + offset(args.target_strides, channel, outer[0], outer[1], first_target);
  }

  CKREG_DEVICE bool has_target(const DepthwiseArgs& args, int pixel) const {
    return unsigned(first_target + pixel) < unsigned(args.targets);
  }

  // Loads what one row of the filter meets, and says if that row lies in the source. The compiler
  // drops the loads that no tap uses.
  CKREG_DEVICE bool load(const DepthwiseArgs& args, unsigned channel, unsigned row,
                         Items (&window)[kSpan]) const {
    const int b = args.outer[1].source(outer[1], args.middle_taps.take(row));
    const int a = args.outer[0].source(outer[0], row);
    const char* address = args.source + offset(args.source_strides, channel, a, b, first_source);
    const unsigned length = (a | b) < 0 ? 0 : args.sources;
#pragma unroll
    for (int at = 0; at < kSpan; ++at) {
      window[at] = {};
      if (unsigned(first_source + at) < length)
        window[at] = load_global<Items>(args.source_strides.along(address, at));
    }
    return length;
  }
};

template <class Stored = Element>
CKREG_DEVICE Values widened(const Items& items) {
  Values values;
#pragma unroll
  for (int e = 0; e < kChannels; ++e)
    if constexpr (Stored::kBytes == 2)
      values.at[e] = Stored::unpack(items.at[e / 2], 0)[e % 2];
    else
      values.at[e] = bits_to_f32(items.at[e]);
  return values;
}

CKREG_DEVICE void add_product(Values& sums, const Values& a, const Values& b) {
#pragma unroll
  for (int e = 0; e < kChannels; ++e) sums.at[e] += a.at[e] * b.at[e];
}

// Calls visit(pixel, tap, source values) for each product of one row of the filter.
template <class Visit>
CKREG_DEVICE void slide(const Items (&window)[kSpan], Visit visit) {
#pragma unroll
  for (int at = 0; at < kSpan; ++at) {
    const Values values = widened(window[at]);
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) {
      const int back = at - tap * kDilation;
      const int pixel = kSpreads         ? (at - kBehind) * kStride + tap * kDilation
                        : back % kStride ? -1
                                         : back / kStride;
      if (pixel >= 0 && pixel < kPixels) visit(pixel, tap, values);
    }
  }
}

}  // namespace ckreg::conv
