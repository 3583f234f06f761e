// The one GEMM kernel. A plugin supplies its scheduler and its pipeline.
#pragma once

#include <ckreg/config.hpp>
#include <ckreg/epilogue/gate.hpp>
#include <ckreg/epilogue/store.hpp>
#include <ckreg/epilogue/terms.hpp>
#include <ckreg/loader/scales.hpp>
#include <ckreg/scheduler/tiles.hpp>

namespace ckreg {

using Product = BlockProduct<Config>;
using Sum = Config::Atom::Sum;

// Narrows a tile to a share of its K steps.
CKREG_DEVICE void take_share(Tile& tile, const Share& share) {
  const unsigned steps = ceil_div(tile.k, Config::kBlockK), each = ceil_div(steps, share.parts);
  const auto bound = [&](unsigned part) -> int {
    return part * each < steps ? part * each * Config::kBlockK : tile.k;
  };
  const int begin = bound(share.begin), end = bound(share.end);
  tile.first_k += begin;
  tile.k = end - begin;
}

template <class Pipeline, class RowsA, class RowsB>
CKREG_DEVICE void multiply(const Config::Args& args, const Tile& tile, RowsA rows_a, RowsB rows_b,
                           Product& product, unsigned thread, char* lds) {
  using LoaderA = Config::Loader<Config::A, Product::TileA, Config::kAAlongK, RowsA>;
  using LoaderB = Config::Loader<Config::B, Product::TileB, Config::kBAlongK, RowsB>;
  const int row = kConsecutive<RowsA> ? tile.row : 0, col = kConsecutive<RowsB> ? tile.col : 0;
  const GemmHeader& header = args.header;
  const Group& whole = entry_of(args, tile.entry);
  const Matrix a = of_group(whole.a, tile, header.source.a_stride);
  const Matrix b = of_group({whole.b.data, whole.b.col_stride, whole.b.row_stride}, tile,
                            header.source.b_stride);
  LoaderA loader_a(
      LoaderA::Source::of(a, row, tile.m, tile.first_k, tile.k, header.options.conjugate_a), rows_a,
      thread);
  LoaderB loader_b(
      LoaderB::Source::of(b, col, tile.n, tile.first_k, tile.k, header.options.conjugate_b), rows_b,
      thread);
  Choose<Config::kBlockScales, ScaleLoader<Config>, NoScales> scales(args, tile, thread);
  Pipeline::run(product, loader_a, loader_b, scales, ceil_div(tile.k, Config::kBlockK), lds);
}

// Narrows a tile to a block's share, and returns the first row that the block is to write. The
// second launch of a split takes a strip of rows from `slots`, and the first may fill one.
template <class Scheduler>
CKREG_DEVICE int plan_share(const Config::Args& args, const Share& share, Tile& tile,
                            Slots& slots) {
  if (args.header.partials.strips) {
    slots = Scheduler::slots(args, tile, share.tile);
    const int strip = ceil_div(Config::kBlockM, share.parts), top = share.begin * strip;
    // With one slot, one block had all of K, and finished the tile.
    tile.m = slots.count == 1 ? 0 : least(tile.m, top + strip);
    tile.k = 0;
    return top;
  }
  slots = {share.slot, share.end - share.begin < share.parts};
  if (args.header.options.num_terms && is_zero(read_scalar<Sum>(args.header.options.alpha)))
    tile.k = 0;
  if (slots.count) take_share(tile, share);
  return 0;
}

// Takes one band, from row `top` of the tile, to C or to a slot. `fill` puts the sums in it.
template <class Fill>
CKREG_DEVICE void drain(const Config::Args& args, const Tile& tile, Slots slots,
                        const Band<Config>& band, int top, Fill fill) {
  block_barrier();
  if (!Config::kGateRun && args.header.partials.strips) {
    band.add_slots(args.header.partials.slots, slots, top);
  } else {
    fill();
    block_barrier();
    band.add_waves();
    if (!Config::kGateRun && slots.count)
      return band.save(args.header.partials.slots, slots.first, top);
  }
  if constexpr (Config::kGateRun > 0) {
    if constexpr (Config::kWavesK > 1) block_barrier();
    store_gated(args, tile, band.afresh(), top);
  } else {
    if (!tile.blank) Terms<Config>::apply(args, tile, band, top);
    const Config::Args& after = afresh(args);
    const Matrix c = of_group(entry_of(after, tile.entry).c, tile, after.header.source.c_stride);
    store_band(band.afresh(), after.header.options.output, c, tile.row + top, tile.col);
  }
}

template <class Scheduler, class Pipeline>
CKREG_DEVICE void block_gemm(const Config::Args& all_args, char* lds) {
  constexpr int kBandRows = Band<Config>::kRows;
  Scheduler scheduler;
  Tiles<Config> tiles;
  await_earlier_kernels();
  while (true) {
    const Config::Args& args = afresh(all_args);
    Share share;
    Tile tile;
    Slots slots;
    if (!scheduler.next(args, share) || !tiles.find(args, share.tile, tile)) return;
    int top = plan_share<Scheduler>(args, share, tile, slots);
    if (top >= tile.m || (Config::kGateRun && tile.blank)) continue;

    const unsigned thread = thread_afresh() % Config::kThreads;
    Product product(thread);
    if constexpr (Config::kGateRun > 0)
      multiply<Pipeline>(args, tile, GatheredRows{args.header.gating.rows + tile.row, tile.m},
                         columns_of<Config>(args, tile), product, thread, lds);
    else
      multiply<Pipeline>(args, tile, ConsecutiveRows{}, ConsecutiveRows{}, product, thread, lds);
#pragma unroll 1
    for (; top < tile.m; top += kBandRows) {
      tile.refresh();
      const Band<Config> band = {lds, thread_afresh() % Config::kThreads,
                                 least(tile.m - top, kBandRows), tile.n};
      drain(afresh(all_args), tile, slots, band, top, [&] { band.fill(product, top / kBandRows); });
    }
    block_barrier();  // The next tile reuses LDS.
  }
}

}  // namespace ckreg

// Defines the entry point that ckreg.plugin.BlockGemm launches, given a scheduler and a pipeline.
#define CKREG_BLOCK_GEMM(...)                                          \
  CKREG_KERNEL(ckreg::Config::kThreads, ckreg::Config::kBlocksPerUnit) \
  block_gemm(CKREG_ARGUMENT ckreg::Config::Args args) {                \
    CKREG_LDS(lds, ckreg::Config::kLdsBytes);                          \
    ckreg::block_gemm<__VA_ARGS__>(args, lds);                         \
  }
