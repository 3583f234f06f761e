// KINDS names the reductions. THEN is an expression in INPUT(0), the result, and the d arrays.
#include "fold.hpp"
#include "functions.hpp"

using namespace ckreg;

enum Kind { kAdd, kMul, kAvg, kNorm1, kNorm2, kMin, kMax, kAmax };
enum { kX, kAlpha, kBeta, kC, kD, kOut = kD + D_COUNT, kPlace = kSlots - 1 };

struct Plain {
  Value value;
};
struct Placed {
  Value value;
  Index place;  // all ones until an element is taken
};
using Partial = Choose<INDICES, Placed, Plain>;

// A minimum is kept negated, so that all extremes are maxima.
template <Kind kKind>
struct Reduction {
  static constexpr bool kExtreme = kKind >= kMin;

  CKREG_DEVICE static Value identity() {
    return kKind == kMul ? 1 : kKind == kMin || kKind == kMax ? -infinity() : 0;
  }

  CKREG_DEVICE static Value term(Value x) {
    if (kKind == kNorm1 || kKind == kAmax) return magnitude(x);
    return kKind == kNorm2 ? x * x : kKind == kMin ? -x : x;
  }

  CKREG_DEVICE static Plain merge(Plain a, Plain b) {
    if (!kExtreme) return {kKind == kMul ? a.value * b.value : a.value + b.value};
    return {PROPAGATES ? maximum(a.value, b.value) : math::detail::larger(a.value, b.value)};
  }

  // Of equal values, and of NaNs, the first wins.
  CKREG_DEVICE static Placed merge(Placed a, Placed b) {
    const bool b_is_nan = PROPAGATES && b.value != b.value, a_is_nan = a.value != a.value;
    const bool ties = (b.value == a.value) | (b_is_nan & a_is_nan);
    const bool wins = ties ? b.place < a.place : (b.value > a.value) | b_is_nan;
    return {wins ? b.value : a.value, wins ? b.place : a.place};
  }

  CKREG_DEVICE static Value result(Value x, Real length) {
    return kKind == kAvg ? x / length : kKind == kNorm2 ? math::sqrt(x) : kKind == kMin ? -x : x;
  }
};

template <Kind... kKinds>
struct Reduce : Fold {
  static constexpr int kCount = sizeof...(kKinds);
  struct State {
    Partial of[kCount];
  };

  CKREG_DEVICE static State start() {
    return {{partial(Reduction<kKinds>::identity(), ~Index(0))...}};
  }

  CKREG_DEVICE static void add(State& state, const Point& point) {
    const Value x = point.get<kX>();
    state = merge(state, {{partial(Reduction<kKinds>::term(x), point.counter<kPlace>())...}});
  }

  CKREG_DEVICE static State merge(State a, State b) {
    int idx = 0;
    ((a.of[idx] = Reduction<kKinds>::merge(a.of[idx], b.of[idx]), ++idx), ...);
    return a;
  }

  CKREG_DEVICE static Row finish(State state, const Sides& sides) {
    write<0, kKinds...>(state, sides);
    return 0;
  }

 private:
  template <class T = Partial>
  CKREG_DEVICE static T partial(Value value, Index place) {
    if constexpr (kSame<T, Placed>)
      return {value, place};
    else
      return {value};
  }

#define INPUT(k) ((k) ? sides.get<kD + (k) - 1>() : scaled)

  template <int kIdx, Kind kKind, Kind... kRest>
  CKREG_DEVICE static void write(const State& state, const Sides& sides) {
    Value scaled =
        sides.get<kAlpha>() * Reduction<kKind>::result(state.of[kIdx].value, sides.length);
    if constexpr (kHas<kC>) scaled += sides.get<kBeta>() * sides.get<kC>();
    sides.put<kOut + kIdx>(THEN);
#if INDICES
    sides.put_item<kOut + kCount + kIdx>(Offset(state.of[kIdx].place));
#endif
    if constexpr (sizeof...(kRest) > 0) write<kIdx + 1, kRest...>(state, sides);
  }
};

using Op = Reduce<KINDS>;
CKREG_FOLD(Op)
