// Sums about a pivot that is near the mean, so that a mean far from zero costs no accuracy.
// A thread's pivot is its first element. Each merge moves it to the mean so far.
#pragma once

#include "numbers.hpp"

namespace ckreg {

struct Moments {
  Real count, pivot, sum, squares;

  // Returns x less the pivot. The count is set after the last.
  CKREG_DEVICE Real add(Real x, bool is_first) {
    pivot = is_first ? x : pivot;
    const Real rest = x - pivot;
    sum += rest;
    squares += rest * rest;
    return rest;
  }

  CKREG_DEVICE Moments merged(Moments other) const {
    const Real total = count + other.count, from = count == 0 ? other.pivot : pivot;
    const Real excess = sum + other.sum + other.count * (other.pivot - from);
    const Real centre = from + math::detail::quotient(excess, math::detail::larger(total, Real(1)));
    const Moments a = about(centre), b = other.about(centre);
    return {total, centre, a.sum + b.sum, a.squares + b.squares};
  }

  // The mean is the pivot plus this.
  CKREG_DEVICE Real excess() const { return count == 0 ? 0 : sum / count; }

  CKREG_DEVICE Real variance() const {
    return count == 0 ? 0 : maximum(squares / count - excess() * excess(), Real(0));
  }

 private:
  CKREG_DEVICE Moments about(Real centre) const {
    const Real move = pivot - centre, moved = sum + count * move;
    return {count, centre, moved, squares + move * (sum + moved)};
  }
};

}  // namespace ckreg
