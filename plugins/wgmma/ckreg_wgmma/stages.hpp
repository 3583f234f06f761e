// The ring of stages through which the loading warp feeds the two warpgroups that multiply.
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
constexpr int kBoxesA = kBlockM / kBoxLines, kBoxesB = kBlockN / kBoxLines;
constexpr int kStageBytes = (kBoxesA + kBoxesB) * kBoxBytes;
static_assert(kBlockK * Config::A::kBytes == kLineBytes && kMathWarps == 8);
static_assert(kClusterM == 1 || kClusterN == 1);

// It travels with the first stage of each tile. A tile with no K still takes one stage.
struct alignas(16) Work {
  Tile tile;
  Slots slots;  // none if the tile is finished at once
  int top;      // its first row to finish; negative after the last tile
};

CKREG_DEVICE int steps_of(const Tile& tile) { return greatest(ceil_div(tile.k, kBlockK), 1); }

struct StageScales {
  float a[kBlockM], b[2];
};

struct alignas(1024) Lds {
  char stages[kStages][kStageBytes];
  char epilogue[Config::kLdsBytes];
  Work work[kStages];
  unsigned long long full[kStages], empty[kStages];
  StageScales scales[Config::kBlockScales ? kStages : 1];
};

// Each side keeps its own place in the ring.
struct Ring {
  Lds& lds;
  unsigned idx = 0, parity = 0;

  CKREG_DEVICE unsigned stage() const { return lds_address(lds.stages[idx]); }
  CKREG_DEVICE unsigned full() const { return lds_address((char*)&lds.full[idx]); }
  CKREG_DEVICE unsigned empty() const { return lds_address((char*)&lds.empty[idx]); }

  CKREG_DEVICE void advance() {
    if (++idx < kStages) return;
    idx = 0;
    parity ^= 1;
  }
};

// Every thread may have read what came with the stage, so each arrives. The other block of a
// cluster also copies to it, and hears from one lane of each warp.
static_assert(kCluster <= 2);
constexpr int kReleases = Config::kThreads + (kCluster - 1) * kMathWarps;

CKREG_DEVICE void release(unsigned empty) {
  arrive(empty);
  if (kCluster == 2 && thread_idx() % kWaveSize == 0) arrive_in_block(empty, block_idx() % 2 ^ 1);
}

// Operand 0 is A, 1 is B and 2 is C. The runtime puts three maps for each entry after the table.
CKREG_DEVICE const char* map_of(const Config::Args& args, int entry, int operand) {
  constexpr int kMapBytes = 128;
  const int table_end = (const char*)&entry_of(args, args.header.num_entries) - (const char*)&args;
  return (const char*)&args + (ceil_div(table_end, kMapBytes) + 3 * entry + operand) * kMapBytes;
}

}  // namespace wgmma
