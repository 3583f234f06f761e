// What an experts layer does to its rows before, between and after its two products.
#pragma once

#include "gemm.hpp"
#include "layer.hpp"

namespace ckreg::cpu::CKREG_ISA {

// With no row stride it is never taken for a column-major matrix, which is read in squares.
inline TypedMatrix row_of(const LayerArgs::Array& array, Index row) {
  const auto [data, row_stride, col_stride] = array.matrix;
  const Index bytes = array.dtype == DType::kF32 ? 4 : 2;
  return {{data + row * row_stride * bytes, 0, col_stride}, array.dtype};
}

inline void gather_row(const LayerRound& round, Index row, void* scratch) {
  const LayerArgs& args = round.args;
  const Index slot = round.slots[row], token = round.first_token + slot / args.top_k;
  const Sheet<f32> state = {args.outer + row * args.outer_stride, 0, 1, args.hidden};
  const Sheet<f32> share = {static_cast<f32*>(scratch), 0, 1, 1};
  read(state, row_of(args.x, token), 0, 0);
  read(share, row_of(args.weights, token), 0, slot % args.top_k);
  round.shares[row] = *share.data;
}

template <int kFirst, int... kLane>
CKREG_INLINE Floats every_other(Floats low, Floats high, std::integer_sequence<int, kLane...>) {
  return __builtin_shufflevector(low, high, 2 * kLane + kFirst...);
}

// Half 0 is the gate and half 1 is up. Lanes past the end are zero.
template <int kHalf>
CKREG_INLINE Floats load_half(const LayerArgs& args, const f32* both, Index col) {
  const Index left = args.intermediate - col;
  if (!args.interleaved) return load_some(both + kHalf * args.intermediate + col, left);
  const Index beyond = 2 * left - kLanes<f32>;
  const Floats high = beyond > 0 ? load_some(both + 2 * col + kLanes<f32>, beyond) : Floats{};
  return every_other<kHalf>(load_some(both + 2 * col, 2 * left), high, LaneIndices<f32>{});
}

// In place: a vector is written only over values that have been read.
inline void gate_row(const LayerRound& round, Index row, void* scratch) {
  const LayerArgs& args = round.args;
  f32* const both = args.inner + row * args.inner_stride;
  const f32 limit = args.limit, slope = args.slope, unslope = 1 / args.slope, shift = args.shift;
  for (Index first = 0; first < args.intermediate; first += kPieceValues) {
    const Index cols = min(kPieceValues, args.intermediate - first);
    const Sheet<f32> gates = {static_cast<f32*>(scratch), 0, 1, cols};
    gates.update([&](auto, Index, Index col) {
      return clamp(load_half<0>(args, both, first + col), -__builtin_inff(), limit) * slope;
    });
    activate(args.activation, gates);
    Sheet<f32>{both + first, 0, 1, cols}.update([&](auto, Index, Index col) {
      const Floats up = clamp(load_half<1>(args, both, first + col), -limit, limit) + shift;
      return load(gates.at(0, col)) * unslope * up;
    });
  }
}

inline void combine_rows(const LayerRound& round, Index col, Index cols) {
  const LayerArgs& args = round.args;
  for (Index row = 0; row < round.rows; ++row) {
    const f32* const y = args.outer + row * args.outer_stride + col;
    const Floats share = broadcast(round.shares[row]);
    f32* const sums = args.sums + round.slots[row] / args.top_k * args.outer_stride + col;
    Sheet<f32>{sums, 0, 1, cols}.update([=](auto sum, Index, Index along) {
      return multiply_add(share, load_some(y + along, cols - along), sum);
    });
  }
}

inline void finish_token(const LayerRound& round, Index token, void*) {
  const LayerArgs& args = round.args;
  const Sheet<f32> sums = {args.sums + token * args.outer_stride, 0, 1, args.hidden};
  write(row_of(args.out, round.first_token + token), 0, 0, sums);
}

template <class T, Strategy kStrategy>
LayerKernel layer_kernel() {
  return {real_kernel<f32, T, kStrategy>(), gather_row, gate_row, combine_rows, finish_token};
}

}  // namespace ckreg::cpu::CKREG_ISA
