// What happens to one row of a strip's scores around the softmax. `key` is that of column 0.
#pragma once

#include <ckreg/math.hpp>
#include <ckreg/value.hpp>

#include <ckreg/attention/strip.hpp>
#include <ckreg/philox.hpp>

namespace ckreg::fmha {

CKREG_DEVICE float minus_infinity() { return bits_to_f32(0xFF800000); }

template <class Bias, class Atom, class Sums, int kAtoms>
CKREG_DEVICE void add_bias(const Args& args, const Work& work, const Strip<Atom>& strip, int slot,
                           int key, Sums (&scores)[kAtoms]) {
  using Item = Bias::Item;
  const Row row = strip.rows[slot];
  const long long stride = args.bias.item_stride;
  const char* line =
      args.bias.line(work.sequence, row.head, work.q_start + row.query) + work.k_start * stride;
  const int first = key + strip.first_col();
  const auto value_of = [](Item item) {
    if constexpr (kSame<Bias, U8>)
      return item ? 0 : minus_infinity();
    else
      return to_value<float>(Bias{}, item);
  };
  Run<Item, Atom::kRun> run;
  if (stride == Bias::kBytes && key + kAtoms * Atom::kN <= work.k_length &&
      (unsigned long long)line % sizeof run == 0)
    strip.for_each(scores, slot, [&](float& score, int col) {
      if (col % Atom::kRun == 0)
        run = load_global<decltype(run)>(line + (1LL * first + col) * Bias::kBytes);
      score += value_of(run.at[col % Atom::kRun]);
    });
  else
    strip.for_each(scores, slot, [&](float& score, int col) {
      score += value_of(load_global<Item>(line + least(first + col, work.k_length - 1) * stride));
    });
}

template <class Atom, class Scores>
CKREG_DEVICE void add_terms(const Args& args, const Work& work, const Strip<Atom>& strip, int slot,
                            int key, Scores& scores) {
  const Row row = strip.rows[slot];
  strip.for_each(scores, slot, [&](float& score, int) { score *= args.scale; });
  if constexpr (!kSame<Bias, Absent>) add_bias<Bias>(args, work, strip, slot, key, scores);
  if (args.slopes.data) {
    const float slope = load_global<float>(args.slopes.line(work.sequence, row.head, 0));
    const float distance = key + strip.first_col() - (row.query + work.diagonal);
    strip.for_each(scores, slot, [&](float& score, int col) {
      score -= slope * math::detail::magnitude(distance + col);
    });
  }
}

template <class Atom, class Scores>
CKREG_DEVICE void hide(const Args& args, const Work& work, const Strip<Atom>& strip, int slot,
                       int key, Scores& scores) {
  const int centre = strip.rows[slot].query + work.diagonal;
  const int first = greatest(centre - args.left, 0);
  const int count = greatest(clamp(centre + args.right + 1, 0, work.k_length) - first, 0);
  const int from_first = key + strip.first_col() - first;
  strip.for_each(scores, slot, [&](float& score, int col) {
    score = unsigned(from_first + col) < unsigned(count) ? score : minus_infinity();
  });
}

// A counter serves eight keys. The lanes of a row take turns at them, and pool the bits.
template <class Atom, class Sums, int kAtoms>
CKREG_DEVICE void drop(const Args& args, const Work& work, const Strip<Atom>& strip, int slot,
                       int key, Sums (&weights)[kAtoms]) {
  constexpr int kCounters = kAtoms * Atom::kN / 8, kWords = ceil_div(kCounters, 4);
  const Row row = strip.rows[slot];
  const long long number = args.row_number(work.sequence, row.head, work.q_start + row.query);
  const unsigned long long first = number * ceil_div(args.k_length, 8) + key / 8u;
  const unsigned long long seed = args.seed.get(), offset = args.offset.get();
  unsigned kept[kWords] = {};
  constexpr int kUnroll = kTerms || kIsAmd ? 1 : kCounters;  // for registers and compile time
#pragma unroll kUnroll
  for (int turn = 0; turn < kCounters; turn += strip.kSharers) {
    const unsigned idx = turn + strip.sharer();
    const Words<4> draws = philox(first + idx, offset, seed);
    unsigned bits = 0;
#pragma unroll
    for (int e = 0; e < 8; ++e)
      bits |= ((draws[e / 2] >> e % 2 * 16 & 0xFFFF) >= args.threshold) << e;
#pragma unroll
    for (int w = 0; w < kWords; ++w) kept[w] |= idx / 4 == w ? bits << idx % 4 * 8 : 0;
  }
#pragma unroll
  for (unsigned& word : kept)
    word = strip.across(word, [](unsigned a, unsigned b) { return a | b; }) >> strip.first_col();
  strip.for_each(weights, slot, [&](float& weight, int col) {
    weight = kept[col / 32] >> col % 32 & 1 ? weight : 0;
  });
}

}  // namespace ckreg::fmha
