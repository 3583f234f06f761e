// The block GEMM on CDNA, with an instruction order and a tile order to suit it.

#include <ckreg/block_gemm.hpp>
#include <ckreg/pipeline/staged.hpp>

namespace xdl {

// An MFMA runs for 16 cycles or more after it issues, and the wave may issue memory instructions
// meanwhile. This asks the compiler to put those between the MFMAs, and not in runs of their own.
struct Interleaved {
  // The instruction classes of sched_group_barrier.
  static constexpr int kMfma = 0x8, kGlobalRead = 0x20, kLdsRead = 0x100, kLdsWrite = 0x200;

  template <class Product, int kLoads, int kStores>
  CKREG_DEVICE static void apply() {
    constexpr int kReads = Product::kRepeatsM + Product::kRepeatsN;
    constexpr int kMfmas = Product::kRepeatsM * Product::kRepeatsN * Product::Atom::kInstructions;
    __builtin_amdgcn_sched_group_barrier(kLdsRead, kReads, 0);
    // Each slice hides the reads of the next.
#pragma unroll
    for (int i = 0; i < (Product::kSlices - 1) * kReads; ++i) {
      __builtin_amdgcn_sched_group_barrier(kLdsRead, 1, 0);
      __builtin_amdgcn_sched_group_barrier(kMfma, ckreg::greatest(kMfmas / kReads, 1), 0);
    }
    // The last one hides the refill.
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      __builtin_amdgcn_sched_group_barrier(kLdsWrite, ckreg::ceil_div(kStores, kLoads), 0);
      __builtin_amdgcn_sched_group_barrier(kGlobalRead, 1, 0);
      __builtin_amdgcn_sched_group_barrier(kMfma, ckreg::greatest(kMfmas / kLoads, 1), 0);
    }
  }
};

// The hardware deals blocks to the chiplets in turn, and each chiplet has its own L2. This hands
// each one runs of neighbouring tiles. Longer runs would leave chiplets idle at the end of the
// work.
struct ByChiplet {
  static constexpr unsigned kChiplets = XDL_CHIPLETS, kRun = 8, kWindow = kChiplets * kRun;

  CKREG_DEVICE static unsigned index(unsigned round, unsigned num_blocks) {
    const unsigned idx = ckreg::block_idx() % kWindow, first = ckreg::block_idx() - idx;
    if (first + kWindow > num_blocks) return ckreg::InOrder::index(round, num_blocks);
    return round * num_blocks + first + idx % kChiplets * kRun + idx / kChiplets;
  }
};

using Order = ckreg::Choose<ckreg::Config::kStages == 2 && !ckreg::Config::kBlockScales,
                            Interleaved, ckreg::CompilerOrder>;

}  // namespace xdl

CKREG_BLOCK_GEMM(ckreg::SplitK<xdl::ByChiplet>, ckreg::StagedPipeline<ckreg::Config, xdl::Order>)
