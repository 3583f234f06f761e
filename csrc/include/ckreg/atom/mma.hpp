// NVIDIA's mma.sync: two m16n8 instructions side by side. See fma.hpp for what an atom is.
#pragma once

#include <ckreg/lds_tile.hpp>

namespace ckreg {

template <class A, class B>
struct Mma {
  using Sum = typename A::Sum;
  static constexpr int kHalfK = kChunkElements<A>;
  static constexpr int kM = 16, kN = 16, kK = 2 * kHalfK, kSums = 8, kRun = 2;
  static constexpr bool kIsPlain = false, kReadsTransposed = A::kBytes == 2;
  using Sums = Vec<Sum, kSums>;
  using FragmentA = Chunk;
  using FragmentB = FragmentA;

  CKREG_DEVICE static int row_of(unsigned lane, int r) { return lane / 4 + r / 2 % 2 * 8; }
  CKREG_DEVICE static int col_of(unsigned lane, int r) { return r / 4 * 8 + lane % 4 * 2 + r % 2; }

  // Each 8 lanes address one quarter, of 8 chunks. A wants them row by row, and B wants them K
  // first.
  template <class Tile>
  CKREG_DEVICE static FragmentA load_a(const char* tile, int row, int k, unsigned lane) {
    return load_quarters<Tile>(tile, row, lane & 8, k, lane / 16 * kHalfK, lane % 8);
  }

  template <class Tile>
  CKREG_DEVICE static FragmentB load_b(const char* tile, int col, int k, unsigned lane) {
    return load_quarters<Tile>(tile, col, lane / 16 * 8, k, lane / 8 % 2 * kHalfK, lane % 8);
  }

  CKREG_DEVICE static void multiply(Sums& sums, const FragmentA& a, const FragmentB& b) {
#define CKREG_MMA(form, kind)                                                     \
  asm volatile("mma.sync.aligned." form                                           \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "                  \
               "{%0, %1, %2, %3};"                                                \
               : kind(sums[4 * h]), kind(sums[4 * h + 1]), kind(sums[4 * h + 2]), \
                 kind(sums[4 * h + 3])                                            \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * h]), "r"(b[2 * h + 1]))
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      // clang-format off
      if constexpr (kSame<A, F16>) CKREG_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
      else if constexpr (kSame<A, BF16>) CKREG_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
      else if constexpr (kSame<A, I8>) CKREG_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
      else if constexpr (A::kE5M2 && B::kE5M2) CKREG_MMA("m16n8k32.row.col.f32.e5m2.e5m2.f32", "+f");
      else if constexpr (A::kE5M2) CKREG_MMA("m16n8k32.row.col.f32.e5m2.e4m3.f32", "+f");
      else if constexpr (B::kE5M2) CKREG_MMA("m16n8k32.row.col.f32.e4m3.e5m2.f32", "+f");
      else CKREG_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", "+f");
      // clang-format on
    }
#undef CKREG_MMA
  }

 private:
  template <class Tile>
  CKREG_DEVICE static FragmentA load_quarters(const char* tile, int row, int quarter_row, int k,
                                              int quarter_k, int line) {
    FragmentA x;
#define CKREG_LDMATRIX(option, offset)                                                      \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" option ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])                             \
               : "r"(lds_address(tile) + offset)                                            \
               : "memory")
    if constexpr (Tile::kAlongK)
      CKREG_LDMATRIX("", row * Tile::kLineBytes + Tile::offset(quarter_row + line, k + quarter_k));
    else
      CKREG_LDMATRIX(".trans",
                     k * Tile::kLineBytes + Tile::offset(quarter_k + line, row + quarter_row));
#undef CKREG_LDMATRIX
    return x;
  }
};

}  // namespace ckreg
