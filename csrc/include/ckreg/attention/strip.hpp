// A strip is the rows of one atom. Its sums are an array of atoms, side by side.
#pragma once

#include <ckreg/attention/work.hpp>

namespace ckreg::fmha {

template <class Atom>
struct Strip {
  // A lane has sums in this many rows, and shares each row with lanes kApart from one another.
  static constexpr int kSlots = kIsAmd ? 1 : 2, kApart = kIsAmd ? Atom::kM : 1;
  static constexpr int kSharers = kWaveSize * kSlots / Atom::kM;

  unsigned lane;
  int top;  // in the tile
  Row rows[kSlots];

  CKREG_DEVICE void place(const Args& args, const Work& work, int first, unsigned own_lane) {
    lane = own_lane;
    top = first;
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) rows[slot] = work.row(args, index(slot));
  }

  CKREG_DEVICE int index(int slot) const { return top + Atom::row_of(lane, 2 * slot); }
  CKREG_DEVICE int first_col() const { return Atom::col_of(lane, 0); }
  CKREG_DEVICE int sharer() const { return lane / kApart % kSharers; }

  // Calls use(sum, column) for this lane's sums in one row. Columns count from first_col().
  template <class Sums, int kAtoms, class Use>
  CKREG_DEVICE static void for_each(Sums (&sums)[kAtoms], int slot, Use use) {
#pragma unroll
    for (int atom = 0; atom < kAtoms; ++atom)
#pragma unroll
      for (int r = 0; r < Atom::kSums; ++r)
        if (r / 2 % kSlots == slot) {
          float sum = sums[atom][r];
          use(sum, atom * Atom::kN + Atom::col_of(0, r));
          sums[atom][r] = sum;
        }
  }

  // Combines a value over the lanes of its row.
  template <class T, class Combine>
  CKREG_DEVICE T across(T value, Combine combine) const {
#pragma unroll
    for (int distance = kApart; distance < kApart * kSharers; distance *= 2)
      value = combine(value, bits_as<T>(shuffle(bits_as<int>(value), lane ^ distance)));
    return value;
  }
};

// The weights of 8 consecutive sums, from sum 8 * idx of the lane on, as they are multiplied.
template <class Atom, class Sums, int kAtoms>
CKREG_DEVICE Chunk rounded(const Sums (&sums)[kAtoms], int idx) {
  Chunk words;
#pragma unroll
  for (int w = 0; w < 4; ++w) {
    const int atom = (8 * idx + 2 * w) / Atom::kSums, r = (8 * idx + 2 * w) % Atom::kSums;
    words[w] = Element::pack(sums[atom][r], sums[atom][r + 1]);
  }
  return words;
}

}  // namespace ckreg::fmha
