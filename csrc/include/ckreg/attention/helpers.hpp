// The small kernels that some calls need before or after the main one.
#pragma once

#include <ckreg/attention/output.hpp>

namespace ckreg::fmha {

constexpr int kHelperThreads = 256;

struct CopyArgs {
  Array from, to;
  long long lines;  // of all the heads of all the batch
  int heads, length, from_width, to_width, blocks;
};

// Zeros follow the items of `from`. A wave takes a line.
CKREG_KERNEL(kHelperThreads, 1) fmha_copy(CKREG_ARGUMENT CopyArgs args) {
  constexpr int kWaves = kHelperThreads / kWaveSize;
  await_earlier_kernels();
#pragma unroll 1
  for (unsigned idx = block_idx() * kWaves + thread_idx() / kWaveSize; idx < args.lines;
       idx += args.blocks * kWaves) {
    const unsigned line = idx % args.length, head = idx / args.length;
    const char* from = args.from.line(head / args.heads, head % args.heads, line);
    char* to = args.to.line(head / args.heads, head % args.heads, line);
#pragma unroll 1
    for (int at = thread_idx() % kWaveSize; at < args.to_width; at += kWaveSize) {
      Element::Item item = 0;
      if (at < args.from_width)
        item = load_global<Element::Item>(from + at * args.from.item_stride);
      store_global(to + at * args.to.item_stride, item);
    }
  }
}

// Fills `places`, in one wave. The rows before the first offset and those after the last count as
// two more sequences, with no keys. Each has the tiles that its rows reach into, and one to spare.
CKREG_KERNEL(kWaveSize, 1) fmha_place(CKREG_ARGUMENT Args args) {
  const int lane = thread_idx(), count = args.sequences;
  await_earlier_kernels();
  int q_reached = 0, k_reached = 0;
#pragma unroll 1
  for (int idx = lane; idx - lane < count + 2; idx += kWaveSize) {
    const auto span = [&](Integers offsets, int total, int& reached) {
      const int given = idx <= count ? clamp(offsets[idx], reached, total) : total;
      const int end = wave_scan(given, lane, [](int a, int b) { return greatest(a, b); });
      const int before = shuffle(end, lane - 1), start = lane ? before : reached;
      reached = broadcast(end, kWaveSize - 1);
      return Vec<int, 2>{start, end - start};
    };
    const auto q = span(args.q_offsets, args.q_length, q_reached);
    const auto k = span(args.k_offsets, args.k_length, k_reached);
    const bool is_real = idx >= 1 && idx <= count;
    Place place = {is_real ? idx - 1 : 0, 0, q[0], q[1], k[0], is_real ? k[1] : 0};
    if (is_real && args.k_used.data) place.k_length = clamp(args.k_used[idx - 1], 0, k[1]);
    const int end = least((q[0] + q[1]) * args.group.value / kRows + idx + 1, args.tiles.value);
#pragma unroll 1
    for (int tile = q[0] * args.group.value / kRows + idx; tile < end;
         ++tile, place.first_row += kRows)
      store_global(args.places + tile * sizeof(Place), place);
  }
}

// Joins the splits of a row in a fixed order. A thread takes four columns of every kDown-th split.
CKREG_KERNEL(kHelperThreads, 1) fmha_join(CKREG_ARGUMENT Args args) {
  constexpr int kAcross = kHead / 4, kDown = kHelperThreads / kAcross;
  using Floats = Run<float, 4>;
  struct Part {
    Floats sums;
    Tally tally;

    CKREG_DEVICE void add(const Args& args, const Part& other) {
      const auto factors = tally.merge(args, other.tally);
#pragma unroll
      for (int e = 0; e < 4; ++e)
        sums.at[e] = sums.at[e] * factors[0] + other.sums.at[e] * factors[1];
    }
  };
  CKREG_LDS(lds, kHelperThreads * sizeof(Part));
  const unsigned number = args.first_work + block_idx(), thread = thread_idx();
  const int col = thread % kAcross * 4;
  await_earlier_kernels();

  Part part = {};
#pragma unroll 4
  for (int split = thread / kAcross; split < args.splits.value; split += kDown) {
    const char* line = partial_of(args, number, split);
    part.add(args, {load_global<Floats>(line + col * sizeof(float)),
                    load_global<Tally>(line + kHead * sizeof(float))});
  }
  store_lds(lds + thread * sizeof(Part), part);
  block_barrier();
  if (thread >= kAcross || col >= args.value_head) return;
#pragma unroll 4
  for (int idx = 1; idx < kDown; ++idx)
    part.add(args, load_lds<Part>(lds + (thread + idx * kAcross) * sizeof(Part)));

  const unsigned heads = args.kv_heads.value * args.group.value, query = number % args.q_length;
  const unsigned head = number / args.q_length % heads, entry = number / args.q_length / heads;
#pragma unroll
  for (float& sum : part.sums.at) sum *= part.tally.normaliser(args);
  store_run(Element{}, args.out.line(entry, head, query) + col * Element::kBytes, part.sums);
  if (thread == 0 && args.lse.data)
    store_global(args.lse.line(entry, head, query), part.tally.log_sum(args));
}

}  // namespace ckreg::fmha
