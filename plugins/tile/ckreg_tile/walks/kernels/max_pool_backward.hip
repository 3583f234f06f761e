// Each element gathers from the windows that span it, so no two threads add to the same place.
#include "window.hpp"

using namespace ckreg;

struct Gather {
  Run<Value, kWidth> sums = {};
  Offset place;

  static constexpr bool kHasNeutralTap = false;

  struct Tap {
    Loaded<ElementOf<kSource>, kWidth> dy;
    Loaded<ElementOf<kIndices>, kWidth> places;

    CKREG_DEVICE void load(const char* source, const char* indices) {
      dy.load(source);
      places.load(indices);
    }
  };

  CKREG_DEVICE static Taps taps(const WindowArgs::Axis& axis, int coordinate) {
    const int padded = coordinate + axis.before, span = (axis.size - 1) * axis.dilation + 1;
    const int first = padded < span ? 0 : int(axis.stride.divide(padded - span)) + 1;
    return {first, 1, least(int(axis.stride.divide(padded)) + 1, axis.pooled)};
  }

  CKREG_DEVICE void start(Offset own) { place = own; }

  CKREG_DEVICE void add(const Tap& tap, Offset, bool) {
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane)
      sums.at[lane] += tap.places.item(lane) == place ? tap.dy.value(lane) : 0;
  }

  CKREG_DEVICE Run<Value, kWidth> finish(const WindowArgs&, const Operands&, const Offsets&) const {
    return sums;
  }
};

CKREG_WINDOWS(Gather)
