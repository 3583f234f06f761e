// Gates the sums where they lie, for a warpgroup that holds both columns of each pair.
#pragma once

#include "vectors.hpp"

namespace wgmma {

constexpr bool kHoldsPairs = !kSwapped && kGroupCols % (2 * kBoxLines) == 0;

// The outputs come out laid as the sums of half as many columns are.
template <int kCount>
CKREG_DEVICE void apply_silu_gate(const Config::Args& args, const Tile& tile, const Place& place,
                                  float (&sums)[kCount], float (&outputs)[kCount / 2]) {
  const Gating& gating = args.header.gating;
  if (args.header.options.num_terms)
    by_columns(
        sums, [&](int col) { return gate_bias<Config>(args, tile, place.col + col); },
        [](float& sum, float bias) { scale_and_add(sum, 1, bias); });

  if (!gating.interleaved) {
    constexpr int kBox = kBoxLines / 2;  // sums
#pragma unroll
    for (int r = 0; r < kCount / 2; ++r) {
      const int gate = r / kBox * 2 * kBox + r % kBox;
      outputs[r] = gated(gating, Step::kSilu, sums[gate], sums[gate + kBox]);
    }
    return;
  }
  // Of eight outputs, lane q of four holds q and q + 4, and needs 2 q and 2 q + 1.
  const int lane = thread_afresh() % kWaveSize;
#pragma unroll
  for (int r = 0; r < kCount / 2; r += 2) {
    const int gate = r / 4 * 8 + r % 4;
    const int low = f32_to_bits(gated(gating, Step::kSilu, sums[gate], sums[gate + 1]));
    const int high = f32_to_bits(gated(gating, Step::kSilu, sums[gate + 4], sums[gate + 5]));
#pragma unroll
    for (int e = 0; e < 2; ++e) {
      const int holder = lane / 4 * 4 + lane % 2 * 2 + e;
      const int first = shuffle(low, holder), second = shuffle(high, holder);
      outputs[r + e] = bits_to_f32(lane % 4 < 2 ? first : second);
    }
  }
}

}  // namespace wgmma
