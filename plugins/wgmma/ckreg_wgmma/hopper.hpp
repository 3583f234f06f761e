// Hopper's barriers, tensor copies and clusters. Addresses in LDS are 32-bit.
#pragma once

#include <ckreg/platform.hpp>

namespace wgmma {

// True in one lane. Tensor copies must start under this and not under a test of the lane's index,
// for which ptxas 13.0 emits a slow loop, and with some predicates a wrong one.
CKREG_DEVICE bool elect() {
  int chosen;
  asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.b32 %0, 1, 0, p; }" : "=r"(chosen));
  return chosen;
}

CKREG_DEVICE void init_barrier(unsigned barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals));
}

// The phase ends once that many bytes have also been copied.
CKREG_DEVICE void arrive_expecting(unsigned barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

CKREG_DEVICE void arrive(unsigned barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

CKREG_DEVICE void copy_word(unsigned target, const char* source) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(target), "l"(source) : "memory");
}

// Counts as one arrival, once this thread's words and chunks have been copied.
CKREG_DEVICE void arrive_after_words(unsigned barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
  arrive(barrier);
}

CKREG_DEVICE void arrive_in_block(unsigned barrier, unsigned rank) {
  asm volatile(
      "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
      "  mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(barrier),
      "r"(rank)
      : "memory");
}

CKREG_DEVICE void wait(unsigned barrier, unsigned parity) {
  asm volatile(
      "{ .reg .pred done; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
      "  @!done bra AGAIN; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

CKREG_DEVICE void cluster_barrier() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// Lets tensor copies and wgmma see this thread's ordinary writes to LDS.
CKREG_DEVICE void fence_for_async() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// A place in a tensor map: along its lines, across them, and which group.
struct Coordinates {
  int position, line, group;
};

CKREG_DEVICE void prefetch_map(const char* map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(map));
}

// With kBlocks > 1 the box lands at the same address in every block of the cluster.
template <int kBlocks>
CKREG_DEVICE void load_box(unsigned target, const char* map, Coordinates at, unsigned barrier) {
#define WGMMA_LOAD "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
#define WGMMA_OPERANDS \
  "r"(target), "l"(map), "r"(at.position), "r"(at.line), "r"(at.group), "r"(barrier)
  if constexpr (kBlocks == 1)
    asm volatile(WGMMA_LOAD " [%0], [%1, {%2, %3, %4}], [%5];" ::WGMMA_OPERANDS : "memory");
  else
    asm volatile(WGMMA_LOAD
                 ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::WGMMA_OPERANDS,
                 "h"((unsigned short)((1 << kBlocks) - 1))
                 : "memory");
#undef WGMMA_LOAD
#undef WGMMA_OPERANDS
}

CKREG_DEVICE void store_box(const char* map, Coordinates at, unsigned source) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
      "cp.async.bulk.commit_group;" ::"l"(map),
      "r"(at.position), "r"(at.line), "r"(at.group), "r"(source)
      : "memory");
}

// Until all but the last kPending of this thread's stores have left LDS.
template <int kPending>
CKREG_DEVICE void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

// Four 8x8 matrices of 16-bit elements. Each lane gives the address of one row.
CKREG_DEVICE void store_matrices(unsigned address, const unsigned (&words)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
               "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
               : "memory");
}

}  // namespace wgmma
