// The softmax, a step of keys at a time. Weights are relative to the largest score so far, and what
// has been summed shrinks whenever that rises.
#pragma once

#include <ckreg/attention/scores.hpp>

namespace ckreg::fmha {

// Lifts small weights clear of f16's subnormals, which are coarse, and which gfx90a reads as zero.
constexpr int kLift = kSame<Element, F16> ? 14 : 0;

// What a score is yet to be multiplied by.
CKREG_DEVICE float unit_of(const Args& args) { return kTerms ? 1 : args.scale; }
CKREG_DEVICE float to_log2(const Args& args) { return unit_of(args) * float(math::detail::kLog2E); }

struct Tally {
  float largest = minus_infinity(), total = 0;

  // What weights are relative to. A row that has seen nothing must not take -inf from -inf.
  CKREG_DEVICE float base() const { return largest == minus_infinity() ? 0 : largest; }

  CKREG_DEVICE float weight(const Args& args, float score) const {
    return math::detail::two_to((score - base()) * to_log2(args));
  }

  // Gives the factor for what has been summed.
  CKREG_DEVICE float raise(const Args& args, float score) {
    const float before = largest;
    largest = math::detail::larger(largest, score);
    const float factor = weight(args, before);
    total *= factor;
    return factor;
  }

  // Gives the factors for this one's sums and for the other's.
  CKREG_DEVICE Vec<float, 2> merge(const Args& args, Tally other) {
    const float own = raise(args, other.largest), theirs = weight(args, other.largest);
    total += other.total * theirs;
    return {own, theirs};
  }

  // From sums to the output. With no key in sight that is zero.
  CKREG_DEVICE float normaliser(const Args& args) const {
    return total == 0 ? 0 : math::detail::quotient(args.kept_scale, total);
  }

  CKREG_DEVICE float log_sum(const Args& args) const {
    return base() * unit_of(args) + math::log(total * (1.f / (1 << kLift)));
  }
};

template <class Atom>
struct Softmax : Strip<Atom> {
  using Strip<Atom>::kSlots;

  Tally tallies[kSlots];  // with this lane's share of each total
  float factors[kSlots];

  // Turns the scores of the keys from `key` on into weights.
  template <class Sums, int kAtoms>
  CKREG_DEVICE void weigh(const Args& args, const Work& work, int key, Sums (&scores)[kAtoms]) {
    const auto each_slot = [](auto use) {
      use(0);
      if constexpr (kSlots == 2) use(1);
    };
    if constexpr (kTerms)
      each_slot([&](int slot) { add_terms(args, work, *this, slot, key, scores); });
    if (key < work.first_open || key + kAtoms * Atom::kN > work.end_open)
      each_slot([&](int slot) { hide(args, work, *this, slot, key, scores); });

    float offsets[kSlots];
    bool is_huge = false;
    each_slot([&](int slot) {
      const auto larger = [](float a, float b) { return math::detail::larger(a, b); };
      float most[2] = {minus_infinity(), minus_infinity()};  // two chains, to halve the latency
      int count = 0;
      this->for_each(scores, slot, [&](float& score, int) {
        most[count % 2] = count < 2 ? score : larger(most[count % 2], score);
        ++count;
      });
      factors[slot] = tallies[slot].raise(args, this->across(larger(most[0], most[1]), larger));
      offsets[slot] = kLift - tallies[slot].base() * to_log2(args);
      is_huge |= math::detail::magnitude(offsets[slot]) > kMostOffset;
    });
    if (first_lane(is_huge) >= 0)
      each_slot([&](int slot) {
        this->for_each(scores, slot, [&](float& score, int) { score -= tallies[slot].base(); });
        offsets[slot] = kLift;
      });
    each_slot([&](int slot) {
      this->for_each(scores, slot, [&](float& score, int) {
        score =
            math::detail::two_to(math::detail::multiply_add(score, to_log2(args), offsets[slot]));
        tallies[slot].total += score;
      });
    });
    if constexpr (kDropout)
      each_slot([&](int slot) { drop(args, work, *this, slot, key, scores); });
  }

  CKREG_DEVICE bool has_risen() const {
    return first_lane(factors[0] != 1 || factors[kSlots - 1] != 1) >= 0;
  }

  // Brings the sums of earlier steps into line with the last step's weights.
  template <class Sums>
  CKREG_DEVICE void shrink(Sums& sums) const {
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot)
      this->for_each(sums, slot, [&](float& sum, int) { sum *= factors[slot]; });
  }

 private:
  // Up to here an offset is exact enough to let one instruction both subtract and scale.
  static constexpr float kMostOffset = 1024;
};

}  // namespace ckreg::fmha
