#include "window.hpp"

using namespace ckreg;

struct Pool {
  Run<Value, kWidth> values;
  Offset places[kWidth];
  int count = 0;

  // Padding that is 0 or minus infinity needs no branch around it.
  using Source = ElementOf<kSource>;
  static constexpr bool kHasNeutralTap = AVERAGES || (!kHas<kIndices> && Source::kBytes > 1);

  struct Tap : Loaded<Source, kWidth> {
    CKREG_DEVICE void clear() {
      constexpr unsigned kLowest = kSame<Source, F16>    ? 0xFC00FC00
                                   : kSame<Source, BF16> ? 0xFF80FF80
                                   : kSame<Source, F32>  ? 0xFF800000
                                                         : 0xFFF00000;
#pragma unroll
      for (int w = 0; w < int(sizeof words / 4); ++w)
        words.at[w] = AVERAGES || (kSame<Source, F64> && w % 2 == 0) ? 0 : kLowest;
    }

    CKREG_DEVICE void load(const char* source, const char*) { Loaded::load(source); }
  };

  CKREG_DEVICE static Taps taps(const WindowArgs::Axis& axis, int coordinate) {
    return {coordinate * int(axis.stride.length) - axis.before, axis.dilation, axis.length};
  }

  CKREG_DEVICE void start(Offset) {
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      values.at[lane] = AVERAGES ? 0 : -infinity();
      places[lane] = -1;
    }
  }

  // As in PyTorch, the index is that of the first maximum, or of the last NaN.
  CKREG_DEVICE void add(const Tap& tap, Offset place, bool inside) {
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      const Value x = tap.value(lane), old = values.at[lane];
      if ((x > old) | (x != x) | (count == 0)) places[lane] = place;
      values.at[lane] = AVERAGES ? old + x : maximum(old, x);
    }
    count += inside;
  }

  CKREG_DEVICE Run<Value, kWidth> finish(const WindowArgs& args, const Operands& operands,
                                         const Offsets& offsets) {
    const int size = args.axes[0].size * args.axes[1].size * args.axes[2].size;
    const Value share = 1 / Value(COUNTS_PADDING ? size : count);
    Run<ItemOf<kIndices>, kWidth> items;
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      if (AVERAGES) values.at[lane] *= share;
      items.at[lane] = places[lane];
    }
    if (kHas<kIndices>) store_global(operands.address<kIndices>(offsets.at[kIndices]), items);
    return values;
  }
};

CKREG_WINDOWS(Pool)
