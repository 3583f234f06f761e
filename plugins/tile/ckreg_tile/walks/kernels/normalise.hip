// layernorm, batchnorm_forward and batchnorm_infer. The first has a weight for each element of a
// row, and the others one for each result.
#include "fold.hpp"
#include "moments.hpp"

using namespace ckreg;

enum { kX, kOut, kWeight, kBias, kEps, kMean, kSpread };
enum { kRunningMean = kSpread + 1, kRunningVar, kMomentum, kCorrection };

template <int k>
constexpr bool kIsSide = Slot<k>::kRole == kSide;

struct Normalise : Fold {
  static constexpr bool kFolds = FOLDS, kSweeps = true;
  using State = Moments;
  struct Row {
    Real pivot, scale, shift;
  };

  CKREG_DEVICE static State start() { return {}; }
  CKREG_DEVICE static void add(State& state, const Point& point) {
    state.add(point.get<kX>(), point.is_first);
  }
  CKREG_DEVICE static void counted(State& state, Real count) { state.count = count; }
  CKREG_DEVICE static State merge(State a, State b) { return a.merged(b); }

  CKREG_DEVICE static Row finish(State state, const Sides& sides) {
    const Real pivot = kFolds ? state.pivot : sides.get<kMean>(), excess = state.excess();
    const Real variance = kFolds ? state.variance() : sides.get<kSpread>();
    const Real invstd = 1 / math::sqrt(variance + sides.get<kEps>());
    if constexpr (kFolds) {
      sides.put<kMean>(pivot + excess);
      sides.put<kSpread>(invstd);
    }
#if RUNNING
    if (sides.length > 0) {
      const Real degrees = maximum(sides.length - sides.get<kCorrection>(), Real(1));
      const Real momentum = sides.get<kMomentum>();
      approach<kRunningMean>(sides, momentum, pivot + excess);
      approach<kRunningVar>(sides, momentum, variance * (sides.length / degrees));
    }
#endif
    const Real scale = invstd * (kIsSide<kWeight> ? sides.get<kWeight>() : 1);
    return {pivot, scale, (kIsSide<kBias> ? sides.get<kBias>() : 0) - excess * scale};
  }

  CKREG_DEVICE static void apply(Row row, const Point& point) {
    Real y = (point.get<kX>() - row.pivot) * row.scale + row.shift;
    if constexpr (Slot<kWeight>::kRole == kLate) y *= point.get<kWeight>();
    if constexpr (Slot<kBias>::kRole == kLate) y += point.get<kBias>();
    point.put<kOut>(y);
  }

 private:
  template <int k>
  CKREG_DEVICE static void approach(const Sides& sides, Real momentum, Real target) {
    sides.put<k>((1 - momentum) * sides.get<k>() + momentum * target);
  }
};

CKREG_FOLD(Normalise)
