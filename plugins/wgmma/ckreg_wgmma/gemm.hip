// The GEMM on Hopper. A persistent block has two warpgroups that multiply and one warp that loads.

#include "output.hpp"
#include "producer.hpp"
#include "scaled.hpp"

namespace wgmma {

CKREG_DEVICE void consume(const Config::Args& args, Lds& lds) {
  const Place place;
  Ring ring = {lds};
  while (true) {
    wait(ring.full(), ring.parity);
    const Work work = lds.work[ring.idx];
    if (work.top < 0) break;
    Sums sums = {};
    if (!broadcast(place.has_work(work.tile), 0))
      pass_over(args, work.tile, ring);
    else if constexpr (Config::kBlockScales)
      accumulate_fp8(args, work.tile, place, ring, sums);
    else
      accumulate(args, work.tile, place, ring, sums);
    store(args, work, place, sums, lds.epilogue);
  }
  wait_for_stores<0>();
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

  // The loading warpgroup's three spare warps fetch the first maps while the fourth finds a tile.
  if (const int warp = broadcast(thread_idx() / kWaveSize, 0); warp > kMathWarps && elect()) {
    prefetch_map(map_of(argument.args, 0, warp - kMathWarps - 1));
  }
  if (thread_idx() < kStages) {
    init_barrier(lds_address((char*)&lds.full[thread_idx()]), 1 + Config::kBlockScales * kWaveSize);
    init_barrier(lds_address((char*)&lds.empty[thread_idx()]), kReleases);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  kCluster > 1 ? cluster_barrier() : __syncthreads();

  // The loading warpgroup hands most of its registers to the other two.
  if (const int warp = broadcast(thread_idx() / kWaveSize, 0); warp >= kMathWarps) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (warp == kMathWarps) produce<false>(argument.args, lds);
    if (Config::kBlockScales && warp == kMathWarps + 1) produce<true>(argument.args, lds);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    consume(argument.args, lds);
  }
  // A block must outlive the others' arrivals at its barriers.
  if constexpr (kCluster > 1) cluster_barrier();
}
