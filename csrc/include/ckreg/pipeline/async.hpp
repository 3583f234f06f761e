// Keeps kStages - 1 steps of copies in flight, and reads each slice from LDS while the one before
// it is multiplied. It needs AsyncLoader. See staged.hpp for what a pipeline is.
#pragma once

#include <ckreg/block_product.hpp>

namespace ckreg {

template <class Config>
struct AsyncPipeline {
  using Product = BlockProduct<Config>;
  static constexpr int kStages = Config::kStages, kSlices = Product::kSlices;
  static_assert(kStages >= 2 && kSlices % 2 == 0, "slices alternate between two register sets");
  static_assert(!Config::kBlockScales);

  template <class LoaderA, class LoaderB, class Scales>
  CKREG_DEVICE static void run(Product& product, LoaderA& a, LoaderB& b, Scales&, int steps,
                               char* lds) {
    // The last slice of a step waits for the next step, so the copies are spread over the others.
    constexpr int kParts = kSlices - 1;
    const auto copy = [&](int step, char* stage, int part) {
      if (step < steps) {
        a.template copy<kParts>(stage, part);
        b.template copy<kParts>(stage + Product::TileA::kBytes, part);
      }
      if (part == kParts - 1) asm volatile("cp.async.commit_group;" ::: "memory");
    };
    const auto await_next_step = [] {
      asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
      block_barrier();
    };

#pragma unroll 1
    for (int step = 0; step < kStages - 1; ++step)
#pragma unroll
      for (int part = 0; part < kParts; ++part) copy(step, lds + step * Product::kStageBytes, part);
    await_next_step();

    constexpr int kLast = (kStages - 1) * Product::kStageBytes;
    int reading = 0, writing = kLast;  // bytes into LDS
    typename Product::Slice slices[2];
    product.read(slices[0], lds, 0);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
#pragma unroll
      for (int idx = 0; idx < kSlices; ++idx) {
        if (idx == kParts) {
          await_next_step();
          writing = reading;
          reading = reading == kLast ? 0 : reading + Product::kStageBytes;
        }
        product.read(slices[(idx + 1) % 2], lds + reading, (idx + 1) % kSlices);
        if (idx < kParts) copy(step + kStages - 1, lds + writing, idx);
        product.multiply(product.sums, slices[idx % 2]);
      }
    }
  }
};

}  // namespace ckreg
