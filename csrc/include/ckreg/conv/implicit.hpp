// Convolution as the block GEMM, with loaders that gather. A block takes one tile.
#pragma once

#include <ckreg/config.hpp>
#include <ckreg/conv/implicit_store.hpp>

namespace ckreg::conv {

using Product = BlockProduct<Config>;
using OperandA =
    Operand<Config::A, kDirection == Direction::kWeight ? Shape::kMatrix : Shape::kImage,
            Config::kAAlongK>;
using OperandB = Operand<Config::B,
                         kDirection == Direction::kForward ? Shape::kMatrix
                         : kDirection == Direction::kData  ? Shape::kFilter
                                                           : Shape::kImage,
                         Config::kBAlongK>;

// There are no block scales, but fp8 sums are still promoted after each step.
struct UnitScales {
  CKREG_DEVICE void load(int) {}
  CKREG_DEVICE void store(char* scales) const {
    if constexpr (Config::kBlockScales)
      if (thread_idx() < Product::kNumScales) store_lds(scales + 4 * thread_idx(), 1.0f);
  }
};
static_assert(Product::kNumScales <= Config::kThreads);

struct Operands {
  OperandA a;
  OperandB b;
};

CKREG_DEVICE Operands operands_of(const ImplicitArgs& args, const Piece& piece) {
  const Phase& phase = args.phases[piece.phase];
  unsigned first = 0, end = phase.k;
  if constexpr (kDirection == Direction::kWeight) {
    first = piece.part * args.part_depth;
    end = first + least(args.part_depth, phase.k - first);
  }
  return {
      {phase.a, args.a + piece.group * phase.a.group_stride, piece.row, phase.m - 1, first, end},
      {phase.b, args.b + piece.group * phase.b.group_stride, piece.col, args.n - 1, first, end}};
}

template <class Pipeline, template <class, class, int> class Gather, class TileA = Product::TileA,
          class TileB = Product::TileB>
CKREG_DEVICE void implicit_gemm(const ImplicitArgs& all_args, char* lds) {
  using Band = Band<Config>;
  const unsigned block = all_args.first_block + block_idx();
  const Piece piece = piece_of(afresh(all_args), block, Config::kBlockM, Config::kBlockN);
  Product product(thread_idx() % Config::kThreads);
  {
    const Operands both = operands_of(afresh(all_args), piece);
    Gather<OperandA, TileA, Config::kThreads> a(both.a, thread_idx() % Config::kThreads);
    Gather<OperandB, TileB, Config::kThreads> b(both.b, thread_idx() % Config::kThreads);
    UnitScales scales;
    await_earlier_kernels();
    Pipeline::run(product, a, b, scales, ceil_div(both.a.end_k - both.a.first_k, Config::kBlockK),
                  lds);
  }

  const int rows = least(afresh(all_args).phases[piece.phase].m - piece.row, Config::kBlockM);
  int largest = 0;
#pragma unroll 1
  for (int top = 0; top < rows; top += Band::kRows) {
    const Band band = {lds, thread_afresh() % Config::kThreads, least(rows - top, Band::kRows),
                       least(afresh(all_args).n - piece.col, Config::kBlockN)};
    block_barrier();
    band.fill(product, top / Band::kRows);
    block_barrier();
    band.add_waves();
    if constexpr (CONV_MERGES && kDirection != Direction::kWeight && kSame<Band::Value, float>)
      if (const ImplicitArgs& args = afresh(all_args); args.own_depth) {
        const Operands both = operands_of(args, piece);
        resum_nans(args, band.afresh(), both.a, both.b, top);
      }
    if constexpr (kDirection == Direction::kForward)
      if (const ImplicitArgs& args = afresh(all_args); args.epilogue.is_used)
        finish_band(args.epilogue, band.afresh(), 1LL * piece.group * args.n + piece.col, largest);
    store_rows<CONV_OUTPUT, Config::kThreads>(afresh(all_args), piece, band.afresh(), top);
  }
  if constexpr (kDirection == Direction::kForward)
    save_largest<Config::kThreads>(afresh(all_args).epilogue, block, largest);
}

}  // namespace ckreg::conv
