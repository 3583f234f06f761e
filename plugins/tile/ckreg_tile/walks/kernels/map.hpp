// The strided map: each point of a walk is computed on its own.
#pragma once

#include "pack.hpp"

namespace ckreg {

struct MapArgs {
  Header header;
  Walk walk;
  // A walk that transposes counts the first two axes in the program's columns: the first in packs,
  // as its last strip may overhang, and the second in elements, as its last pack may.
  long long edges[2];
  Call call;
};

// An operation derives from this, and adds `static void apply(const Point&, Shared)`.
struct Map {
  // What is worked out once for all the points of a pack.
  struct Shared {};
  CKREG_DEVICE static Shared share(const Operands&, const Offsets&) { return {}; }

  // Whether a pack can be left as it is.
  CKREG_DEVICE static bool skips(const Offsets&) { return false; }
};

template <class Op>
CKREG_DEVICE void map(const MapArgs& args) {
  const Operands operands = Operands::of(args.header, args.call);
  const Index first = operands.block * (kThreads * kUnroll) + thread_idx();
  Offsets offsets[kUnroll] = {};
  args.walk.locate(first, kThreads, offsets);
  await_earlier_kernels();

  // Every load is issued before any is used.
  Inputs<0> inputs[kUnroll];
  bool wanted[kUnroll];
  const auto rows = [&](int u) {
    const Offset left = Offset(args.edges[1]) - offsets[u].at[kSlots + 1];
    return RAGGED && left < kRows ? int(left) : kRows;
  };
#pragma unroll
  for (int u = 0; u < kUnroll; ++u) {
    wanted[u] = first + u * kThreads < Index(args.walk.count) && !Op::skips(offsets[u]) &&
                (!TRANSPOSES || offsets[u].at[kSlots] < Offset(args.edges[0]));
    if (wanted[u]) inputs[u].load(operands, offsets[u], rows(u));
  }
#pragma unroll
  for (int u = 0; u < kUnroll; ++u) {
    if (!wanted[u]) continue;
    const auto shared = Op::share(operands, offsets[u]);
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      Results results;
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane)
        Op::apply(Point{operands, offsets[u], inputs[u], results, row, lane}, shared);
      if (row < rows(u)) results.store(operands, offsets[u], row);
    }
  }
}

}  // namespace ckreg

#define CKREG_MAP(Op)                                                         \
  CKREG_KERNEL(THREADS, BLOCKS) map_all(CKREG_ARGUMENT ckreg::MapArgs args) { \
    ckreg::map<Op>(args);                                                     \
  }
