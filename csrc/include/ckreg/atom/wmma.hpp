// RDNA's matrix instructions. See fma.hpp for what an atom is.
#pragma once

#include <ckreg/lds_tile.hpp>

namespace ckreg {

// B goes in as the first operand, so that a lane's sums lie in one row of C.
template <class A, class B>
struct Wmma {
  using Sum = typename A::Sum;
  static constexpr int kM = 16, kN = 16, kSums = 8;
  static constexpr bool kIsPlain = false, kReadsTransposed = false;
  using Sums = Vec<Sum, kSums>;

#if defined(__GFX11__)
  // Both halves of the wave must hold all 16 values of K, and they take turns along N.
  static constexpr int kK = 16, kRun = 1;
  using FragmentA = Words<kK * A::kBytes / 4>;
  CKREG_DEVICE static int col_of(unsigned lane, int r) { return 2 * r + lane / 16; }
#else
  // Each half of the wave holds a chunk of K, which for bytes feeds two instructions.
  static constexpr int kK = 2 * kChunkElements<A>, kRun = 4;
  using FragmentA = Chunk;
  CKREG_DEVICE static int col_of(unsigned lane, int r) { return lane / 16 * 8 + r; }
#endif
  using FragmentB = FragmentA;
  CKREG_DEVICE static int row_of(unsigned lane, int) { return lane % 16; }

  template <class Tile>
  CKREG_DEVICE static FragmentA load_a(const char* tile, int row, int k, unsigned lane) {
    const auto chunk = [&](int idx) {
      return Tile::read(tile, row, lane % 16, k + idx * kChunkElements<A>);
    };
    if constexpr (sizeof(FragmentA) > kChunkBytes)
      return __builtin_shufflevector(chunk(0), chunk(1), 0, 1, 2, 3, 4, 5, 6, 7);
    else
      return chunk(kK > kChunkElements<A> ? lane / 16 : 0);
  }

  template <class Tile>
  CKREG_DEVICE static FragmentB load_b(const char* tile, int col, int k, unsigned lane) {
    return load_a<Tile>(tile, col, k, lane);
  }

  CKREG_DEVICE static void multiply(Sums& sums, const FragmentA& a, const FragmentB& b) {
#if defined(__GFX12__)
    if constexpr (A::kBytes == 1)
      sums = issue(b.hi, a.hi, issue(b.lo, a.lo, sums));
    else
#endif
      sums = issue(b, a, sums);
  }

 private:
  template <class Operand>
  CKREG_DEVICE static Sums issue(Operand first, Operand second, Sums sums) {
#if defined(__GFX11__)
#define CKREG_WMMA(name) __builtin_amdgcn_wmma_##name##_w32
#else
#define CKREG_WMMA(name) __builtin_amdgcn_wmma_##name##_w32_gfx12
#endif
    using Part = Choose<kSame<A, F16>, _Float16, Choose<kSame<A, BF16>, short, int>>;
    using Parts = Vec<Part, sizeof(Operand) / sizeof(Part)>;
    const Parts x = bits_as<Parts>(first), y = bits_as<Parts>(second);
    // clang-format off
    if constexpr (kSame<A, F16>) return CKREG_WMMA(f32_16x16x16_f16)(x, y, sums);
    else if constexpr (kSame<A, BF16>) return CKREG_WMMA(f32_16x16x16_bf16)(x, y, sums);
    else if constexpr (kSame<A, I8>) return CKREG_WMMA(i32_16x16x16_iu8)(true, x, true, y, sums, false);
#if defined(CKREG_HAS_FP8)
    else if constexpr (B::kE5M2 && A::kE5M2) return CKREG_WMMA(f32_16x16x16_bf8_bf8)(x, y, sums);
    else if constexpr (B::kE5M2) return CKREG_WMMA(f32_16x16x16_bf8_fp8)(x, y, sums);
    else if constexpr (A::kE5M2) return CKREG_WMMA(f32_16x16x16_fp8_bf8)(x, y, sums);
    else return CKREG_WMMA(f32_16x16x16_fp8_fp8)(x, y, sums);
#endif
    // clang-format on
#undef CKREG_WMMA
  }
};

}  // namespace ckreg
