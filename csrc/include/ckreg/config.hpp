// The parameters of an instance, from the macros that ckreg.plugin.BlockGemm defines.
#pragma once

#include <ckreg/atom/fma.hpp>
#include <ckreg/loader/element.hpp>
#include <ckreg/loader/vector.hpp>

#if !defined(__HIP__)
#include <ckreg/atom/dmma.hpp>
#include <ckreg/atom/mma.hpp>
#include <ckreg/loader/async.hpp>
#elif defined(__GFX9__)
#include <ckreg/atom/mfma.hpp>
#elif defined(__GFX11__) || defined(__GFX12__)
#include <ckreg/atom/wmma.hpp>
#endif

#if !defined(CKREG_GATE_RUN)
#define CKREG_GATE_RUN 0
#endif

namespace ckreg {

struct Config {
  // As they lie in memory, and as they are multiplied.
  using A = CKREG_A;
  using B = CKREG_B;
  using ComputeA = CKREG_COMPUTE_A;
  using ComputeB = CKREG_COMPUTE_B;
  using Atom = CKREG_ATOM<ComputeA, ComputeB>;
  using Args = GemmArgs<CKREG_TABLE_BYTES>;
  static constexpr int kBlockM = CKREG_BLOCK_M, kBlockN = CKREG_BLOCK_N, kBlockK = CKREG_BLOCK_K;
  static constexpr int kWavesM = CKREG_WAVES_M, kWavesN = CKREG_WAVES_N, kWavesK = CKREG_WAVES_K;
  static constexpr int kThreads = kWavesM * kWavesN * kWavesK * kWaveSize;
  static constexpr int kStages = CKREG_STAGES, kLdsBytes = CKREG_LDS_BYTES;
  static constexpr int kBlocksPerUnit = CKREG_BLOCKS_PER_UNIT;
  static constexpr bool kBlockScales = CKREG_BLOCK_SCALES;
  // Whether K is the contiguous axis: a row-major A, a column-major B.
  static constexpr bool kAAlongK = CKREG_A_ALONG_K, kBAlongK = CKREG_B_ALONG_K;
  // Nonzero for the first product of an experts layer. See Gating and PairedColumns.
  static constexpr int kGateRun = CKREG_GATE_RUN;

  template <class Stored, class Tile, bool kAlongK, class Rows>
  using Loader = CKREG_LOADER<Stored, Tile, kAlongK, kThreads, Rows>;
};

}  // namespace ckreg
