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

  CKREG_DEVICE long long row_bytes() const { return matrix_.row_stride * sizeof(float); }
  CKREG_DEVICE long long step_bytes() const { return matrix_.col_stride * sizeof(float); }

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
  const bool has_b = b.exist() && !b.differ_within_a_block();
  const char *of_a = a.address(lane, tile.first_k),
             *of_b = b.address(lane * kScaleBlock, tile.first_k);
  // A tile's rows lie within one block, so either each has a scale or they share one.
  const long long down = a.differ_within_a_block() ? kWaveSize * a.row_bytes() : 0;
  const int rows = a.exist() ? tile.m - lane : 0;
#pragma unroll 1
  for (int step = 0; step < steps_of(tile); ++step, ring.advance()) {
    const auto copy = [](float& target, bool wanted, const char* source) {
      if (wanted)
        copy_word(lds_address((char*)&target), source);
      else
        target = 1;
    };
    wait(ring.empty(), ring.parity ^ 1);
    StageScales& staged = ring.lds.scales[ring.idx];
#pragma unroll
    for (int turn = 0; turn < kBlockM / kWaveSize; ++turn)
      copy(staged.a[turn * kWaveSize + lane], turn * kWaveSize < rows, of_a + turn * down);
    if (lane * kScaleBlock < kBlockN) copy(staged.b[lane], has_b, of_b);
    arrive_after_words(ring.full());
    of_a += a.step_bytes();
    of_b += b.step_bytes();
  }
}

}  // namespace wgmma
