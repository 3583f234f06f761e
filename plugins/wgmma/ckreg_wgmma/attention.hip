// Attention on Hopper. One warpgroup feeds the others, which take 64 rows each. A step's softmax
// runs while the matrix cores add the values of the step before.

#include <ckreg/atom/mma.hpp>

#include "attention_stages.hpp"

namespace ckreg::fmha {

// A warp's sums lie as those of this atom do.
using Layout = Mma<Element, Element>;
using Scores = float[kKeys / Layout::kN][Layout::kSums];
using Sums = float[kHead / Layout::kN][Layout::kSums];
using Weights = Chunk[kKeys / Layout::kK];

template <int kAtoms>
CKREG_DEVICE auto& flat(float (&sums)[kAtoms][Layout::kSums]) {
  return (float (&)[kAtoms * Layout::kSums]) sums;
}

// As `issue`, but A is in registers and B's lines run along N.
template <int kCount>
CKREG_DEVICE void issue_held(float (&sums)[kCount], const Chunk& a, unsigned long long b) {
#define FMHA_ISSUE(cols, count, operands)                                              \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #cols WGMMA_EXPANDED(               \
                   WGMMA_FORM) " {" WGMMA_NAMES_##count "}, " operands ", 1, 1, 1, 1;" \
               : WGMMA_SUMS_##count                                                    \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))
  if constexpr (kCount == 32)
    FMHA_ISSUE(64, 32, "{%32, %33, %34, %35}, %36");
  else if constexpr (kCount == 64)
    FMHA_ISSUE(128, 64, "{%64, %65, %66, %67}, %68");
  else if constexpr (kCount == 96)
    FMHA_ISSUE(192, 96, "{%96, %97, %98, %99}, %100");
  else
    FMHA_ISSUE(256, 128, "{%128, %129, %130, %131}, %132");
#undef FMHA_ISSUE
}

CKREG_DEVICE void score(Scores& scores, unsigned q, unsigned k) {
  begin_batch();
#pragma unroll
  for (int box = 0; box < kHead / Boxes<kKeys>::kWidth; ++box)
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice)
      issue(flat(scores), describe<true>(q + box * Boxes<kRows>::kBoxChunks, slice),
            describe<true>(k + box * Boxes<kKeys>::kBoxChunks, slice), box || slice);
  end_batch();
}

CKREG_DEVICE void gather(Sums& sums, const Weights& weights, unsigned v) {
  // A descriptor has the distance between boxes from bit 16 on, and these may be taller than usual.
  constexpr unsigned kTaller = (Boxes<kKeys>::kBoxChunks - kBoxBytes / kChunkBytes) << 16;
  begin_batch();
#pragma unroll
  for (int slice = 0; slice < kKeys / Layout::kK; ++slice)
    issue_held(flat(sums), weights[slice], describe<false>(v + kTaller, slice));
  end_batch();
}

CKREG_DEVICE void attend(const Args& args, const Work& work, Rings& rings, unsigned q,
                         Softmax<Layout>& strip, Sums& sums) {
  Scores scores;
  Weights weights;
  unsigned k = rings.k.take(), v = 0;
#pragma unroll 1
  for (int step = 0; step < work.steps; ++step) {
    fence_for_async();
    pin(flat(sums));
    score(scores, q, k);
    if (step > 0) {
      gather(sums, weights, v);
      wait_for_batches<1>();
    } else {
      wait_for_batches<0>();
    }
    pin(flat(scores));
    rings.k.release();
    if (step + 1 == work.steps) rings.q.release();
    strip.weigh(args, work, work.first_key + step * kKeys, scores);
    pin(flat(scores));
    // Here its branch also keeps the compiler from moving the next wait ahead of the exponentials.
    if (step + 1 < work.steps) k = rings.k.take();
    wait_for_batches<0>();
    pin(flat(sums));
    if (step > 0) rings.v.release();
#pragma unroll
    for (int slice = 0; slice < kKeys / Layout::kK; ++slice)
      weights[slice] = rounded<Layout>(scores, slice);
    strip.shrink(sums);
    v = rings.v.take();
  }
  fence_for_async();
  pin(flat(sums));
  gather(sums, weights, v);
  wait_for_batches<0>();
  pin(flat(sums));
  rings.v.release();
}

CKREG_DEVICE void consume(const Args& args, Lds& lds, int warp) {
  Rings rings(lds);
  for_each_work(args, [&](int) {
    const unsigned q = rings.q.take() + warp / 4 * kBoxBytes / kChunkBytes;
    Work work = lds.work[rings.q.count % kQStages];
    work.steps = broadcast(work.steps, 0);  // so that the compiler knows that no warp diverges
    Softmax<Layout> strip;
    strip.place(args, work, warp * Layout::kM, thread_afresh() % kWaveSize);
    Sums sums = {};
    if (work.steps > 0)
      attend(args, work, rings, q, strip, sums);
    else
      rings.q.release();
    finish(args, work, strip, sums);
  });
}

CKREG_KERNEL((kGroups + 1) * kGroupThreads, 1) fmha_forward(CKREG_ARGUMENT Args args) {
  extern __shared__ __align__(1024) char bytes[];
  static_assert(sizeof(Lds) <= FMHA_LDS_BYTES && (kGroups == 2 || kGroups == 3));
  Lds& lds = *(Lds*)bytes;
  if (thread_idx() == 0) {
    lds.q_barriers.init();
    lds.k_barriers.init();
    lds.v_barriers.init();
  }
  block_barrier();
  await_earlier_kernels();

  // The warpgroup that feeds hands most of its registers to the others.
  if (const int warp = broadcast(thread_idx() / kWaveSize, 0); warp >= 4 * kGroups) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kGroups == 2 ? 56 : 32));
    feed(args, lds);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kGroups == 2 ? 224 : 160));
    consume(args, lds, warp);
  }
}

}  // namespace ckreg::fmha
