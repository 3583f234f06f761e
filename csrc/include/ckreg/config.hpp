// The parameters of an instance, from the macros that ckreg.plugin.BlockGemm defines.
#pragma once

#include <ckreg/atom/fma.hpp>
#include <ckreg/loader/element.hpp>
#include <ckreg/loader/vector.hpp>

#if !defined(__HIP__)
#include <ckreg/atom/mma.hpp>
#include <ckreg/loader/async.hpp>
#elif defined(__GFX9__)
#include <ckreg/atom/mfma.hpp>
#elif defined(__GFX11__) || defined(__GFX12__)
#include <ckreg/atom/wmma.hpp>
#endif

namespace ckreg {

struct Config {
  using Element = CKREG_ELEMENT;
  using Atom = CKREG_ATOM<Element>;
  static constexpr int kBlockM = CKREG_BLOCK_M, kBlockN = CKREG_BLOCK_N, kBlockK = CKREG_BLOCK_K;
  static constexpr int kWavesM = CKREG_WAVES_M, kWavesN = CKREG_WAVES_N, kWavesK = CKREG_WAVES_K;
  static constexpr int kThreads = kWavesM * kWavesN * kWavesK * kWaveSize;
  static constexpr int kStages = CKREG_STAGES, kLdsBytes = CKREG_LDS_BYTES;
  static constexpr int kBlocksPerUnit = CKREG_BLOCKS_PER_UNIT;
  static constexpr int kTableCapacity = CKREG_TABLE_CAPACITY;
  // Whether K is the contiguous axis: a row-major A, a column-major B.
  static constexpr bool kAAlongK = CKREG_A_ALONG_K, kBAlongK = CKREG_B_ALONG_K;

  template <class Tile, bool kAlongK>
  using Loader = CKREG_LOADER<Tile, kAlongK, kThreads>;
};

}  // namespace ckreg
