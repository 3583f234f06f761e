// Stores a strip's sums: as the output, or as one split's part of it.
#pragma once

#include <ckreg/value.hpp>

#include <ckreg/attention/softmax.hpp>

namespace ckreg::fmha {

CKREG_DEVICE char* partial_of(const Args& args, long long row_number, int split) {
  return args.partials +
         (row_number * args.splits.value + split) * (kPartialFloats * sizeof(float));
}

// Calls store(column, run) for this lane's sums in one row.
template <class Atom, class Sums, int kAtoms, class Store>
CKREG_DEVICE void for_each_run(const Strip<Atom>& strip, int slot, Sums (&sums)[kAtoms],
                               float factor, Store store) {
  Run<float, Atom::kRun> run;
  int count = 0;
  strip.for_each(sums, slot, [&](float& sum, int col) {
    run.at[count++ % Atom::kRun] = sum * factor;
    if (count % Atom::kRun == 0) store(strip.first_col() + col + 1 - Atom::kRun, run);
  });
}

// NVIDIA's runs are 4 bytes. Neighbours trade one each, so that a store fills whole sectors.
template <class Atom, class Sums, int kAtoms>
CKREG_DEVICE void store_traded(const Strip<Atom>& strip, int slot, Sums (&sums)[kAtoms],
                               float factor, char* line, int length) {
  const bool odd = strip.lane % 2;
  const int first = strip.first_col() + 6 * odd;
#pragma unroll
  for (int atom = 0; atom < kAtoms; ++atom) {
    const auto word = [&](int r) {
      return Element::pack(sums[atom][r] * factor, sums[atom][r + 1] * factor);
    };
    const unsigned low = word(2 * slot), high = word(2 * slot + 4);
    const unsigned other = shuffle(odd ? low : high, strip.lane ^ 1);
    if (const int col = first + atom * Atom::kN; col < length)
      store_global(line + col * Element::kBytes, Words<2>{odd ? other : low, odd ? high : other});
  }
}

template <class Atom, class Sums>
CKREG_DEVICE void finish(const Args& args, const Work& work, const Softmax<Atom>& strip,
                         Sums& sums) {
#pragma unroll
  for (int slot = 0; slot < strip.kSlots; ++slot) {
    Tally tally = strip.tallies[slot];
    tally.total = strip.across(tally.total, [](float a, float b) { return a + b; });
    const int head = strip.rows[slot].head, query = work.q_start + strip.rows[slot].query;
    const bool exists = strip.index(slot) < work.rows, leads = exists && strip.sharer() == 0;
    if (args.partials) {
      char* line = partial_of(args, args.row_number(work.sequence, head, query), work.split);
      if (leads) store_global(line + kHead * sizeof(float), tally);
      if (exists)
        for_each_run(strip, slot, sums, 1,
                     [&](int col, auto run) { store_global(line + col * sizeof(float), run); });
      continue;
    }
    if (leads && args.lse.data)
      store_global(args.lse.line(work.sequence, head, query), tally.log_sum(args));
    char* line = args.out.line(work.sequence, head, query);
    const int length = exists ? args.value_head : 0;
    if constexpr (kIsAmd)
      for_each_run(strip, slot, sums, tally.normaliser(args), [&](int col, auto run) {
        if (col < length) store_run(Element{}, line + col * Element::kBytes, run);
      });
    else
      store_traded(strip, slot, sums, tally.normaliser(args), line, length);
  }
}

}  // namespace ckreg::fmha
