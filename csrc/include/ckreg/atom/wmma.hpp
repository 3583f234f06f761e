// RDNA's matrix instructions. See fma.hpp for what an atom is.
#pragma once

#include <ckreg/lds_tile.hpp>

namespace ckreg {

// B goes in as the first operand, so that a lane's sums lie in one row of C.
template <class Element>
struct Wmma {
  static constexpr int kM = 16, kN = 16, kK = 16, kSums = 8;
  static constexpr bool kReadsTransposed = false;
  using Sums = Vec<float, kSums>;

#if defined(__GFX11__)
  // Both halves of the wave must hold all 16 values of K, and they take turns along N.
  static constexpr int kWords = 8, kRun = 1;
  CKREG_DEVICE static int col_of(unsigned lane, int r) { return 2 * r + lane / 16; }
#else
  static constexpr int kWords = 4, kRun = 4;
  CKREG_DEVICE static int col_of(unsigned lane, int r) { return lane / 16 * 8 + r; }
#endif
  CKREG_DEVICE static int row_of(unsigned lane, int) { return lane % 16; }

  using FragmentA = Vec<unsigned, kWords>;
  using FragmentB = FragmentA;

  template <class Tile>
  CKREG_DEVICE static FragmentA load_a(const char* tile, int row, int k, unsigned lane) {
    FragmentA fragment;
#if defined(__GFX11__)
    fragment.lo = Tile::read(tile, row, lane % 16, k);
    fragment.hi = Tile::read(tile, row, lane % 16, k + kChunkElements);
#else
    fragment = Tile::read(tile, row, lane % 16, k + lane / 16 * kChunkElements);
#endif
    return fragment;
  }

  template <class Tile>
  CKREG_DEVICE static FragmentB load_b(const char* tile, int col, int k, unsigned lane) {
    return load_a<Tile>(tile, col, k, lane);
  }

  CKREG_DEVICE static void multiply(Sums& sums, const FragmentA& a, const FragmentB& b) {
    using Values = Vec<Choose<Element::kIsBf16, short, _Float16>, 2 * kWords>;
    const Values x = __builtin_bit_cast(Values, b), y = __builtin_bit_cast(Values, a);
#if defined(__GFX11__)
    if constexpr (Element::kIsBf16)
      sums = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(x, y, sums);
    else
      sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(x, y, sums);
#else
    if constexpr (Element::kIsBf16)
      sums = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(x, y, sums);
    else
      sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(x, y, sums);
#endif
  }
};

}  // namespace ckreg
