// An atom is the smallest product that a wave computes: [kM, kK] by [kK, kN] into f32 sums.
// Each lane holds kSums of them, in runs of kRun along N; row_of and col_of place sum r.
//
// This one uses plain arithmetic, and runs anywhere.
#pragma once

#include <ckreg/lds_tile.hpp>

namespace ckreg {

template <class Element>
struct Fma {
  static constexpr int kSums = 2, kRun = 1;
  static constexpr int kM = 8, kN = kWaveSize / 4, kK = kChunkElements;
  static constexpr bool kReadsTransposed = false;
  using Sums = Vec<float, kSums>;
  using FragmentA = Vec<unsigned, 4>;
  struct FragmentB {
    Vec<unsigned, 4> cols[kSums];
  };

  CKREG_DEVICE static int row_of(unsigned lane, int) { return lane % kM; }
  CKREG_DEVICE static int col_of(unsigned lane, int r) { return lane / kM + r * (kN / kSums); }

  template <class Tile>
  CKREG_DEVICE static FragmentA load_a(const char* tile, int row, int k, unsigned lane) {
    return Tile::read(tile, row, row_of(lane, 0), k);
  }

  template <class Tile>
  CKREG_DEVICE static FragmentB load_b(const char* tile, int col, int k, unsigned lane) {
    return {{Tile::read(tile, col, col_of(lane, 0), k), Tile::read(tile, col, col_of(lane, 1), k)}};
  }

  CKREG_DEVICE static void multiply(Sums& sums, const FragmentA& a, const FragmentB& b) {
#pragma unroll
    for (int word = 0; word < 4; ++word)
#pragma unroll
      for (int r = 0; r < kSums; ++r) sums[r] = add_pair(sums[r], a[word], b.cols[r][word]);
  }

 private:
  CKREG_DEVICE static float add_pair(float sum, unsigned a, unsigned b) {
#if defined(__gfx1030__)
    using Pair = Vec<_Float16, 2>;
    if constexpr (!Element::kIsBf16)
      return __builtin_amdgcn_fdot2(__builtin_bit_cast(Pair, a), __builtin_bit_cast(Pair, b), sum,
                                    false);
#endif
    sum += Element::unpack(a, 0) * Element::unpack(b, 0);
    return sum + Element::unpack(a, 1) * Element::unpack(b, 1);
  }
};

}  // namespace ckreg
