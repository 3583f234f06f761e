// How the warps of a block hand on their work: a queue of tiles, and a ring of stages.
#pragma once

#include <ckreg/block_gemm.hpp>

#include "hopper.hpp"
#include "instruction.hpp"

namespace wgmma {

using namespace ckreg;

constexpr int kBlockM = Config::kBlockM, kBlockN = Config::kBlockN, kBlockK = Config::kBlockK;
constexpr int kClusterM = WGMMA_CLUSTER_M, kClusterN = WGMMA_CLUSTER_N,
              kCluster = kClusterM * kClusterN;
constexpr int kStages = WGMMA_STAGES, kMathWarps = Config::kThreads / kWaveSize;
constexpr int kStageBytes = (kBlockM + kBlockN) * kLineBytes;
// The instruction's first operand has 64 rows, so a thinner tile is multiplied as its transpose.
constexpr bool kSwapped = kBlockM < kBoxLines, kGated = Config::kGateRun > 0;
constexpr bool kGathers = kGated && !WGMMA_PRESORTS;
constexpr int kGatherThreads = 2 * kWaveSize, kQueued = 4;
static_assert(!kSwapped || (kBlockN == 2 * kBoxLines && Config::kAAlongK && kCluster == 1));
static_assert(kBlockK * Config::A::kBytes == kLineBytes && kMathWarps == 8);
static_assert(kClusterM == 1 || kClusterN == 1);

struct alignas(16) Work {
  Tile tile;
  Slots slots;  // none if the tile is finished at once
  int top;      // its first row to finish; negative after the last tile
};

CKREG_DEVICE int steps_of(const Tile& tile) { return ceil_div(tile.k, kBlockK); }

struct StageScales {
  float a[kBlockM], b[2];
};

struct alignas(1024) Lds {
  char stages[kStages][kStageBytes];
  char epilogue[Config::kLdsBytes];
  Work work[kQueued];
  unsigned long long found[kQueued], taken[kQueued];
  unsigned long long full[kStages], empty[kStages];
  StageScales scales[Config::kBlockScales ? kStages : 1];
};

// Each side keeps its own place in the ring.
struct Ring {
  Lds& lds;
  unsigned idx = 0, parity = 0;
  // Of the stage. In a cluster, the upper bits of an address name the block.
  unsigned first_chunk = lds_address(lds.stages[0]) / kChunkBytes % 0x4000;

  CKREG_DEVICE unsigned stage() const { return lds_address(lds.stages[idx]); }
  CKREG_DEVICE unsigned full() const { return lds_address((char*)&lds.full[idx]); }
  CKREG_DEVICE unsigned empty() const { return lds_address((char*)&lds.empty[idx]); }

  CKREG_DEVICE void advance() {
    first_chunk += kStageBytes / kChunkBytes;
    if (++idx < kStages) return;
    first_chunk -= kStages * kStageBytes / kChunkBytes;
    idx = 0;
    parity ^= 1;
  }
};

// Every thread that loads or multiplies takes each tile.
struct Queue {
  Lds& lds;
  unsigned count = 0;

  CKREG_DEVICE void put(const Work& work) const {
    wait(at(lds.taken), count / kQueued % 2 ^ 1);
    lds.work[count % kQueued] = work;
    arrive(at(lds.found));
  }

  CKREG_DEVICE Work take() const {
    wait(at(lds.found), count / kQueued % 2);
    const Work work = lds.work[count % kQueued];
    arrive(at(lds.taken));
    return work;
  }

  CKREG_DEVICE void advance() { ++count; }
  CKREG_DEVICE unsigned at(unsigned long long* barriers) const {
    return lds_address((char*)&barriers[count % kQueued]);
  }
};

// Every thread calls this once, before it uses the ring.
CKREG_DEVICE void await_barriers() {
  if constexpr (kCluster > 1)
    cluster_barrier();
  else
    asm volatile("barrier.sync 0;" ::: "memory");
}

// Every thread may have read what came with the stage, so each arrives. The other block of a
// cluster also copies to it, and hears from one lane of each warp.
static_assert(kCluster <= 2);
constexpr int kReleases = Config::kThreads + (kCluster - 1) * kMathWarps;

CKREG_DEVICE void release(unsigned empty) {
  arrive(empty);
  if (kCluster == 2 && elect()) arrive_in_block(empty, block_idx() % 2 ^ 1);
}

// One lane of each warp that multiplies calls this.
CKREG_DEVICE void init_barriers(Lds& lds, int warp) {
  constexpr int kLoaders = 1 + (kGathers ? kGatherThreads : Config::kBlockScales * kWaveSize);
#pragma unroll
  for (int first = 0; first < kStages; first += kMathWarps)
    if (const int stage = first + warp; stage < kStages) {
      init_barrier(lds_address((char*)&lds.full[stage]), kLoaders);
      init_barrier(lds_address((char*)&lds.empty[stage]), kReleases);
    }
  const bool is_taken = warp % 2;
  static_assert(2 * kQueued == kMathWarps);
  init_barrier(lds_address((char*)&(is_taken ? lds.taken : lds.found)[warp / 2]),
               is_taken ? kLoaders + Config::kThreads : 1);
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// Operand 0 is A, 1 is B and 2 is C. The runtime puts three maps for each entry after the table.
CKREG_DEVICE const char* map_of(const Config::Args& args, int entry, int operand) {
  constexpr int kMapBytes = 128;
  const int table_end = (const char*)&entry_of(args, args.header.num_entries) - (const char*)&args;
  return (const char*)&args + (ceil_div(table_end, kMapBytes) + 3 * entry + operand) * kMapBytes;
}

}  // namespace wgmma
