// Brings Q, and then each step of K and V, to LDS. The constructor returns once Q is there. Each
// step calls keys() and then values().
#pragma once

#include "layout.hpp"

#if defined(__HIP__)
#include <ckreg/loader/vector.hpp>
#else
#include <ckreg/loader/async.hpp>
#endif

namespace ckreg::fmha {

#if defined(__HIP__)

// V waits in registers while K is multiplied, and the next K while V is.
class Stream {
  static_assert(kStages == 1);

 public:
  CKREG_DEVICE Stream(const Args& args, const Work& work, char* lds)
      : k_(work.window<KeyLines>(args.k, args.head), {}, thread_idx()),
        v_(work.window<VTile>(args.v, args.value_head), {}, thread_idx()),
        lds_(lds) {
    load(k_, 0);
    for_each_query_chunk<QTile, kThreads, 4>(
        args, work, thread_idx(), [&](int offset, const char* from, bool exists) {
          const Chunk chunk = load_global<Chunk>(from);
          store_lds(lds + kQAt + offset, exists ? chunk : Chunk{});
        });
    block_barrier();
  }

  CKREG_DEVICE const char* keys(int step) {
    if (kHoldsQ && step == 0) block_barrier();
    k_.store(lds_);
    load(v_, step);
    block_barrier();
    return lds_;
  }

  CKREG_DEVICE const char* values(int step) {
    v_.store(lds_ + KTile::kBytes);
    load(k_, step + 1);
    block_barrier();
    return lds_ + KTile::kBytes;
  }

 private:
  // Past the last step it reads nothing, but still frees the registers of the step before.
  template <class Loader>
  CKREG_DEVICE void load(Loader& loader, int step) {
    loader.begin_step();
    step < loader.whole_steps() ? loader.template load<true>(step)
                                : loader.template load<false>(step);
  }

  VectorLoader<Element, KeyLines, false, kThreads, ConsecutiveRows> k_;
  VectorLoader<Element, VTile, false, kThreads, ConsecutiveRows> v_;
  char* const lds_;
};

#else

// Keeps kStages - 1 steps of copies in flight.
class Stream {
  static_assert(kStages >= 2);

 public:
  CKREG_DEVICE Stream(const Args& args, const Work& work, char* lds)
      : k_(work.window<KeyLines>(args.k, args.head), {}, thread_idx()),
        v_(work.window<KeyLines>(args.v, args.value_head), {}, thread_idx()),
        lds_(lds),
        steps_(work.steps) {
    for_each_query_chunk<QTile, kThreads, 2>(
        args, work, thread_idx(), [&](int offset, const char* from, bool exists) {
          copy_chunk(lds_address(lds) + kQAt + offset, from, exists);
        });
    commit();
#pragma unroll 1
    for (int step = 0; step < kStages - 1; ++step) copy(step);
    await<kStages - 1>();
  }

  CKREG_DEVICE const char* keys(int step) {
    await<kStages - 2>();
    copy(step + kStages - 1);
    return stage(step);
  }

  CKREG_DEVICE const char* values(int step) { return stage(step) + KTile::kBytes; }

 private:
  CKREG_DEVICE char* stage(unsigned step) const { return lds_ + step % kStages * kStageBytes; }
  CKREG_DEVICE static void commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

  template <int kPending>
  CKREG_DEVICE static void await() {
    asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
    block_barrier();
  }

  CKREG_DEVICE void copy(int step) {
    if (step < steps_) {
      k_.copy<1>(stage(step), 0);
      v_.copy<1>(stage(step) + KTile::kBytes, 0);
    }
    commit();
  }

  AsyncLoader<Element, KeyLines, false, kThreads, ConsecutiveRows> k_, v_;
  char* const lds_;
  const int steps_;
};

#endif

}  // namespace ckreg::fmha
