// Applies the epilogue's steps to a band, one pass over it for each.
#pragma once

#include <ckreg/epilogue/band.hpp>
#include <ckreg/math.hpp>

namespace ckreg {

template <class Config>
struct Terms {
  using Band = ckreg::Band<Config>;
  using Sum = typename Config::Atom::Sum;
  using Value = typename Band::Value;
  using Values = typename Band::Values;

  // The band starts at row `top` of the tile.
  CKREG_DEVICE static void apply(const typename Config::Args& args, const Tile& tile,
                                 const Band& whole_band, int top) {
    const GemmOptions& options = args.header.options;
#pragma unroll 1
    for (int idx = 0; idx < options.num_terms; ++idx) {
      const Term& term = options.terms[idx];
      if (term.step < Step::kMultiply) continue;
      const Band band = whole_band.afresh();
      Value factor = {1};
      if (term.step == Step::kAlpha || term.step == Step::kAddScaled)
        factor = read_scalar<Sum>(term.step == Step::kAlpha ? options.alpha : options.beta);
      if (term.step >= Step::kAlpha) {
        change(band, term.step, factor);
      } else if (!is_zero(factor)) {
        combine(band, term, term_matrix(args, tile, term), tile.row + top, tile.col, factor);
      }
    }
  }

 private:
  CKREG_DEVICE static void combine(const Band& band, const Term& term, const Matrix& matrix,
                                   int first_row, int first_col, Value factor) {
    const Step step = term.step;
    long long indices[Band::kWidth];  // elements
#pragma unroll
    for (int e = 0; e < Band::kWidth; ++e)
      indices[e] = (first_row + band.own_row()) * matrix.row_stride +
                   (first_col + least(band.own_col() + e, band.cols - 1)) * matrix.col_stride;
    with_element<Sum>(term.dtype, [&](auto element) {
      band.afresh().template for_own_runs<2>([&](int, Values& in_lds) {
        Values values = in_lds;
#pragma unroll
        for (int e = 0; e < Band::kWidth; ++e) {
          const Value other = load_value<Value>(element, matrix.data + indices[e] * element.kBytes);
          indices[e] += Band::kDown * matrix.row_stride;
          const Value addend = kIsComplex<Value> && step == Step::kAdd ? other : other * factor;
          values.at[e] = step == Step::kMultiply ? values.at[e] * other : values.at[e] + addend;
        }
        in_lds = values;
      });
    });
  }

  // The inner loop stays rolled, so that the binary has one copy of each activation.
  CKREG_DEVICE static void change(const Band& band, Step step, Value alpha) {
    band.template for_own_runs<1>([&](int, Values& values) {
      if (kIsComplex<Value> || step == Step::kAlpha) {
        for (Value& x : values.at) x = x * alpha;
      } else if constexpr (!kIsComplex<Value>) {
        if (step == Step::kRelu) {
          for (Value& x : values.at) x = math::relu(x);
          return;
        }
#pragma unroll 1
        for (Value& x : values.at)
          x = step == Step::kGelu       ? math::gelu(x)
              : step == Step::kFastGelu ? math::fastgelu(x)
                                        : math::silu(x);
      }
    });
  }
};

}  // namespace ckreg
