// Moves blocks between the caller's strided matrices and row-major scratch in the type of the sums.
#pragma once

#include "access.hpp"

namespace ckreg::cpu::CKREG_ISA {

template <class T>
struct View {
  T* data;
  Index row_stride, col_stride;  // elements

  T* at(Index row, Index col) const { return data + (row * row_stride + col * col_stride); }
  View from(Index row, Index col) const { return {at(row, col), row_stride, col_stride}; }
  View transposed() const { return {data, col_stride, row_stride}; }

  template <class Other>
  View<Other> as() const {
    return {static_cast<Other*>(data), row_stride, col_stride};
  }
};

template <class T>
CKREG_INLINE void pack_row_major(SumOf<T>* target, Index stride, View<const T> source, Index rows,
                                 Index cols) {
  const Index full = cols / kItems<T> * kItems<T>;
  for (Index row = 0; row < rows; ++row, target += stride) {
    const T* line = source.at(row, 0);
    SumOf<T>* to = target;
    for (Index col = 0; col < full; col += kItems<T>, to += kLanes<SumOf<T>>) {
      store(to, in_units<T>(load(line + col)));
    }
    if (full < cols) store(to, in_units<T>(load_few(line + full, cols - full)));
  }
}

// Each row repeats one element.
template <class T>
void pack_repeated(SumOf<T>* target, Index stride, View<const T> source, Index rows, Index cols) {
  for (Index row = 0; row < rows; ++row, target += stride) {
    T copies[kItems<T>];
    CKREG_UNROLL
    for (T& copy : copies) copy = *source.at(row, 0);
    for (Index col = 0; col < cols; col += kItems<T>) store(target + col, load(copies));
  }
}

template <class T>
CKREG_INLINE void pack_col_major(SumOf<T>* target, Index stride, View<const T> source, Index rows,
                                 Index cols) {
  using Sum = SumOf<T>;
  constexpr int kWidth = kLanes<Sum>;
  for (Index col = 0; col < cols; col += kWidth) {
    // Past the edge the last column is read again, which is cheaper than a test for each load.
    const T* lines[kWidth];
    CKREG_UNROLL
    for (int i = 0; i < kWidth; ++i) lines[i] = source.at(0, min(col + i, cols - 1));

    const auto pack_square = [&](Index row, auto load_line) __attribute__((always_inline)) {
      Vector<Sum> square[kWidth];
      CKREG_UNROLL
      for (int i = 0; i < kWidth; ++i) square[i] = load_line(lines[i] + row);
      transpose<Sum>(square);
      CKREG_UNROLL
      for (int i = 0; i < kWidth; ++i) store(target + (row + i) * stride + col, square[i]);
    };
    Index row = 0;
    for (; row + kWidth <= rows; row += kWidth) pack_square(row, [](auto* p) { return load(p); });
    if (row < rows) pack_square(row, [&](auto* p) { return load_few(p, rows - row); });
  }
}

// The target needs room for `rows` and `cols` rounded up to whole vectors. The extra columns of
// each row receive zeros or copies of its last element: stale scratch might hold slow subnormals.
template <class T>
[[gnu::noinline]] void pack(SumOf<T>* target, Index stride, View<const T> source, Index rows,
                            Index cols) {
  if (source.col_stride == 1) return pack_row_major(target, stride, source, rows, cols);
  if (source.col_stride == 0) return pack_repeated(target, stride, source, rows, cols);
  if (source.row_stride == 1) return pack_col_major(target, stride, source, rows, cols);
  constexpr int kWidth = kLanes<SumOf<T>>;
  for (Index row = 0; row < rows; ++row) {
    for (Index col = 0; col < cols; col += kWidth) {
      store(target + row * stride + col,
            gather(source.at(row, col), source.col_stride, min(kWidth, cols - col)));
    }
  }
}

// Rounds finished sums into C. Each row of `sums` must be readable up to a whole vector.
template <class T>
void unpack(View<T> target, const SumOf<T>* sums, Index stride, Index rows, Index cols) {
  constexpr int kWidth = kLanes<SumOf<T>>;
  const Index full = target.col_stride == 1 ? cols / kWidth * kWidth : 0;
  for (Index row = 0; row < rows && full > 0; ++row) {
    for (Index col = 0; col < full; col += kWidth) {
      store(target.data + row * target.row_stride + col, load(sums + row * stride + col));
    }
  }
  for (Index col = full; col < cols; col += kWidth) {
    const auto for_each_row = [&](auto store_row) __attribute__((always_inline)) {
      for (Index row = 0; row < rows; ++row) {
        store_row(target.at(row, col), load(sums + row * stride + col));
      }
    };
    const int count = min(kWidth, cols - col);
    if (target.col_stride != 1) {
      for_each_row([&](T* p, auto row) { scatter(p, target.col_stride, row, count); });
    } else {
      for_each_row([&](T* p, auto row) { store_few(p, row, count); });
    }
  }
}

}  // namespace ckreg::cpu::CKREG_ISA
