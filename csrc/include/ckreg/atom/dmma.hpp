// NVIDIA's mma.sync for f64. See fma.hpp for what an atom is.
#pragma once

#include <ckreg/lds_tile.hpp>

namespace ckreg {

// Each 4 lanes share a row, and take two values of K each.
template <class A, class B>
struct Dmma {
  static_assert(kSame<A, F64> && kSame<B, F64>);
  using Sum = double;
  static constexpr int kM = 16, kN = 8, kK = 8, kSums = 4, kRun = 2;
  static constexpr bool kIsPlain = false, kReadsTransposed = false;
  using Sums = Vec<double, kSums>;
  using FragmentB = Vec<double, 2>;
  struct FragmentA {
    FragmentB rows[2];
  };

  CKREG_DEVICE static int row_of(unsigned lane, int r) { return lane / 4 + r / 2 * 8; }
  CKREG_DEVICE static int col_of(unsigned lane, int r) { return lane % 4 * 2 + r % 2; }

  template <class Tile>
  CKREG_DEVICE static FragmentB load_b(const char* tile, int col, int k, unsigned lane) {
    return bits_as<FragmentB>(Tile::read(tile, col, lane / 4, k + lane % 4 * 2));
  }

  template <class Tile>
  CKREG_DEVICE static FragmentA load_a(const char* tile, int row, int k, unsigned lane) {
    return {{load_b<Tile>(tile, row, k, lane), load_b<Tile>(tile, row + 8, k, lane)}};
  }

  CKREG_DEVICE static void multiply(Sums& sums, const FragmentA& a, const FragmentB& b) {
#if __CUDA_ARCH__ >= 900  // where the older shape runs at half speed
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(a.rows[0][0]), "d"(a.rows[1][0]), "d"(a.rows[0][1]), "d"(a.rows[1][1]), "d"(b[0]),
          "d"(b[1]));
#else
#pragma unroll
    for (int k = 0; k < 2; ++k)
#pragma unroll
      for (int half = 0; half < 2; ++half)
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(sums[2 * half]), "+d"(sums[2 * half + 1])
            : "d"(a.rows[half][k]), "d"(b[k]));
#endif
  }
};

}  // namespace ckreg
