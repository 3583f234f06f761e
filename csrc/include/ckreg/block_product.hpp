// Spreads a block's tile over its waves and their atoms, and holds the sums.
#pragma once

#include <ckreg/lds_tile.hpp>

namespace ckreg {

// Waves take turns along M and N, an atom each. With kWavesK > 1 they also share out each K step,
// which keeps more of them busy on a small tile; the epilogue adds their sums.
template <class Config>
struct BlockProduct {
  using Atom = typename Config::Atom;
  static constexpr int kTurnM = Config::kWavesM * Atom::kM, kTurnN = Config::kWavesN * Atom::kN;
  static constexpr int kRepeatsM = Config::kBlockM / kTurnM, kRepeatsN = Config::kBlockN / kTurnN;
  static constexpr int kSlices = Config::kBlockK / (Config::kWavesK * Atom::kK);
  static_assert(kRepeatsM * kTurnM == Config::kBlockM && kRepeatsN * kTurnN == Config::kBlockN);
  static_assert(kSlices * Config::kWavesK * Atom::kK == Config::kBlockK);

  using TileA = LdsTile<typename Config::ComputeA, Config::kBlockM, Config::kBlockK,
                        Config::kAAlongK || !Atom::kReadsTransposed>;
  using TileB = LdsTile<typename Config::ComputeB, Config::kBlockN, Config::kBlockK,
                        Config::kBAlongK || !Atom::kReadsTransposed>;
  // A stage in LDS is a tile of A, one of B and, with block scales, an f32 for each of their rows.
  static constexpr int kScalesAt = TileA::kBytes + TileB::kBytes;
  static constexpr int kNumScales = Config::kBlockScales ? Config::kBlockM + Config::kBlockN : 0;
  static constexpr int kStageBytes = kScalesAt + kNumScales * sizeof(float);
  static_assert(Config::kStages * kStageBytes <= Config::kLdsBytes);

  // What a wave needs for one atom's depth of K.
  struct Slice {
    typename Atom::FragmentA a[kRepeatsM];
    typename Atom::FragmentB b[kRepeatsN];
  };

  using Sums = typename Atom::Sums[kRepeatsM][kRepeatsN];

  Sums sums = {};
  const unsigned wave, lane;

  CKREG_DEVICE explicit BlockProduct(unsigned thread)
      : wave(thread / kWaveSize), lane(thread % kWaveSize) {}

  CKREG_DEVICE int first_row() const { return wave / Config::kWavesN % Config::kWavesM * Atom::kM; }
  CKREG_DEVICE int first_col() const { return wave % Config::kWavesN * Atom::kN; }
  CKREG_DEVICE int k_share() const {
    return Config::kWavesK == 1 ? 0 : wave / (Config::kWavesM * Config::kWavesN);
  }

  CKREG_DEVICE void read(Slice& slice, const char* stage, int slice_idx) const {
    const int k = (k_share() * kSlices + slice_idx) * Atom::kK;
    // Along K, a repeat is a whole number of lines further on, which becomes a constant offset.
    constexpr int kLinesA = TileA::kAlongK * kTurnM, kLinesB = TileB::kAlongK * kTurnN;
#pragma unroll
    for (int i = 0; i < kRepeatsM; ++i)
      slice.a[i] = Atom::template load_a<TileA>(stage + i * kLinesA * TileA::kLineBytes,
                                                first_row() + i * (kTurnM - kLinesA), k, lane);
#pragma unroll
    for (int j = 0; j < kRepeatsN; ++j)
      slice.b[j] =
          Atom::template load_b<TileB>(stage + TileA::kBytes + j * kLinesB * TileB::kLineBytes,
                                       first_col() + j * (kTurnN - kLinesB), k, lane);
  }

  CKREG_DEVICE static void multiply(Sums& into, const Slice& slice) {
#pragma unroll
    for (int i = 0; i < kRepeatsM; ++i)
#pragma unroll
      for (int j = 0; j < kRepeatsN; ++j) Atom::multiply(into[i][j], slice.a[i], slice.b[j]);
  }

  // With block scales each step is summed apart, and then scaled into the total. That also keeps
  // the fp8 sums of matrix cores short, some of which carry fewer bits than an f32.
  CKREG_DEVICE void multiply_stage(const char* stage) {
    Sums step = {};
    // Plain arithmetic has enough to do within a slice, and no registers to read ahead.
    constexpr int kUnroll = Atom::kIsPlain ? 1 : kSlices;
#pragma unroll kUnroll
    for (int slice_idx = 0; slice_idx < kSlices; ++slice_idx) {
      Slice slice;
      read(slice, stage, slice_idx);
      multiply(Config::kBlockScales ? step : sums, slice);
    }
    if constexpr (Config::kBlockScales) {
      const float* scales = (const float*)(stage + kScalesAt);
#pragma unroll
      for (int j = 0; j < kRepeatsN; ++j)
#pragma unroll
        for (int r = 0; r < Atom::kSums; ++r)
#pragma unroll
          for (int i = 0; i < kRepeatsM; ++i) {
            const float a = scales[first_row() + i * kTurnM + Atom::row_of(lane, r)];
            const float b =
                scales[Config::kBlockM + first_col() + j * kTurnN + Atom::col_of(lane, r)];
            sums[i][j][r] += step[i][j][r] * a * b;
          }
    }
  }
};

}  // namespace ckreg
