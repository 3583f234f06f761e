// Writes a block's sums to C. They pass through LDS, which turns any atom's lane layout into
// stores along C's contiguous axis and adds up the waves that shared K.
#pragma once

#include <ckreg/block_product.hpp>
#include <ckreg/gemm_args.hpp>

namespace ckreg {

template <class Config>
class Epilogue {
  using Product = BlockProduct<Config>;
  using Atom = typename Config::Atom;
  using Element = typename Config::Element;
  static constexpr int kBlockN = Config::kBlockN, kWidth = 4;
  // In floats. The padding spreads the rows that a wave writes together over the banks.
  static constexpr int kPitch = kBlockN + (Atom::kRun == 2 ? 8 : 4);

  CKREG_DEVICE static constexpr int repeats_that_fit() {
    int repeats = Product::kRepeatsM;
    while (Product::kRepeatsM % repeats ||
           Config::kWavesK * repeats * Product::kTurnM * kPitch * 4 > Config::kLdsBytes)
      --repeats;
    return repeats;
  }
  static constexpr int kRepeats = repeats_that_fit(), kRows = kRepeats * Product::kTurnM;

 public:
  CKREG_DEVICE static void run(const Product& product, const Group& tile, bool f32_output,
                               char* lds, unsigned thread) {
    const int bytes = f32_output ? sizeof(float) : kElementBytes;
    const long long row_stride = tile.c.row_stride * bytes, col_stride = tile.c.col_stride * bytes;
    const bool vectors = col_stride == bytes && tile.n % kWidth == 0 &&
                         (((long long)tile.c.data | row_stride) & (kWidth * bytes - 1)) == 0;
#pragma unroll 1
    for (int top = 0; top < tile.m; top += kRows) {
      block_barrier();
      stage(product, top / kRows, lds);
      block_barrier();
      char* data = tile.c.data + top * row_stride;
      const int rows = least(tile.m - top, kRows);
      if (vectors)
        store_vectors(data, row_stride, rows, tile.n, f32_output, lds, thread);
      else
        store_elements(data, row_stride, col_stride, rows, tile.n, f32_output, lds, thread);
    }
    block_barrier();  // The next tile reuses LDS.
  }

 private:
  CKREG_DEVICE static int offset(int k_share, int row, int col) {
    return ((k_share * kRows + row) * kPitch + col) * sizeof(float);
  }

  CKREG_DEVICE static void stage(const Product& product, int pass, char* lds) {
#pragma unroll
    for (int i = 0; i < Product::kRepeatsM; ++i) {
      if (i / kRepeats != pass) continue;
#pragma unroll
      for (int j = 0; j < Product::kRepeatsN; ++j)
#pragma unroll
        for (int r = 0; r < Atom::kSums; r += Atom::kRun) {
          Vec<float, Atom::kRun> run;
#pragma unroll
          for (int e = 0; e < Atom::kRun; ++e) run[e] = product.sums[i][j][r + e];
          const int row = product.first_row() + Atom::row_of(product.lane, r);
          const int col = product.first_col() + Atom::col_of(product.lane, r);
          const int repeat = offset(0, i % kRepeats * Product::kTurnM, j * Product::kTurnN);
          store_lds(lds + offset(product.k_share(), row, col) + repeat, run);
        }
    }
  }

  template <int kCount>
  CKREG_DEVICE static Vec<float, kCount> total(const char* lds, int row, int col) {
    auto values = load_lds<Vec<float, kCount>>(lds + offset(0, row, col));
#pragma unroll
    for (int share = 1; share < Config::kWavesK; ++share) {
      const auto more = load_lds<Vec<float, kCount>>(lds + offset(share, row, col));
#pragma unroll
      for (int e = 0; e < kCount; ++e) values[e] += more[e];
    }
    return values;
  }

  CKREG_DEVICE static void store_vectors(char* data, long long row_stride, int rows, int cols,
                                         bool f32_output, const char* lds, unsigned thread) {
    constexpr int kAcross = kBlockN / kWidth, kDown = Config::kThreads / kAcross;
    static_assert(kAcross * kDown == Config::kThreads);
    const int col = thread % kAcross * kWidth;
    if (col >= cols) return;
    int row = thread / kAcross;
    data += row * row_stride + col * (f32_output ? sizeof(float) : kElementBytes);
#pragma unroll 2
    for (; row < rows; row += kDown, data += kDown * row_stride) {
      const auto values = total<kWidth>(lds, row, col);
      if (f32_output)
        store_global(data, values);
      else
        store_global(data, Vec<unsigned, 2>{Element::pack(values[0], values[1]),
                                            Element::pack(values[2], values[3])});
    }
  }

  CKREG_DEVICE static void store_elements(char* data, long long row_stride, long long col_stride,
                                          int rows, int cols, bool f32_output, const char* lds,
                                          unsigned thread) {
    const bool down_columns = row_stride == (f32_output ? sizeof(float) : kElementBytes);
    const unsigned count = down_columns ? cols * kRows : rows * kBlockN;
#pragma unroll 2
    for (unsigned idx = thread; idx < count; idx += Config::kThreads) {
      const int row = down_columns ? idx % kRows : idx / kBlockN;
      const int col = down_columns ? idx / kRows : idx % kBlockN;
      if (row >= rows || col >= cols) continue;
      const float value = total<1>(lds, row, col)[0];
      char* address = data + row * row_stride + col * col_stride;
      if (f32_output)
        store_global(address, value);
      else
        store_global<ElementBits>(address, Element::pack(value, 0));
    }
  }
};

}  // namespace ckreg
