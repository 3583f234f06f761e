// The window walk: a thread makes one pack of the output from the packs in a box of its source.
#pragma once

#include "pack.hpp"

namespace ckreg {

enum { kSource, kOut, kIndices, kDepth, kHeight, kBreadth };

struct WindowArgs {
  Header header;
  Walk walk;
  Slabs slabs;  // of planes, which share the work of finding the taps
  struct Axis {
    Divisor stride;
    int size, dilation, before, length;  // of the window, and of what is pooled
    int taps, pooled;                    // in a thread's box; the length after pooling
    long long steps[2];                  // of the source and, going backward, of the indices
  } axes[3];
  long long jumps[BATCH_ROWS * BATCH_COLS][2];  // bytes from the first tap of a batch, likewise
  Call call;
};

// The taps of a thread along one axis are first + idx * step, for those from 0 up to `end`.
struct Taps {
  int first, step, end;

  CKREG_DEVICE int at(int idx) const { return first + idx * step; }
  CKREG_DEVICE bool has(int idx) const { return unsigned(at(idx)) < unsigned(end); }
};

// NVIDIA's compiler would otherwise work the address out again for each tap.
CKREG_DEVICE const char* held(const char* address) {
#if !defined(__HIP__)
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
#endif
  return address;
}

// An operation has:
//   static Taps taps(const Axis&, int coordinate)
//   void start(Offset place), with the place of the thread's own coordinates
//   a Tap, with load(address in the source, address in the indices)
//   kHasNeutralTap, if a Tap also has clear(), after which adding it changes nothing
//   void add(const Tap&, Offset place, bool inside)
//   finish(args, operands, offsets), which gives the output
// BATCH_ROWS by BATCH_COLS taps are loaded before any is used. They come in row-major order.
template <class Op>
CKREG_DEVICE void walk_windows(const WindowArgs& args) {
  constexpr int kBatch = BATCH_ROWS * BATCH_COLS;
  const Operands operands = Operands::of(args.header, args.call);
  const Index index = operands.block * kThreads + thread_idx();
  if (index >= Index(args.walk.count)) return;
  Offsets first[1] = {}, offsets[kUnroll];
  args.walk.locate(index, 0, first);
  const Offset* at = first[0].at;
  const auto &planes = args.axes[0], &rows = args.axes[1], &cols = args.axes[2];
  const Taps deep = Op::taps(planes, at[kDepth]), down = Op::taps(rows, at[kHeight]);
  const Taps along = Op::taps(cols, at[kBreadth]);
  const auto place_of = [&](Offset d, Offset h, Offset w) {
    return Offset((Index(d) * rows.length + h) * cols.length + w);
  };
  const auto within = [&](int k, int d, int h, int w) {
    return Index(deep.at(d)) * Index(planes.steps[k]) + Index(down.at(h)) * Index(rows.steps[k]) +
           Index(along.at(w)) * Index(cols.steps[k]);
  };
  Op ops[kUnroll];
#pragma unroll
  for (int u = 0; u < kUnroll; ++u) {
    // Past the last slab, a thread makes its first pack again.
    offsets[u] = args.slabs.in(args.slabs.has(args.slabs.in(u, first[0])) ? u : 0, first[0]);
    ops[u].start(place_of(at[kDepth], at[kHeight], at[kBreadth]));
  }
  await_earlier_kernels();

  // With WHOLE_PLANES a batch is all the taps of a plane, so the same ones are padding in each.
  const int row_taps = WHOLE_PLANES ? BATCH_ROWS : rows.taps;
  const int col_taps = WHOLE_PLANES ? BATCH_COLS : cols.taps;
  constexpr bool kFills = WHOLE_PLANES && Op::kHasNeutralTap;
  using Tap = typename Op::Tap;
  Tap kept[kBatch][kUnroll];
  if constexpr (kFills) {
#pragma unroll
    for (int idx = 0; idx < kBatch * kUnroll; ++idx) kept[idx / kUnroll][idx % kUnroll].clear();
  }
#pragma unroll 1
  for (int d = 0; d < planes.taps; ++d) {
    if (!deep.has(d)) continue;
#pragma unroll 1
    for (int h0 = 0; h0 < row_taps; h0 += BATCH_ROWS)
#pragma unroll 1
      for (int w0 = 0; w0 < col_taps; w0 += BATCH_COLS) {
        Tap fresh[kBatch][kUnroll];
        auto& taps = kFills ? kept : fresh;
        const char *sources[kUnroll], *indices[kUnroll];
#pragma unroll
        for (int u = 0; u < kUnroll; ++u) {
          sources[u] =
              held(operands.address<kSource>(offsets[u].at[kSource] + within(0, d, h0, w0)));
          indices[u] =
              held(operands.address<kIndices>(offsets[u].at[kIndices] + within(1, d, h0, w0)));
        }
        bool inside[kBatch];
#pragma unroll
        for (int idx = 0; idx < kBatch; ++idx) {
          const int h = h0 + idx / BATCH_COLS, w = w0 + idx % BATCH_COLS;
          inside[idx] = down.has(h) && along.has(w) && w < col_taps;
          if (!inside[idx]) continue;
#pragma unroll
          for (int u = 0; u < kUnroll; ++u)
            taps[idx][u].load(sources[u] + args.jumps[idx][0], indices[u] + args.jumps[idx][1]);
        }
#pragma unroll
        for (int idx = 0; idx < kBatch; ++idx) {
          if (!kFills && !inside[idx]) continue;
          const int h = down.at(h0 + idx / BATCH_COLS), w = along.at(w0 + idx % BATCH_COLS);
#pragma unroll
          for (int u = 0; u < kUnroll; ++u)
            ops[u].add(taps[idx][u], place_of(deep.at(d), h, w), inside[idx]);
        }
      }
  }
#pragma unroll
  for (int u = 0; u < kUnroll; ++u)
    store_values<ElementOf<kOut>>(operands.address<kOut>(offsets[u].at[kOut]),
                                  ops[u].finish(args, operands, offsets[u]));
}

}  // namespace ckreg

#define CKREG_WINDOWS(Op)                                                        \
  CKREG_KERNEL(THREADS, BLOCKS) windows(CKREG_ARGUMENT ckreg::WindowArgs args) { \
    ckreg::walk_windows<Op>(args);                                               \
  }
