// Statistics and layer normalisation along the rows of a matrix.
#pragma once

#include "epilogue.hpp"

namespace ckreg::cpu::CKREG_ISA {

// Rows are read side by side, so that a column-major matrix is read by vectors too.
constexpr int kStripRows = kLanes<f32>;
// A strip of this many columns stays in L1. Sums over it are f32, and sums of those are f64.
constexpr int kStripCols = 4096 / kStripRows;

// Of a row's distances from `centre`.
struct Statistics {
  f32 centre = 0;
  f64 sum = 0, squares = 0;
  f32 max = -__builtin_inff();

  template <bool kWithMax>
  void add(const f32* values, Index count) {
    constexpr int kWidth = kLanes<f32>;
    const Floats centres = broadcast(centre), lowest = broadcast(-__builtin_inff());
    Floats sums = {}, sums_of_squares = {}, maxima = lowest;
    const auto take = [&](Floats x, Floats for_max) __attribute__((always_inline)) {
      sums += x;
      sums_of_squares += x * x;
      if constexpr (kWithMax) maxima = maxima > for_max ? maxima : for_max;
    };
    Index col = 0;
    for (; col + kWidth <= count; col += kWidth)
      take(load(values + col) - centres, load(values + col));
    if (col < count) {
      const auto inside = lane_numbers<int32_t>() < static_cast<int>(count - col);
      const Floats x = load(values + col);
      take(inside ? x - centres : Floats{}, inside ? x : lowest);
    }
    sum += sum_lanes<f32>(sums);
    squares += sum_lanes<f32>(sums_of_squares);
    if constexpr (kWithMax) {
      for (int lane = 0; lane < kWidth; ++lane) max = max > maxima[lane] ? max : maxima[lane];
    }
  }

  // Squares cannot cancel, so their sum is NaN only if an element is.
  f32 max_or_nan() const { return squares == squares ? max : squares; }
};

class Strip {
 public:
  Strip(const RowArgs& args, Index row, Index rows, f32* scratch)
      : args_(args), row_(row), rows_(rows), scratch_(scratch) {}

  void reduce() {
    measure<true>();
    for (Index i = 0; i < rows_; ++i) {
      const auto put = [&](const RowArgs::Vector& to, f32 value) {
        if (to.data) reinterpret_cast<f32*>(to.data)[(row_ + i) * to.stride] = value;
      };
      put(args_.sum, found_[i].sum);
      put(args_.sum_squares, found_[i].squares);
      put(args_.max, found_[i].max_or_nan());
    }
  }

  // The variance is measured about a first estimate of the mean, so that nothing large cancels.
  void normalise(const Output& output) {
    measure<false>();
    for (Index i = 0; i < rows_; ++i) found_[i] = {static_cast<f32>(found_[i].sum / args_.n)};
    measure<false>();
    f32 residues[kStripRows], scales[kStripRows];
    for (Index i = 0; i < rows_; ++i) {
      const f64 residue = found_[i].sum / args_.n;
      const f64 variance = found_[i].squares / args_.n - residue * residue;
      residues[i] = residue;
      scales[i] = 1 / __builtin_sqrt((variance < 0 ? 0 : variance) + args_.epsilon);
    }
    for_each_sheet([&](Index col, const Sheet<f32>& sheet) {
      sheet.update([&](Floats x, Index i, Index) {
        return (x - found_[i].centre - residues[i]) * scales[i];
      });
      output.finish(row_, col, sheet);
    });
  }

 private:
  template <class Visit>
  void for_each_sheet(Visit visit) const {
    for (Index col = 0; col < args_.n; col += kStripCols) {
      const Sheet<f32> sheet = {scratch_, kStripCols, rows_, min(kStripCols, args_.n - col)};
      read(sheet, {args_.x, args_.x_dtype}, row_, col);
      visit(col, sheet);
    }
  }

  template <bool kWithMax>
  void measure() {
    for_each_sheet([&](Index, const Sheet<f32>& sheet) {
      for (Index i = 0; i < rows_; ++i) found_[i].add<kWithMax>(sheet.at(i, 0), sheet.cols);
    });
  }

  const RowArgs& args_;
  const Index row_, rows_;
  f32* const scratch_;
  Statistics found_[kStripRows];
};

inline void process_rows(const void* context, Index, const Region& region, void* scratch) {
  const RowArgs& args = *static_cast<const RowArgs*>(context);
  // Weight and shift are the epilogue of a normalised row.
  GemmOptions options = {};
  Matrix matrices[2];
  const auto add_term = [&](Step step, const RowArgs::Vector& vector) {
    if (!vector.data) return;
    const int idx = options.num_terms++;
    matrices[idx] = {vector.data, 0, vector.stride};
    options.terms[idx] = {step, vector.dtype, idx, 0, 0};
  };
  add_term(Step::kMultiply, args.weight);
  add_term(Step::kAdd, args.shift);
  const Output output({args.y, args.y_dtype}, options, matrices);

  for (Index row = 0; row < region.rows; row += kStripRows) {
    Strip strip(args, region.row + row, min(kStripRows, region.rows - row),
                static_cast<f32*>(scratch));
    args.y.data ? strip.normalise(output) : strip.reduce();
  }
}

inline int run_rows(const RowArgs& args) {
  // A product with one column is never cut across a row, and takes about as long.
  const Group sizes = {{}, {}, {}, args.m, 1, args.n, 0};
  return run_groups({process_rows, &args}, &sizes, 1);
}

}  // namespace ckreg::cpu::CKREG_ISA
