// Moves the epilogue's values from and to matrices whose dtype is known only at run time.
#pragma once

#include "quantised.hpp"

namespace ckreg::cpu::CKREG_ISA {

// Row-major values in scratch, with room for whole vectors. A complex number takes two columns.
template <class Value>
struct Sheet {
  Value* data;
  Index stride, rows, cols;

  Value* at(Index row, Index col) const { return data + row * stride + col; }

  // Replaces each vector x with function(x, row, col).
  template <class Function>
  CKREG_INLINE void update(Function function) const {
    const Sheet sheet = *this;  // stores could alias the members
    for (Index row = 0; row < sheet.rows; ++row) {
      for (Index col = 0; col < sheet.cols; col += kLanes<Value>) {
        store(sheet.at(row, col), function(load(sheet.at(row, col)), row, col));
      }
    }
  }

  void clear() const {
    update([](auto, Index, Index) { return Vector<Value>{}; });
  }
};

// The most values that the epilogue works on at once. Three such pieces fit L1.
constexpr int kPieceValues = 1024, kPieceCols = kPieceValues / kLanes<f32>;

// Calls visit(row, col, rows, cols) for pieces that fit kPieceValues even when both sides are
// rounded up to whole vectors.
template <class Visit>
CKREG_INLINE void for_each_piece(Index rows, Index cols, Visit visit) {
  constexpr int kWidth = kLanes<f32>;
  const Index max_cols = min(round_up(cols, kWidth), kPieceCols);
  const Index max_rows = rows <= kWidth ? kWidth : kPieceValues / max_cols / kWidth * kWidth;
  for (Index row = 0; row < rows; row += max_rows) {
    for (Index col = 0; col < cols; col += max_cols) {
      visit(row, col, min(max_rows, rows - row), min(max_cols, cols - col));
    }
  }
}

constexpr bool is_complex(DType dtype) { return dtype == DType::kC64 || dtype == DType::kC128; }

struct TypedMatrix {
  Matrix matrix;
  DType dtype;

  TypedMatrix transposed() const {
    return {{matrix.data, matrix.col_stride, matrix.row_stride}, dtype};
  }

  template <class T>
  View<T> from(Index row, Index col) const {
    const View<T> view = {reinterpret_cast<T*>(matrix.data), matrix.row_stride, matrix.col_stride};
    return view.from(row, col);
  }

  // The real parts of a complex matrix. `col` counts parts, as a sheet's columns do.
  template <class Real>
  View<Real> real_parts(Index row, Index col) const {
    const View<Real> view = {reinterpret_cast<Real*>(matrix.data), 2 * matrix.row_stride,
                             2 * matrix.col_stride};
    return view.from(row, col / 2);
  }
};

// Calls move(value, element) for each part of each complex number.
template <class Real, class Move>
void for_each_part(const Sheet<Real>& sheet, View<Real> real_parts, Move move) {
  for (Index row = 0; row < sheet.rows; ++row) {
    for (Index col = 0; col < sheet.cols; ++col) {
      move(*sheet.at(row, col), real_parts.at(row, col / 2)[col % 2]);
    }
  }
}

// For a matrix of these values, or of complex numbers made of them.
template <class Real>
void read_same(const Sheet<Real>& sheet, const TypedMatrix& source, Index row, Index col) {
  const auto [data, stride, rows, cols] = sheet;
  if (!is_complex(source.dtype)) {
    return pack(data, stride, source.from<const Real>(row, col), rows, cols);
  }
  const View<Real> parts = source.real_parts<Real>(row, col);
  if (parts.col_stride == 2) {
    return pack<Real>(data, stride, {parts.data, parts.row_stride, 1}, rows, cols);
  }
  sheet.clear();
  for_each_part(sheet, parts, [](Real& value, Real element) { value = element; });
}

template <class Real>
void write_same(const TypedMatrix& target, Index row, Index col, const Sheet<Real>& sheet) {
  const auto [data, stride, rows, cols] = sheet;
  if (!is_complex(target.dtype))
    return unpack(target.from<Real>(row, col), data, stride, rows, cols);
  const View<Real> parts = target.real_parts<Real>(row, col);
  if (parts.col_stride == 2) {
    return unpack<Real>({parts.data, parts.row_stride, 1}, data, stride, rows, cols);
  }
  for_each_part(sheet, parts, [](Real value, Real& element) { element = value; });
}

// In these two, an i32 keeps its bits, and an i8 is a whole number in range.
inline void read(const Sheet<f32>& sheet, const TypedMatrix& source, Index row, Index col) {
  const auto [data, stride, rows, cols] = sheet;
  switch (source.dtype) {
    case DType::kF16:
      return pack(data, stride, source.from<const f16>(row, col), rows, cols);
    case DType::kBF16:
      return pack(data, stride, source.from<const bf16>(row, col), rows, cols);
    case DType::kI8:
      return pack_bytes(data, stride, source.from<const i8>(row, col), rows, cols, Order::kByLine);
    default:
      return read_same(sheet, source, row, col);
  }
}

inline void write(const TypedMatrix& target, Index row, Index col, const Sheet<f32>& sheet) {
  const auto [data, stride, rows, cols] = sheet;
  switch (target.dtype) {
    case DType::kF16:
      return unpack(target.from<f16>(row, col), data, stride, rows, cols);
    case DType::kBF16:
      return unpack(target.from<bf16>(row, col), data, stride, rows, cols);
    case DType::kI8:
      return unpack(target.from<i8>(row, col), data, stride, rows, cols);
    default:
      return write_same(target, row, col, sheet);
  }
}

using Doubles = Vector<f64>;
template <class T>
using HalfVector = VectorOf<T, kLanes<f64>>;

// From 32-bit values of type T.
template <class T>
void widen_sheet(const Sheet<f64>& sheet, const void* source, Index stride) {
  sheet.update([=](auto, Index row, Index col) {
    HalfVector<T> narrow;
    __builtin_memcpy(&narrow, static_cast<const T*>(source) + row * stride + col, sizeof narrow);
    return __builtin_convertvector(narrow, Doubles);
  });
}

template <class T, class Round>
void narrow_sheet(void* target, Index stride, const Sheet<f64> sheet, Round round) {
  for (Index row = 0; row < sheet.rows; ++row) {
    for (Index col = 0; col < sheet.cols; col += kLanes<f64>) {
      const auto narrow = __builtin_convertvector(round(load(sheet.at(row, col))), HalfVector<T>);
      __builtin_memcpy(static_cast<T*>(target) + row * stride + col, &narrow, sizeof narrow);
    }
  }
}

// To the nearest whole number from -most - 1 to most. NaN becomes 0.
CKREG_INLINE Doubles saturate(Doubles x, f64 most) {
  x = x == x ? clamp(x, -most - 1, most) : Doubles{};
  return x + kRounder<f64> - kRounder<f64>;
}

// Cuts to 13 bits, two more than an f16 has, and sets the last if that lost any. Rounding the
// result to f32 and then to 16 bits gives what rounding x once would.
CKREG_INLINE Doubles round_to_odd(Doubles x) {
  constexpr uint64_t kCut = (uint64_t{1} << 40) - 1;
  const auto bits = Vector<uint64_t>(x);
  return Doubles((bits | ((bits & kCut) + kCut)) & ~kCut);
}

constexpr bool holds_f64(DType dtype) { return dtype == DType::kF64 || dtype == DType::kC128; }

// In these two, the sheet is at most a piece unless the matrix holds f64.
inline void read(const Sheet<f64>& sheet, const TypedMatrix& source, Index row, Index col) {
  if (holds_f64(source.dtype)) return read_same(sheet, source, row, col);
  alignas(kCacheLineBytes) f32 piece[kPieceValues];
  const Index stride = round_up(sheet.cols, kLanes<f32>);
  read(Sheet<f32>{piece, stride, sheet.rows, sheet.cols}, source, row, col);
  (source.dtype == DType::kI32 ? widen_sheet<int32_t> : widen_sheet<f32>)(sheet, piece, stride);
}

inline void write(const TypedMatrix& target, Index row, Index col, const Sheet<f64>& sheet) {
  if (holds_f64(target.dtype)) return write_same(target, row, col, sheet);
  alignas(kCacheLineBytes) f32 piece[kPieceValues] = {};
  const Index stride = round_up(sheet.cols, kLanes<f32>);
  if (target.dtype == DType::kI32) {
    narrow_sheet<int32_t>(piece, stride, sheet, [](Doubles x) { return saturate(x, INT32_MAX); });
  } else if (target.dtype == DType::kI8) {
    narrow_sheet<f32>(piece, stride, sheet, [](Doubles x) { return saturate(x, INT8_MAX); });
  } else if (target.dtype == DType::kF32) {
    narrow_sheet<f32>(piece, stride, sheet, [](Doubles x) { return x; });
  } else {
    narrow_sheet<f32>(piece, stride, sheet, [](Doubles x) { return round_to_odd(x); });
  }
  write(target, row, col, Sheet<f32>{piece, stride, sheet.rows, sheet.cols});
}

}  // namespace ckreg::cpu::CKREG_ISA
