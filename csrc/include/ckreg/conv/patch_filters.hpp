// A slab's filters: in LDS as they are, and in a wave's registers as block-diagonal fragments.
#pragma once

#include <ckreg/conv/patch.hpp>

namespace ckreg::conv {

constexpr bool kTransposed = CONV_DIRECTION == 1;
// The channels that the outputs of a wave may need.
constexpr int kDepth = kGroup > Atom::kK ? kGroup : Atom::kK;
constexpr int kSlices = kDepth / Atom::kK;

// Outputs are dealt to the atom's columns so that a lane's sums make runs of four channels.
#if !defined(__HIP__)
CKREG_DEVICE constexpr int output_of(int col) { return col % 8 / 2 * 4 + col / 8 * 2 + col % 2; }
CKREG_DEVICE constexpr int sum_of(int run, int e) { return e / 2 * 4 + run * 2 + e % 2; }
#else
CKREG_DEVICE constexpr int output_of(int col) {
  return Atom::kRun == 1 ? col % 2 * 8 + col / 2 : col;
}
CKREG_DEVICE constexpr int sum_of(int run, int e) { return 4 * run + e; }
#endif

struct Filters {
  static constexpr int kLength = kTaps * kGroup;
  static constexpr int kLineBytes =
      (ceil_div(kLength * Element::kBytes, kChunkBytes) | 1) * kChunkBytes;
  static constexpr int kBytes = kSlab * kLineBytes;

  char* lds;  // [filters, taps, channels of the group]

  CKREG_DEVICE void send(const PatchArgs& args, unsigned slab) const {
    constexpr unsigned kWidth = CONV_FILTER_CHUNKS ? kChunkElements<Element> : 1;
    constexpr int kCount = ceil_div(kSlab * kLength / kWidth, CONV_THREADS),
                  kUnroll = least(kCount, 18);
#pragma unroll kUnroll
    for (int turn = 0; turn < kCount; ++turn) {
      const unsigned idx = (turn * CONV_THREADS + thread_idx()) * kWidth;
      const unsigned filter = least(idx / kLength, kSlab - 1), own = idx % kLength,
                     tap = own / kGroup;
      const long long* strides = args.filter_strides;
      const char* from = args.filter + least(slab + filter, args.channels - 1) * strides[0] +
                         own % kGroup * strides[1] + tap / kTapCols * strides[2] +
                         tap % kTapCols * strides[3];
      char* to = lds + filter * kLineBytes + own * Element::kBytes;
      if constexpr (CONV_FILTER_CHUNKS) {
        if (idx < kSlab * kLength) send_chunk(to, from, true);
      } else {
        const auto item = load_global<Element::Item>(from);
        if (idx < kSlab * kLength) store_lds(to, item);
      }
    }
  }

  // The weight between an output and an input of the same group. Both count from the slab's first.
  CKREG_DEVICE const char* at(unsigned output, unsigned tap, unsigned input) const {
    const unsigned within =
        kTransposed ? (kTaps - 1 - tap) * kGroup + output % kGroup : tap * kGroup + input % kGroup;
    return lds + (kTransposed ? input : output) * kLineBytes + within * Element::kBytes;
  }

  CKREG_DEVICE Atom::FragmentB fragment(unsigned first_output, int tap, unsigned first_input,
                                        unsigned lane) const {
    constexpr int kWords = sizeof(Atom::FragmentB) / 4;
    Atom::FragmentB words;
#pragma unroll
    for (int w = 0; w < kWords; ++w) {
      const unsigned col = kIsAmd ? lane % 16 : w / 2 * 8 + lane / 4;
      const unsigned k =
          kIsAmd ? 2 * w + (kWords == 4) * (lane / 16 * 8) : w % 2 * 8 + lane % 4 * 2;
      const unsigned output = first_output + output_of(col), input = first_input + k;
      const auto weight = [&](auto bits, unsigned from) -> unsigned {
        bits = load_lds<decltype(bits)>(at(output, tap, from));
        return output / kGroup == from / kGroup ? bits : 0;
      };
      if constexpr (kGroup > 1 && !kTransposed)
        words[w] = weight(0u, input);
      else
        words[w] = weight(Element::Item(), input) | weight(Element::Item(), input + 1) << 16;
    }
    return words;
  }
};

}  // namespace ckreg::conv
