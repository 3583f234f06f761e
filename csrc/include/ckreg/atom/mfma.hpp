// CDNA's matrix instructions. See fma.hpp for what an atom is.
#pragma once

#include <ckreg/lds_tile.hpp>

namespace ckreg {

// A lane reads 8 values of K at once and feeds them to two instructions: any order of K will do
// while A and B agree. B goes in as the first operand, so that a lane's sums run along N.
template <class Element, int kSize>
struct Mfma {
  static_assert(kSize == 16 || kSize == 32);
  static constexpr int kM = kSize, kN = kSize, kK = kWaveSize / kSize * kChunkElements;
  static constexpr int kSums = kM * kN / kWaveSize, kRun = 4;
  static constexpr int kInstructions = 2;
  static constexpr bool kReadsTransposed = false;
  using Sums = Vec<float, kSums>;
  using FragmentA = Vec<unsigned, 4>;
  using FragmentB = FragmentA;

  CKREG_DEVICE static int row_of(unsigned lane, int) { return lane % kSize; }
  CKREG_DEVICE static int col_of(unsigned lane, int r) {
    return r / 4 * 8 + lane / kSize * 4 + r % 4;
  }

  template <class Tile>
  CKREG_DEVICE static FragmentA load_a(const char* tile, int row, int k, unsigned lane) {
    return Tile::read(tile, row, lane % kSize, k + lane / kSize * kChunkElements);
  }

  template <class Tile>
  CKREG_DEVICE static FragmentB load_b(const char* tile, int col, int k, unsigned lane) {
    return load_a<Tile>(tile, col, k, lane);
  }

  CKREG_DEVICE static void multiply(Sums& sums, const FragmentA& a, const FragmentB& b) {
    sums = issue(b.lo, a.lo, sums);
    sums = issue(b.hi, a.hi, sums);
  }

 private:
  CKREG_DEVICE static Sums issue(Vec<unsigned, 2> first, Vec<unsigned, 2> second, Sums sums) {
    using Four = Vec<Choose<Element::kIsBf16, short, _Float16>, 4>;
    const Four x = __builtin_bit_cast(Four, first), y = __builtin_bit_cast(Four, second);
    if constexpr (!Element::kIsBf16 && kSize == 32) {
      return __builtin_amdgcn_mfma_f32_32x32x8f16(x, y, sums, 0, 0, 0);
    } else if constexpr (!Element::kIsBf16) {
      return __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, sums, 0, 0, 0);
#if defined(__gfx908__)  // It has only the half-K forms for bf16.
    } else if constexpr (kSize == 32) {
      sums = __builtin_amdgcn_mfma_f32_32x32x4bf16(x.lo, y.lo, sums, 0, 0, 0);
      return __builtin_amdgcn_mfma_f32_32x32x4bf16(x.hi, y.hi, sums, 0, 0, 0);
    } else {
      sums = __builtin_amdgcn_mfma_f32_16x16x8bf16(x.lo, y.lo, sums, 0, 0, 0);
      return __builtin_amdgcn_mfma_f32_16x16x8bf16(x.hi, y.hi, sums, 0, 0, 0);
#else
    } else if constexpr (kSize == 32) {
      return __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(x, y, sums, 0, 0, 0);
    } else {
      return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(x, y, sums, 0, 0, 0);
#endif
    }
  }
};

template <class Element>
using Mfma16 = Mfma<Element, 16>;
template <class Element>
using Mfma32 = Mfma<Element, 32>;

}  // namespace ckreg
