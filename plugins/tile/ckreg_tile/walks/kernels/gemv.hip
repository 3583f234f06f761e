#include "fold.hpp"

using namespace ckreg;

enum { kA, kX, kY, kAlpha, kBeta, kOut };

struct Gemv : Fold {
  using State = Value;

  CKREG_DEVICE static State start() { return {}; }
  CKREG_DEVICE static State merge(State a, State b) { return a + b; }

  CKREG_DEVICE static void add(State& sum, const Point& point) {
    const Value a = point.get<kA>();
    sum = sum + (CONJUGATES ? conjugate(a) : a) * point.get<kX>();
  }

  // A zero factor hides whatever it multiplies.
  CKREG_DEVICE static Row finish(State sum, const Sides& sides) {
    const Value alpha = sides.get<kAlpha>(), beta = sides.get<kBeta>();
    const Value old = pick(vanishes(beta) || !kHas<kY>, Value{}, beta * sides.get<kY>());
    sides.put<kOut>(pick(vanishes(alpha), old, alpha * sum + old));
    return 0;
  }
};

CKREG_FOLD(Gemv)
