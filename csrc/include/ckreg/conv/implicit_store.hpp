// Takes a band of an implicit GEMM to its tensor.
#pragma once

#include <ckreg/conv/implicit_args.hpp>
#include <ckreg/epilogue/band.hpp>

namespace ckreg::conv {

// Between merged groups the filter has zeros, which turn one group's infinity into a NaN in the
// others. So each NaN is summed again from its own group alone.
template <class Band, class A, class B>
CKREG_DEVICE void resum_nans(const ImplicitArgs& args, const Band& band, const A& a, const B& b,
                             int top) {
  band.template for_own_runs<1>([&](int row, typename Band::Values& values) {
    const auto run = values;
    if (const float all = run.at[0] + run.at[1] + run.at[2] + run.at[3]; all == all) return;
#pragma unroll 1
    for (int e = 0; e < Band::kWidth; ++e) {
      const unsigned col = band.own_col() + e;
      if (values.at[e] == values.at[e] || col >= band.cols) continue;
      float sum = 0;
#pragma unroll 1
      for (unsigned tap = args.own_cols.quotient(b.first_row + col) * args.own_depth; tap < a.end_k;
           tap += args.tap_depth)
#pragma unroll 1
        for (unsigned k = tap; k < tap + args.own_depth; ++k)
          sum += a.value(top + row, k) * b.value(col, k);
      values.at[e] = sum;
    }
  });
}

template <class Band>
CKREG_DEVICE void finish_band(const Epilogue& epilogue, const Band& band, long long first_channel,
                              int& largest) {
  using Finish = Finish<typename Band::Value>;
  const int count = band.cols - band.own_col();
  if (count <= 0) return;
  Finish finishes[Band::kWidth];
#pragma unroll
  for (int e = 0; e < Band::kWidth; ++e)
    finishes[e] = Finish::of(epilogue, first_channel + band.own_col() + least(e, count - 1));
  band.template for_own_runs<1>([&](int, typename Band::Values& values) {
    auto run = values;
#pragma unroll
    for (int e = 0; e < Band::kWidth; ++e)
      run.at[e] = finishes[e](e < count ? run.at[e] : values.at[count - 1], largest);
    values = run;
  });
}

template <class Element, int kThreads, class Band>
CKREG_DEVICE void store_rows(const ImplicitArgs& args, const Piece& piece, const Band& band,
                             int top) {
  const Phase& phase = args.phases[piece.phase];
  const unsigned first_row = piece.row + top;
  char* const first = args.c + piece.group * args.c_group_stride + piece.part * args.c_part_stride +
                      piece.col * args.c_col_stride;
  if (args.stores_runs) {
    char* const own = first + band.own_col() * Element::kBytes;
    if (phase.is_flat) {
      char* address = own + phase.c_rows.at(first_row + band.own_row());
      band.template for_own_runs<4>([&](int, typename Band::Values& values) {
        store_outputs<Element>(address, values);
        address += Band::kDown * phase.c_rows.offset.step();
      });
    } else {
      band.template for_own_runs<2>([&](int row, typename Band::Values& values) {
        store_outputs<Element>(own + phase.c_rows.at(first_row + row), values);
      });
    }
    return;
  }

  // Lanes run down the rows, which is the contiguous way if channels come first.
  block_barrier();
  constexpr int kDown = least(Band::kRows, kThreads), kAcross = kThreads / kDown * Band::kWidth;
  static_assert(kThreads % kDown == 0);
#pragma unroll 1
  for (int row = band.thread % kDown; row < band.rows; row += kDown) {
    char* const line = first + phase.c_rows.at(first_row + row);
#pragma unroll 1
    for (int col = band.thread / kDown * Band::kWidth; col < band.cols; col += kAcross) {
      const auto values = load_lds<typename Band::Values>(band.at(row, col));
#pragma unroll
      for (int e = 0; e < Band::kWidth; ++e)
        if (col + e < band.cols)
          store_global(line + (col + e) * args.c_col_stride, to_output(Element{}, values.at[e]));
    }
  }
}

}  // namespace ckreg::conv
