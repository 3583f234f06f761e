// The GEMM on Hopper. A persistent block has two warpgroups that multiply, and four warps that feed
// them: one finds the tiles, one loads them, and the others fetch scales or gather rows.

#include "finder.hpp"
#include "gather.hpp"
#include "output.hpp"
#include "producer.hpp"
#include "scaled.hpp"

namespace wgmma {

// Calls take(work, ring) for each of the block's tiles.
template <class Take>
CKREG_DEVICE void for_each_work(Lds& lds, Take take) {
  await_earlier_kernels();
  Ring ring = {lds};
  for (Queue queue = {lds};; queue.advance()) {
    const Work work = queue.take();
    if (work.top < 0) return;
    take(work, ring);
  }
}

CKREG_DEVICE void consume(const Config::Args& args, Lds& lds) {
  const Place place;
  for_each_work(lds, [&](const Work& work, Ring& ring) {
    Sums sums = {};
    if (!broadcast(place.has_work(work.tile), 0))
      pass_over(args, work.tile, ring);
    else if constexpr (Config::kBlockScales)
      accumulate_fp8(args, work.tile, place, ring, sums);
    else
      accumulate(args, work.tile, place, ring, sums);
    store(args, work, place, sums, lds.epilogue);
  });
  wait_for_stores<0>();
}

CKREG_DEVICE void feed(const Config::Args& args, Lds& lds, int warp) {
  if (warp == 3) return find_work(args, lds);
  if (elect()) prefetch_map(map_of(args, 0, warp));
  await_barriers();
  if (warp == 0) {
    if (elect())
      for_each_work(lds, [&](const Work& work, Ring& ring) { send_boxes(args, work.tile, ring); });
    __syncwarp();
  } else if constexpr (kGathers) {
    for_each_work(lds, [&](const Work& work, Ring& ring) { send_rows(args, work.tile, ring); });
  } else if constexpr (Config::kBlockScales) {
    if (warp == 1)
      for_each_work(lds, [&](const Work& work, Ring& ring) { send_scales(args, work.tile, ring); });
  }
}

// Tensor maps must lie on 64 bytes.
struct alignas(64) Argument {
  Config::Args args;
};

}  // namespace wgmma

extern "C" __global__ __launch_bounds__(384, 1)
#if WGMMA_CLUSTER_M * WGMMA_CLUSTER_N > 1
    __cluster_dims__(wgmma::kCluster, 1, 1)
#endif
        void block_gemm(CKREG_ARGUMENT wgmma::Argument argument) {
  using namespace wgmma;
  extern __shared__ __align__(1024) char bytes[];
  static_assert(sizeof(Lds) <= WGMMA_LDS_BYTES);
  Lds& lds = *(Lds*)bytes;

  // The warpgroup that feeds hands most of its registers to the other two.
  if (const int warp = broadcast(thread_idx() / kWaveSize, 0); warp >= kMathWarps) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kGathers ? 56 : 40));
    feed(argument.args, lds, warp - kMathWarps);
  } else {
    if (elect()) init_barriers(lds, warp);
    await_barriers();
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kGathers ? 224 : 232));
    consume(argument.args, lds);
  }
  // A block must outlive the others' arrivals at its barriers.
  if constexpr (kCluster > 1) cluster_barrier();
}
