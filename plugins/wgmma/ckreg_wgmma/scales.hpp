// Block scales of fp8 products. A warp of their own copies them to LDS, with each stage.
#pragma once

#include "stages.hpp"

namespace wgmma {

// One side's scales, from the tile's first row or column on.
class Scales {
 public:
  CKREG_DEVICE Scales(const Config::Args& args, const Tile& tile, int side)
      : first_(side ? tile.col : tile.row), last_((side ? tile.n : tile.m) - 1) {
    const GemmOptions& options = args.header.options;
    if (options.num_terms == 0 || options.terms[0].step != Step::kBlockScaleA) return;
    if (last_ < 0 || tile.k == 0) return;
    matrix_ = term_matrix(args, tile, options.terms[side]);
    shift_ = options.terms[side].row_shift;
  }

  CKREG_DEVICE bool exist() const { return matrix_.data; }
  CKREG_DEVICE bool differ_within_a_block() const { return shift_ == 0 && matrix_.row_stride != 0; }

  CKREG_DEVICE const char* address(int idx, int k) const {
    const int row = (first_ + least(idx, last_)) >> shift_;
    return matrix_.data +
           (row * matrix_.row_stride + k / kScaleBlock * matrix_.col_stride) * sizeof(float);
  }

 private:
  Matrix matrix_ = {};
  int first_, last_, shift_ = 0;
};

// B's scales are left to the multiplying warps if there is one for each column.
CKREG_DEVICE void send_scales(const Config::Args& args, const Tile& tile, Ring& ring) {
  const Scales a(args, tile, 0), b(args, tile, 1);
  const int lane = thread_idx() % kWaveSize;
  for (int step = 0; step < steps_of(tile); ++step, ring.advance()) {
    const auto copy = [&](float& target, const Scales& scales, bool wanted, int idx) {
      if (wanted)
        copy_word(lds_address((char*)&target), scales.address(idx, tile.first_k + step * kBlockK));
      else
        target = 1;
    };
    wait(ring.empty(), ring.parity ^ 1);
    StageScales& staged = ring.lds.scales[ring.idx];
#pragma unroll 1
    for (int row = lane; row < kBlockM; row += kWaveSize) copy(staged.a[row], a, a.exist(), row);
    if (lane * kScaleBlock < kBlockN)
      copy(staged.b[lane], b, b.exist() && !b.differ_within_a_block(), lane * kScaleBlock);
    arrive_after_words(ring.full());
  }
}

}  // namespace wgmma
