// Takes finished sums through the terms of the epilogue, a piece in L1 at a time, and into C.
#pragma once

#include "activation.hpp"
#include "transfer.hpp"

namespace ckreg::cpu::CKREG_ISA {

// These two take vectors of alternating real and imaginary parts.
template <class V, int... kLane>
CKREG_INLINE V times_i(V x, std::integer_sequence<int, kLane...>) {
  return __builtin_shufflevector(x, x, (kLane ^ 1)...) * V{(kLane % 2 ? 1 : -1)...};
}

template <class V, int... kLane>
CKREG_INLINE V times(V x, V y, std::integer_sequence<int, kLane...> lanes) {
  return x * __builtin_shufflevector(y, y, (kLane & ~1)...) +
         times_i(x, lanes) * __builtin_shufflevector(y, y, (kLane | 1)...);
}

template <class Value>
void activate(Step step, const Sheet<Value>& x) {
  if (step == Step::kRelu) x.update([](auto v, Index, Index) { return relu<Value>(v); });
  if (step == Step::kGelu) x.update([](auto v, Index, Index) { return gelu<Value>(v); });
  if (step == Step::kFastGelu) x.update([](auto v, Index, Index) { return fastgelu<Value>(v); });
  if (step == Step::kSilu) x.update([](auto v, Index, Index) { return silu<Value>(v); });
}

class Output {
 public:
  TypedMatrix c;

  // Sums are rounded into `c` as they are.
  explicit Output(TypedMatrix c) : c(c) {}

  Output(TypedMatrix c, const GemmOptions& options, const Matrix* matrices)
      : c(c), options_(&options), matrices_(matrices) {
    first_term_ = options.terms + (has_block_scales(options) ? 2 : 0);
    end_term_ = options.terms + options.num_terms;
  }

  static bool has_block_scales(const GemmOptions& options) {
    return options.num_terms > 0 && options.terms[0].step == Step::kBlockScaleA;
  }

  void transpose() {
    c = c.transposed();
    transposed_ = !transposed_;
  }

  // Whether C receives the sums unchanged.
  template <class Sum>
  bool takes() const {
    return first_term_ == end_term_ && c.dtype == kDTypeOf<Sum>;
  }

  // The sums, which start at (row, col) of C, are overwritten.
  template <class Value>
  void finish(Index row, Index col, const Sheet<Value>& sums) const {
    if (first_term_ == end_term_) return write(c, row, col, sums);
    for_each_piece(sums.rows, sums.cols, [&](Index i, Index j, Index rows, Index cols) {
      finish_piece<Value>(row + i, col + j, {sums.at(i, j), sums.stride, rows, cols});
    });
  }

  void finish(Index row, Index col, const Sheet<Word>& sums) const {
    if (takes<Word>()) {
      const auto [data, stride, rows, cols] = sums;
      return write(c, row, col, Sheet<f32>{reinterpret_cast<f32*>(data), stride, rows, cols});
    }
    for_each_piece(sums.rows, sums.cols, [&](Index i, Index j, Index rows, Index cols) {
      alignas(kCacheLineBytes) f64 values[kPieceValues];
      const Sheet<f64> piece = {values, round_up(cols, kLanes<f64>), rows, cols};
      widen_sheet<int32_t>(piece, sums.at(i, j), sums.stride);
      finish_piece(row + i, col + j, piece);
    });
  }

 private:
  // A piece reads its terms before it writes C, so one of them may be C.
  template <class Value>
  [[gnu::noinline]] void finish_piece(Index row, Index col, const Sheet<Value>& x) const {
    for (const Term* term = first_term_; term != end_term_; ++term) {
      if (term->step < Step::kAlpha) {
        combine(*term, row, col, x);
      } else if (term->step > Step::kAlpha) {
        activate(term->step, x);
      } else if (is_zero(options_->alpha)) {  // even after a scale that is not finite
        x.clear();
      } else {
        scale(x, options_->alpha);
      }
    }
    write(c, row, col, x);
  }

  template <class Value>
  void combine(const Term& term, Index row, Index col, const Sheet<Value>& x) const {
    if (term.step == Step::kAddScaled && is_zero(options_->beta)) return;
    TypedMatrix source = {matrices_[term.matrix], term.dtype};
    if (transposed_) source = source.transposed();

    alignas(kCacheLineBytes) Value values[kPieceValues];
    const bool one_row = source.matrix.row_stride == 0;
    Sheet<Value> y = {values, round_up(x.cols, kLanes<Value>), one_row ? 1 : x.rows, x.cols};
    read(y, source, row, col);
    if (term.step == Step::kAddScaled) scale(y, options_->beta);
    if (one_row) y.stride = 0;
    if (term.step == Step::kMultiply) return multiply(x, y, is_complex(c.dtype));
    x.update([y](auto value, Index i, Index j) { return value + load(y.at(i, j)); });
  }

  template <class Value>
  static void multiply(const Sheet<Value>& x, const Sheet<Value> y, bool complex) {
    if (!complex) return x.update([y](auto v, Index i, Index j) { return v * load(y.at(i, j)); });
    x.update([y](auto value, Index i, Index j) {
      return times(value, load(y.at(i, j)), LaneIndices<Value>{});
    });
  }

  template <class Value>
  static void scale(const Sheet<Value>& x, const Scalar& scalar) {
    Vector<Value> factor = broadcast<Value>(scalar.real);
    if (scalar.imag == 0) return x.update([factor](auto v, Index, Index) { return v * factor; });
    for (int lane = 1; lane < kLanes<Value>; lane += 2) factor[lane] = scalar.imag;
    x.update(
        [factor](auto value, Index, Index) { return times(value, factor, LaneIndices<Value>{}); });
  }

  static bool is_zero(const Scalar& scalar) { return scalar.real == 0 && scalar.imag == 0; }

  const GemmOptions* options_ = nullptr;
  const Matrix* matrices_ = nullptr;
  const Term *first_term_ = nullptr, *end_term_ = nullptr;
  bool transposed_ = false;
};

}  // namespace ckreg::cpu::CKREG_ISA
