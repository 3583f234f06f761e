// The part of A or B that a block has yet to read.
#pragma once

#include <ckreg/gemm_args.hpp>
#include <ckreg/lds_tile.hpp>
#include <ckreg/loader/rows.hpp>

namespace ckreg {

// Each member is the same in all threads. Memory is walked in lines, along K or along the rows.
template <class Stored, class Tile, bool kAlongK>
struct Window {
  static_assert(Stored::kPack == 1 || kAlongK);
  // One step, in items.
  static constexpr int kDepth = Tile::kDepth / Stored::kPack;
  static constexpr int kLines = kAlongK ? Tile::kRows : kDepth;
  static constexpr int kLength = kAlongK ? kDepth : Tile::kRows;

  const char* data;
  long long row_stride, k_stride;  // bytes
  int rows, k;                     // what is left of them, in items; k goes negative past the end
  bool conjugate;

  // `depth` elements of K from `first_k`, in `rows` rows from `first_row`, of a [rows, K] matrix.
  CKREG_DEVICE static Window of(const Matrix& matrix, int first_row, int rows, int first_k,
                                int depth, bool conjugate) {
    const long long across = matrix.row_stride * Stored::kBytes,
                    along = matrix.col_stride * Stored::kBytes;
    const char* data = matrix.data + first_row * across + unsigned(first_k) / Stored::kPack * along;
    return {data, across, along, rows, ceil_div(depth, Stored::kPack), conjugate};
  }

  CKREG_DEVICE int lines() const { return kAlongK ? rows : k; }
  CKREG_DEVICE int length() const { return kAlongK ? k : rows; }
  CKREG_DEVICE long long line_stride() const { return kAlongK ? row_stride : k_stride; }
  CKREG_DEVICE long long item_stride() const { return kAlongK ? k_stride : row_stride; }

  // What is left after some steps. kContiguous promises that the lines are.
  template <bool kContiguous>
  CKREG_DEVICE Window after(unsigned steps) const {
    Window rest = *this;
    rest.data += steps * (kDepth * (kContiguous && kAlongK ? Stored::kBytes : k_stride));
    rest.k -= steps * kDepth;
    return rest;
  }
};

}  // namespace ckreg
