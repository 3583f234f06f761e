// Attention with no score matrix in memory. Waves share out a block's rows, and where those are
// few, as in decode, also the keys of each step.

#include <ckreg/attention/helpers.hpp>
#include "stream.hpp"

namespace ckreg::fmha {

constexpr int kSlices = kHead / Atom::kK;

struct Wave {
  const unsigned lane;
  const int top, first_key;  // in the tile, and in each step
  Atom::FragmentA held[kStrips][kSlices];

  CKREG_DEVICE Atom::FragmentA read_q(const char* lds, int strip, int slice) const {
    const char* rows = lds + kQAt + (top + strip * Atom::kM) * QTile::kLineBytes;
    return Atom::load_a<QTile>(rows, 0, slice * Atom::kK, lane);
  }

  CKREG_DEVICE void hold_q(const char* lds) {
#pragma unroll
    for (int i = 0; i < kStrips; ++i)
#pragma unroll
      for (int slice = 0; slice < kSlices; ++slice) held[i][slice] = read_q(lds, i, slice);
  }

  CKREG_DEVICE void score(Scores (&scores)[kStrips], const char* lds, const char* keys) const {
    // AMD's compiler would read further ahead than it has registers for.
    constexpr int kUnroll = kHoldsQ || !kIsAmd ? kSlices : Atom::kIsPlain ? 1 : 2;
#pragma unroll kUnroll
    for (int slice = 0; slice < kSlices; ++slice) {
      Atom::FragmentA q[kStrips];
#pragma unroll
      for (int i = 0; i < kStrips; ++i) q[i] = kHoldsQ ? held[i][slice] : read_q(lds, i, slice);
#pragma unroll
      for (int j = 0; j < kWaveKeys / Atom::kN; ++j) {
        const char* lines = keys + (first_key + j * Atom::kN) * KTile::kLineBytes;
        const auto k = Atom::load_b<KTile>(lines, 0, slice * Atom::kK, lane);
#pragma unroll
        for (int i = 0; i < kStrips; ++i) Atom::multiply(scores[i][j], q[i], k);
      }
    }
  }

  CKREG_DEVICE void gather(Sums (&sums)[kStrips], const Scores (&weights)[kStrips],
                           const char* values) const {
    // Where V's columns are lines, an atom further on is a constant offset.
    constexpr int kLines = VTile::kAlongK * Atom::kN;
#pragma unroll
    for (int slice = 0; slice < kWaveKeys / Atom::kK; ++slice) {
      Atom::FragmentA p[kStrips];
#pragma unroll
      for (int i = 0; i < kStrips; ++i) p[i] = fragment_of<Atom>(weights[i], slice, lane);
#pragma unroll
      for (int j = 0; j < kHead / Atom::kN; ++j) {
        const auto v =
            Atom::load_b<VTile>(values + j * kLines * VTile::kLineBytes, j * (Atom::kN - kLines),
                                first_key + slice * Atom::kK, lane);
#pragma unroll
        for (int i = 0; i < kStrips; ++i) Atom::multiply(sums[i][j], p[i], v);
      }
    }
  }
};

// Adds the sums of the waves that took other keys to those of the first, through LDS.
CKREG_DEVICE void pool(const Args& args, Softmax<Atom>& strip, Sums& sums, char* lds) {
  constexpr int kSlots = Strip<Atom>::kSlots, kFloats = sizeof(Sums) / sizeof(float) / kSlots + 2;
  constexpr int kLeaders = kThreads / kWavesN, kOthers = kThreads - kLeaders;
  static_assert(kWavesN == 1 || kStrips == 1);
  static_assert(kSlots * kFloats * kOthers * sizeof(float) <= FMHA_LDS_BYTES);
  const auto place = [&](int other, int slot) {
    return (float*)lds + slot * kFloats * kOthers + other;
  };
  const int thread = thread_afresh();
  block_barrier();
  if (thread >= kLeaders)
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) {
      float* at = place(thread - kLeaders, slot);
      *at = strip.tallies[slot].largest;
      *(at += kOthers) = strip.tallies[slot].total;
      strip.for_each(sums, slot, [&](float& sum, int) { *(at += kOthers) = sum; });
    }
  block_barrier();
  if (thread >= kLeaders) return;
#pragma unroll 1
  for (int first = 0; first < kOthers; first += kLeaders)
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) {
      const float* at = place(first + thread, slot) + kOthers;
      const auto factors = strip.tallies[slot].merge(args, {at[-kOthers], *at});
      strip.for_each(sums, slot, [&](float& sum, int) {
        sum = sum * factors[0] + *(at += kOthers) * factors[1];
      });
    }
}

CKREG_KERNEL(kThreads, FMHA_BLOCKS_PER_UNIT) fmha_forward(CKREG_ARGUMENT Args args) {
  CKREG_LDS(lds, FMHA_LDS_BYTES);
  await_earlier_kernels();
  const Work work(args, args.first_work + block_idx());
  if (work.rows <= 0) return;
  Stream stream(args, work, lds);

  const int idx = uniform(thread_idx() / kWaveSize);
  Wave wave = {thread_idx() % kWaveSize, idx % kWavesM * kStrips * Atom::kM,
               kWavesN == 1 ? 0 : idx / kWavesM * kWaveKeys};
  if constexpr (kHoldsQ) wave.hold_q(lds);
  Softmax<Atom> strips[kStrips];
#pragma unroll
  for (int i = 0; i < kStrips; ++i) strips[i].place(args, work, wave.top + i * Atom::kM, wave.lane);

  Sums sums[kStrips] = {};
#pragma unroll 1
  for (int step = 0; step < work.steps; ++step) {
    Scores scores[kStrips] = {};
    wave.score(scores, lds, stream.keys(step));
#pragma unroll
    for (int i = 0; i < kStrips; ++i) {
      strips[i].weigh(afresh(args), work, work.first_key + step * kKeys + wave.first_key,
                      scores[i]);
      if (strips[i].has_risen()) strips[i].shrink(sums[i]);
    }
    wave.gather(sums, scores, stream.values(step));
  }

  if constexpr (kWavesN > 1) pool(afresh(args), strips[0], sums[0], lds);
  if (wave.first_key == 0)
#pragma unroll
    for (int i = 0; i < kStrips; ++i) finish(afresh(args), work, strips[i], sums[i]);
}

}  // namespace ckreg::fmha
