// How the tile kernel lays its operands out for an atom, in LDS and in registers.
#pragma once

#include <ckreg/atom/fma.hpp>

#include <ckreg/attention/strip.hpp>

#if !defined(__HIP__)
#include <ckreg/atom/mma.hpp>
#elif defined(__GFX9__)
#include <ckreg/atom/mfma.hpp>
#elif defined(__GFX11__) || defined(__GFX12__)
#include <ckreg/atom/wmma.hpp>
#endif

namespace ckreg::fmha {

using Atom = FMHA_ATOM<Element, Element>;
constexpr int kWavesM = FMHA_WAVES_M, kWavesN = FMHA_WAVES_N;
constexpr int kThreads = kWavesM * kWavesN * kWaveSize;
// Of a wave: its strips, and its keys in each step.
constexpr int kStrips = kRows / kWavesM / Atom::kM, kWaveKeys = kKeys / kWavesN;
static_assert(kStrips * kWavesM * Atom::kM == kRows && kWaveKeys % Atom::kK == 0);
constexpr bool kHoldsQ = FMHA_HOLDS_Q;  // in registers, so that its LDS can be used again

using QTile = LdsTile<Element, kRows, kHead, true>;
using KTile = LdsTile<Element, kKeys, kHead, true>;
// The same bytes as KTile, for a loader whose steps run along the keys.
using KeyLines = LdsTile<Element, kHead, kKeys, false>;

// An MFMA leaves a lane runs of four keys and wants eight. V's keys are put in the order that the
// lanes have them, so that weights need not move.
struct KeysAsSummed : LdsTile<Element, kHead, kKeys, true> {
  CKREG_DEVICE static int offset(unsigned line, unsigned key) {
    constexpr unsigned kHalf = Atom::kK / 2;
    const unsigned within = key % kHalf / 4 * 8 + key / kHalf % 2 * 4 + key % 4;
    return LdsTile::offset(line, key / Atom::kK * Atom::kK + within);
  }
};
using VTile =
    Choose<kIsAmd, Choose<kWaveSize == 64, KeysAsSummed, KeysAsSummed::LdsTile>, KeyLines>;

constexpr int kStageBytes = KTile::kBytes + VTile::kBytes;
constexpr int kQAt = (kStages - kHoldsQ) * kStageBytes;
static_assert(greatest(kQAt + QTile::kBytes, kStages* kStageBytes) <= FMHA_LDS_BYTES);

using Scores = Atom::Sums[kWaveKeys / Atom::kN];
using Sums = Atom::Sums[kHead / Atom::kN];

// The weights of one atom's depth of keys, as the A of the second product.
template <class Atom>
CKREG_DEVICE typename Atom::FragmentA fragment_of(const Scores& weights, int slice, unsigned lane) {
  if constexpr (Atom::kRun > 1) {
    return rounded<Atom>(weights, slice);
  } else {  // The lanes of a row have its keys in turns, and each needs them all.
    constexpr int kSharers = Strip<Atom>::kSharers;
    typename Atom::FragmentA fragment;
#pragma unroll
    for (int r = 0; r < Atom::kSums; r += 2) {
      const unsigned own = Element::pack(weights[slice][r], weights[slice][r + 1]);
#pragma unroll
      for (int from = 0; from < kSharers; from += 2) {
        const unsigned even = shuffle(own, lane % Atom::kM + from * Atom::kM);
        const unsigned odd = shuffle(own, lane % Atom::kM + (from + 1) * Atom::kM);
        fragment[(r * kSharers + from) / 2] = (even & 0xFFFF) | odd << 16;
        fragment[((r + 1) * kSharers + from) / 2] = even >> 16 | (odd & 0xFFFF0000);
      }
    }
    return fragment;
  }
}

}  // namespace ckreg::fmha
