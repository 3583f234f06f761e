// One pass finds the sums, with the statistics if they were not saved, and a second writes dx.
#include "fold.hpp"
#include "moments.hpp"

using namespace ckreg;

enum { kX, kDy, kDx, kMean, kCentre, kInvstd, kWeight, kEps, kDweight, kDbias };

struct Gradients : Fold {
  static constexpr bool kSweeps = true;
  struct State {
    Real sum, product;  // of dy, and of dy times x less the mean or the pivot
#if SAVED
    Real mean;  // only while a thread adds
#else
    Moments moments;
#endif
  };
  struct Row {
    Real pivot, of_dy, of_x, shift;
  };

  CKREG_DEVICE static State start() { return {}; }

  CKREG_DEVICE static void add(State& state, const Point& point) {
#if SAVED
    if (point.is_first) state.mean = point.get<kMean>();
    const Real rest = point.get<kX>() - state.mean;
#else
    const Real rest = state.moments.add(point.get<kX>(), point.is_first);
#endif
    state.sum += point.get<kDy>();
    state.product += point.get<kDy>() * rest;
  }

#if !SAVED
  CKREG_DEVICE static void counted(State& state, Real count) { state.moments.count = count; }
#endif

  CKREG_DEVICE static State merge(State a, State b) {
    State both = {a.sum + b.sum, a.product + b.product};
#if !SAVED
    both.moments = a.moments.merged(b.moments);
    const Real pivot = both.moments.pivot;
    both.product += a.sum * (a.moments.pivot - pivot) + b.sum * (b.moments.pivot - pivot);
#endif
    return both;
  }

  CKREG_DEVICE static Row finish(State state, const Sides& sides) {
#if SAVED
    const Real pivot = sides.get<kCentre>(), excess = 0, invstd = sides.get<kInvstd>();
#else
    const Real pivot = state.moments.pivot, excess = state.moments.excess();
    const Real invstd = 1 / math::sqrt(state.moments.variance() + sides.get<kEps>());
#endif
    const Real dweight = sides.length > 0 ? (state.product - excess * state.sum) * invstd : 0;
    sides.put<kDweight>(dweight);
    sides.put<kDbias>(state.sum);
    const Real of_dy = sides.get<kWeight>(1) * invstd;
    const Real of_x = -of_dy * invstd * (dweight / sides.length);
    return {pivot, of_dy, of_x, -of_dy * (state.sum / sides.length) - of_x * excess};
  }

  CKREG_DEVICE static void apply(Row row, const Point& point) {
    point.put<kDx>(row.of_dy * point.get<kDy>() +
                   (row.of_x * (point.get<kX>() - row.pivot) + row.shift));
  }
};

CKREG_FOLD(Gradients)
