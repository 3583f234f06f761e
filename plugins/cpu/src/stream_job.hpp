// What the two streamed kernels share.
#pragma once

#include "product.hpp"
#include "tile.hpp"

namespace ckreg::cpu::CKREG_ISA {

// Long runs of B suit memory. The rows of A and of the sums that they meet must stay in L2.
constexpr Blocks kStreamedBlocks = {kCutMultiple, 3072, 4096};

// sums[rows, cols] += a[rows, depth] * b[depth, cols], where a and sums are in scratch. The rows of
// a end in two vectors of zeros.
template <class Sum, class T>
struct StreamJob {
  View<const Sum> a;
  View<const T> b;
  View<Sum> sums;
  Index rows, cols, depth;
  const Scales* scales;      // of a quantised B,
  Index first_col, first_k;  // and where this job lies in them
};

template <class T>
using JobOf = StreamJob<SumOf<T>, T>;

}  // namespace ckreg::cpu::CKREG_ISA
