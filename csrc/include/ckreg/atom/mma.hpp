// NVIDIA's mma.sync: two m16n8k16 instructions side by side. See fma.hpp for what an atom is.
#pragma once

#include <ckreg/lds_tile.hpp>

namespace ckreg {

template <class Element>
struct Mma {
  static constexpr int kM = 16, kN = 16, kK = 16, kSums = 8, kRun = 2;
  static constexpr bool kReadsTransposed = true;
  using Sums = Vec<float, kSums>;
  using FragmentA = Vec<unsigned, 4>;
  using FragmentB = FragmentA;

  CKREG_DEVICE static int row_of(unsigned lane, int r) { return lane / 4 + r / 2 % 2 * 8; }
  CKREG_DEVICE static int col_of(unsigned lane, int r) { return r / 4 * 8 + lane % 4 * 2 + r % 2; }

  // Each 8 lanes address one 8x8 quarter. A wants them row by row, and B wants them K first.
  template <class Tile>
  CKREG_DEVICE static FragmentA load_a(const char* tile, int row, int k, unsigned lane) {
    return load_quarters<Tile>(tile, row, lane & 8, k, lane / 16 * 8, lane % 8);
  }

  template <class Tile>
  CKREG_DEVICE static FragmentB load_b(const char* tile, int col, int k, unsigned lane) {
    return load_quarters<Tile>(tile, col, lane / 16 * 8, k, lane & 8, lane % 8);
  }

  CKREG_DEVICE static void multiply(Sums& sums, const FragmentA& a, const FragmentB& b) {
#define CKREG_MMA(type)                                                               \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(sums[4 * h]), "+f"(sums[4 * h + 1]), "+f"(sums[4 * h + 2]),     \
                 "+f"(sums[4 * h + 3])                                                \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * h]), "r"(b[2 * h + 1]))
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      if constexpr (Element::kIsBf16)
        CKREG_MMA("bf16");
      else
        CKREG_MMA("f16");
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
