// The one GEMM kernel. A plugin supplies its scheduler and its pipeline.
#pragma once

#include <ckreg/config.hpp>
#include <ckreg/epilogue.hpp>
#include <ckreg/scheduler/tiles.hpp>

namespace ckreg {

template <class Scheduler, class Pipeline>
CKREG_DEVICE void block_gemm(const GemmArgs<Config::kTableCapacity>& args, char* lds) {
  using Product = BlockProduct<Config>;
  using LoaderA = Config::Loader<Product::TileA, Config::kAAlongK>;
  using LoaderB = Config::Loader<Product::TileB, Config::kBAlongK>;

  Tiles<Config> tiles(args);
  Group tile;
  for (unsigned round = 0; tiles.find(Scheduler::tile(round, args.header.num_blocks), tile);
       ++round) {
    const unsigned thread = thread_afresh(tile.k < 0) % Config::kThreads;
    const Matrix &a = tile.a, &b = tile.b;
    LoaderA loader_a(
        {a.data, a.row_stride * kElementBytes, a.col_stride * kElementBytes, tile.m, tile.k},
        thread);
    LoaderB loader_b(
        {b.data, b.col_stride * kElementBytes, b.row_stride * kElementBytes, tile.n, tile.k},
        thread);
    Product product(thread);
    Pipeline::run(product, loader_a, loader_b, ceil_div(tile.k, Config::kBlockK), lds);
    Epilogue<Config>::run(product, tile, args.header.options.f32_output, lds, thread);
  }
}

}  // namespace ckreg

// Defines the entry point that ckreg.plugin.BlockGemm launches, given a scheduler and a pipeline.
#define CKREG_BLOCK_GEMM(...)                                                      \
  CKREG_KERNEL(ckreg::Config::kThreads, ckreg::Config::kBlocksPerUnit)             \
  block_gemm(CKREG_ARGUMENT ckreg::GemmArgs<ckreg::Config::kTableCapacity> args) { \
    CKREG_LDS(lds, ckreg::Config::kLdsBytes);                                      \
    ckreg::block_gemm<__VA_ARGS__>(args, lds);                                     \
  }
