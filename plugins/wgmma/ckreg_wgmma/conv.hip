// The implicit GEMM on Hopper. Every warp both gathers and multiplies: it starts a step's wgmma,
// and works out the addresses of a later step while that runs.

#include <ckreg/conv/async_gather.hpp>
#include <ckreg/conv/implicit.hpp>

#include "hopper.hpp"
#include "instruction.hpp"

namespace wgmma {

using namespace ckreg;
using conv::Product;

// A tile as boxes side by side. Their lines have 128 bytes, or 64 in a tile that narrow.
template <class Tile>
struct Boxed : Tile {
  static constexpr int kWidth = least(Tile::kLength, kBoxLines);
  using Box = LdsTile<typename Tile::Element, kBoxLines, kWidth, true>;
  static constexpr int kLineBytes = Box::kLineBytes;

  CKREG_DEVICE static int offset(unsigned line, unsigned position) {
    return position / kWidth * kBoxBytes + Box::offset(line, position % kWidth);
  }

  CKREG_DEVICE static unsigned long long slice(unsigned address, int idx) {
    constexpr unsigned long long kNarrowSwizzle = 2ULL << 62,
                                 kEightLines = 8ULL * kLineBytes / 16 << 32;
    const unsigned first = address / kChunkBytes % 0x4000;
    if constexpr (kWidth == kBoxLines) return describe<Tile::kAlongK>(first, idx);
    return kNarrowSwizzle | kEightLines | (first + idx * kLineBytes);
  }
};
using TileA = Boxed<Product::TileA>;
using TileB = Boxed<Product::TileB>;

// With the waves stacked along M, the sums lie in a BlockProduct just as wgmma leaves them.
struct Pipeline {
  static_assert(Config::kWavesM % 4 == 0 && Config::kWavesN * Config::kWavesK == 1);
  static_assert(Config::kBlockK == kBoxLines && Config::A::kBytes == 2);
  // A block that has its compute unit to itself keeps a batch in hand, and so one stage longer.
  static constexpr int kPending = Config::kBlocksPerUnit == 1;
  static constexpr int kAhead = Config::kStages - 1 - kPending;
  using Sums = float[Config::kBlockN / 2];

  template <class LoaderA, class LoaderB, class Scales>
  CKREG_DEVICE static void run(Product& product, LoaderA& a, LoaderB& b, Scales&, int steps,
                               char* lds) {
    const auto next = [](int stage) {
      return stage == (Config::kStages - 1) * Product::kStageBytes ? 0
                                                                   : stage + Product::kStageBytes;
    };
    int reading = 0, writing = 0;  // bytes into LDS
    const auto copy = [&](int step) {
      if (step < steps) {
        a.template copy<1>(lds + writing, 0);
        b.template copy<1>(lds + writing + Product::TileA::kBytes, 0);
      }
      asm volatile("cp.async.commit_group;" ::: "memory");
      writing = next(writing);
    };
#pragma unroll 1
    for (int step = 0; step < kAhead; ++step) copy(step);

    // Through a shuffle, the compiler knows that it is the same in all lanes.
    const int own_box = broadcast(product.wave / 4, 0) * kBoxBytes;
    Sums sums[Product::kRepeatsM] = {};
#pragma unroll 1
    for (int step = 0; step < steps; ++step, reading = next(reading)) {
      asm volatile("cp.async.wait_group %0;" ::"n"(kAhead - 1) : "memory");
      fence_for_async();
      block_barrier();
      multiply(sums, lds_address(lds) + reading, own_box);
      copy(step + kAhead);
      wait_for_batches<kPending>();
    }
    wait_for_batches<0>();
#pragma unroll
    for (int i = 0; i < Product::kRepeatsM; ++i) {
      pin(sums[i]);
#pragma unroll
      for (int r = 0; r < Config::kBlockN / 2; ++r) product.sums[i][r / 8][r % 8] = sums[i][r];
    }
  }

  CKREG_DEVICE static void multiply(Sums (&sums)[Product::kRepeatsM], unsigned stage, int own_box) {
    begin_batch();
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice)
#pragma unroll
      for (int i = 0; i < Product::kRepeatsM; ++i) {
        const unsigned a = stage + own_box + i * Product::kTurnM * kLineBytes;
        issue(sums[i], TileA::slice(a, slice), TileB::slice(stage + TileA::kBytes, slice), true);
      }
    end_batch();
  }
};

}  // namespace wgmma

CKREG_KERNEL(ckreg::Config::kThreads, ckreg::Config::kBlocksPerUnit)
implicit_conv(CKREG_ARGUMENT ckreg::conv::ImplicitArgs args) {
  using namespace wgmma;
  extern __shared__ __align__(1024) char lds[];
  conv::implicit_gemm<Pipeline, conv::AsyncGather, TileA, TileB>(args, lds);
}
