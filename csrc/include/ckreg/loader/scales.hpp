// Moves each step's block scales to LDS: an f32 for each row of A, then for each column of B.
#pragma once

#include <ckreg/tile.hpp>

namespace ckreg {

struct NoScales {
  template <class... Ignored>
  CKREG_DEVICE explicit NoScales(const Ignored&...) {}
  CKREG_DEVICE void load(int) {}
  CKREG_DEVICE void store(char*) const {}
};

template <class Config>
class ScaleLoader {
  static constexpr int kNumScales = Config::kBlockM + Config::kBlockN;
  static_assert(kNumScales <= Config::kThreads && kScaleBlock % Config::kBlockK == 0);

 public:
  CKREG_DEVICE ScaleLoader(const typename Config::Args& args, const Tile& tile, unsigned thread)
      : first_k_(tile.first_k), thread_(thread) {
    const GemmOptions& options = args.header.options;
    if (options.num_terms == 0 || options.terms[0].step != Step::kBlockScaleA) return;
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      const Term& term = options.terms[side];
      const Matrix matrix = term_matrix(args, tile, term);
      const unsigned idx = thread - side * Config::kBlockM;
      if (idx >= unsigned(side ? tile.n : tile.m) || !matrix.data) continue;
      const int row = ((side ? tile.col : tile.row) + idx) >> term.row_shift;
      address_ = matrix.data + row * matrix.row_stride * sizeof(float);
      k_stride_ = matrix.col_stride * sizeof(float);
    }
  }

  CKREG_DEVICE void load(int step) {
    const unsigned k = first_k_ + step * Config::kBlockK;
    if (address_) staged_ = load_global<float>(address_ + k / kScaleBlock * k_stride_);
  }

  CKREG_DEVICE void store(char* scales) const {
    if (thread_ < kNumScales) store_lds(scales + thread_ * sizeof(float), staged_);
  }

 private:
  const char* address_ = nullptr;
  long long k_stride_ = 0;
  const unsigned first_k_, thread_;
  float staged_ = 1;
};

}  // namespace ckreg
