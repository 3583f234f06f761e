// The K loop for fp8, whose sums lose bits in the matrix cores: each step's are scaled and added to
// the total in f32. Meanwhile the other warpgroup has the cores.
#pragma once

#include "scales.hpp"
#include "vectors.hpp"

namespace wgmma {

template <class Sums>
CKREG_DEVICE void accumulate_fp8(const Config::Args& args, const Tile& tile, const Place& place,
                                 Ring& ring, Sums& sums) {
  constexpr int kPartCols = least(kGroupCols, kScaleBlock), kParts = kGroupCols / kPartCols;
  const bool by_column = Scales(args, tile, 1).differ_within_a_block();
  const int row = place.warp_row + thread_idx() % kWaveSize / 4;
  float partial[kPartCols / 2] = {};
  wait(ring.full(), ring.parity);
#pragma unroll 1
  for (int step = 0; step < steps_of(tile); ++step) {
    const unsigned empty = ring.empty();
    const StageScales& staged = ring.lds.scales[ring.idx];
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      const int first_col = place.col + part * kPartCols;
      issue_step(partial, ring, place.group_row, first_col, false);
      const float of_part = staged.b[first_col / kScaleBlock];
      const float scales[] = {staged.a[row] * of_part, staged.a[row + 8] * of_part};
      // Whatever can be done now is, as the cores idle if the way to the next batch is long.
      if (part == kParts - 1) {
        ring.advance();
        if (step + 1 < steps_of(tile)) wait(ring.full(), ring.parity);
      }
      wait_for_batches<0>();
      pin(partial);
      if (part == kParts - 1) release(empty);
      if (by_column) {
        const Scales b(args, tile, 1);
        const int k = tile.first_k + step * kBlockK;
        by_columns(
            partial, [&](int col) { return load_global<float>(b.address(first_col + col, k)); },
            [](float& sum, float scale) { sum *= scale; });
      }
#pragma unroll
      for (int r = 0; r < kPartCols / 2; ++r)
        sums[part * kPartCols / 2 + r] += partial[r] * scales[r / 2 % 2];
    }
  }
}

}  // namespace wgmma
