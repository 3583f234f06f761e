// The K loop for fp8, whose sums lose bits in the matrix cores: each step's are scaled and added to
// the total in f32. Meanwhile the other warpgroup has the cores.
#pragma once

#include "consumer.hpp"

namespace wgmma {

// One side's block scales, from the tile's first row or column on.
class Scales {
 public:
  CKREG_DEVICE Scales(const Config::Args& args, const Tile& tile, int side)
      : first_(side ? tile.col : tile.row), last_((side ? tile.n : tile.m) - 1) {
    const GemmOptions& options = args.header.options;
    if (options.num_terms == 0 || options.terms[0].step != Step::kBlockScaleA) return;
    matrix_ = term_matrix(args, tile, options.terms[side]);
    shift_ = options.terms[side].row_shift;
    if (matrix_.data) matrix_.data += tile.first_k / kScaleBlock * k_stride();
  }

  CKREG_DEVICE bool differ_within_a_block() const { return shift_ == 0 && matrix_.row_stride != 0; }
  CKREG_DEVICE long long k_stride() const { return matrix_.col_stride * sizeof(float); }

  // Null where there are none.
  CKREG_DEVICE const char* address(int idx) const {
    return matrix_.data +
           ((first_ + least(idx, last_)) >> shift_) * matrix_.row_stride * sizeof(float);
  }

 private:
  Matrix matrix_ = {};
  int first_, last_, shift_ = 0;
};

// Reads one scale a step, a step before it is needed.
struct ScaleStream {
  const char* address;
  float next;

  CKREG_DEVICE void start(const char* first) {
    address = first;
    next = address ? load_global<float>(address) : 1;
  }

  CKREG_DEVICE float take(long long k_stride, bool more) {
    const float now = next;
    if (address && more) next = load_global<float>(address += k_stride);
    return now;
  }
};

// Scales the sums of 32 columns at a time, of which a lane reads the scale of one.
template <int kCount>
CKREG_DEVICE void scale_columns(const Config::Args& args, const Tile& tile, int first_col, int step,
                                float (&partial)[kCount]) {
#pragma unroll
  for (int r = 0; r < kCount; r += 16) {
    const int lane = thread_afresh() % kWaveSize;
    const Scales b(args, tile, 1);
    const int own = load_global<int>(b.address(first_col + 2 * r + lane) + step * b.k_stride());
#pragma unroll
    for (int e = 0; e < 16; ++e)
      partial[r + e] *= bits_to_f32(shuffle(own, e / 4 * 8 + lane % 4 * 2 + e % 2));
  }
}

CKREG_DEVICE void accumulate_fp8(const Config::Args& args, const Tile& tile, const Place& place,
                                 Ring& ring, Sums& sums) {
  constexpr int kPartCols = least(kGroupCols, kScaleBlock), kParts = kGroupCols / kPartCols;
  const Scales a(args, tile, 0), b(args, tile, 1);
  const bool by_column = b.differ_within_a_block();
  const int steps = ceil_div(tile.k, kBlockK);
  ScaleStream rows[2], cols[kParts];
#pragma unroll
  for (int half = 0; half < 2; ++half)
    rows[half].start(a.address(place.warp_row + thread_idx() % kWaveSize / 4 + 8 * half));
#pragma unroll
  for (int part = 0; part < kParts; ++part)
    cols[part].start(by_column ? nullptr : b.address(place.col + part * kPartCols));

  float partial[kPartCols / 2] = {};
#pragma unroll 1
  for (int step = 0; step < steps; ++step, ring.advance()) {
    const bool more = step + 1 < steps;
    wait(ring.full(), ring.parity);
    float of_row[2];
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      const int first_col = place.col + part * kPartCols;
      issue_step(partial, ring.stage(), place.group_row, first_col, false);
      if (part == 0)
        for (int half = 0; half < 2; ++half) of_row[half] = rows[half].take(a.k_stride(), more);
      const float of_part = cols[part].take(b.k_stride(), more);
      const float scales[] = {of_row[0] * of_part, of_row[1] * of_part};
      wait_for_batches<0>();
      pin(partial);
      if (part == kParts - 1) release(ring.empty());
      if (by_column) scale_columns(args, tile, first_col, step, partial);
#pragma unroll
      for (int r = 0; r < kPartCols / 2; ++r)
        sums[part * kPartCols / 2 + r] += partial[r] * scales[r / 2 % 2];
    }
  }
}

}  // namespace wgmma
