// Attention on Hopper: what lies in LDS, and the warpgroup that puts it there. Tensor copies cannot
// stop at the end of a sequence, so it copies chunks.
#pragma once

#include <ckreg/loader/async.hpp>

#include <ckreg/attention/helpers.hpp>
#include "hopper.hpp"
#include "instruction.hpp"

namespace ckreg::fmha {

using namespace wgmma;

constexpr int kGroupThreads = 4 * kWaveSize, kGroups = kRows / kBoxLines;
constexpr int kQStages = FMHA_Q_STAGES;

// kLines rows or keys, as one tall box for each 64 of the head.
template <int kLines>
struct Boxes : LdsTile<Element, kHead, kLines, false> {
  static constexpr int kLineBytes = wgmma::kLineBytes, kWidth = kLineBytes / Element::kBytes;
  static constexpr int kBoxChunks = kLines * kLineBytes / kChunkBytes;

  CKREG_DEVICE static int offset(unsigned line, unsigned position) {
    using Box = LdsTile<Element, kLines, kWidth, true>;
    return position / kWidth * Box::kBytes + Box::offset(line, position % kWidth);
  }
};

template <int kCount>
struct Barriers {
  unsigned long long full[kCount], empty[kCount];

  CKREG_DEVICE void init() {
#pragma unroll
    for (int idx = 0; idx < kCount; ++idx) {
      init_barrier(lds_address((char*)&full[idx]), kGroupThreads);
      init_barrier(lds_address((char*)&empty[idx]), kGroups * kGroupThreads / kWaveSize);
    }
  }
};

struct alignas(1024) Lds {
  char q[kQStages][Boxes<kRows>::kBytes];
  char k[kStages][Boxes<kKeys>::kBytes], v[kStages][Boxes<kKeys>::kBytes];
  Work work[kQStages];  // comes with its Q
  Barriers<kQStages> q_barriers;
  Barriers<kStages> k_barriers, v_barriers;
};

// Each side keeps its own place in the ring.
template <int kCount, int kBytes>
struct Ring {
  char (&stages)[kCount][kBytes];
  Barriers<kCount>& barriers;
  unsigned count = 0;

  template <class Copy>
  CKREG_DEVICE void fill(Copy copy) {
    wait(at(barriers.empty), count / kCount % 2 ^ 1);
    copy(stages[count % kCount]);
    arrive_after_words(at(barriers.full));
    ++count;
  }

  // Gives the stage's first chunk.
  CKREG_DEVICE unsigned take() const {
    wait(at(barriers.full), count / kCount % 2);
    return lds_address(stages[count % kCount]) / kChunkBytes % 0x4000;
  }

  CKREG_DEVICE void release() {
    if (elect()) arrive(at(barriers.empty));
    ++count;
  }

  CKREG_DEVICE unsigned at(unsigned long long* barrier) const {
    return lds_address((char*)&barrier[count % kCount]);
  }
};

struct Rings {
  Ring<kQStages, Boxes<kRows>::kBytes> q;
  Ring<kStages, Boxes<kKeys>::kBytes> k, v;

  CKREG_DEVICE explicit Rings(Lds& lds)
      : q{lds.q, lds.q_barriers}, k{lds.k, lds.k_barriers}, v{lds.v, lds.v_barriers} {}
};

// Every other round runs backwards, which evens out work that falls in size.
template <class Take>
CKREG_DEVICE void for_each_work(const Args& args, Take take) {
  const unsigned blocks = gridDim.x;
  unsigned own = block_idx();
#pragma unroll 1
  for (unsigned first = args.first_work; first + own < args.end_work; first += blocks) {
    take(first + own);
    own = blocks - 1 - own;
  }
}

// K runs a step ahead of V, as it does where they are multiplied.
CKREG_DEVICE void feed(const Args& args, Lds& lds) {
  using Loader = AsyncLoader<Element, Boxes<kKeys>, false, kGroupThreads, ConsecutiveRows>;
  Rings rings(lds);
  for_each_work(args, [&](int idx) {
    const Work work(args, idx);
    const unsigned thread = thread_afresh() % kGroupThreads;
    Loader k(work.window<Boxes<kKeys>>(args.k, args.head), {}, thread);
    // A lone stage of Q comes free later than one of K.
    const auto first_keys = [&] {
      if (work.steps > 0) rings.k.fill([&](char* stage) { k.copy<1>(stage, 0); });
    };
    if constexpr (kQStages == 1) first_keys();
    rings.q.fill([&](char* stage) {
      if (thread == 0) lds.work[rings.q.count % kQStages] = work;
      if (work.steps > 0)
        for_each_query_chunk<Boxes<kRows>, kGroupThreads, 4>(
            args, work, thread, [&](int offset, const char* from, bool exists) {
              copy_chunk(lds_address(stage) + offset, from, exists);
            });
    });
    if constexpr (kQStages > 1) first_keys();
    Loader v(work.window<Boxes<kKeys>>(args.v, args.value_head), {}, thread);
#pragma unroll 1
    for (int left = work.steps; left > 0; --left) {
      if (left > 1) rings.k.fill([&](char* stage) { k.copy<1>(stage, 0); });
      rings.v.fill([&](char* stage) { v.copy<1>(stage, 0); });
    }
  });
  asm volatile("cp.async.wait_all;" ::: "memory");
}

}  // namespace ckreg::fmha
