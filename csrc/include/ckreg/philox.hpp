// The generator of ckreg.ops.philox.
#pragma once

#include <ckreg/element.hpp>

namespace ckreg {

// Eight draws of 16 bits, the low half of each word first.
CKREG_DEVICE Words<4> philox(unsigned long long counter, unsigned long long offset,
                             unsigned long long seed) {
  unsigned x0 = counter, x1 = counter >> 32, x2 = offset, x3 = offset >> 32;
#pragma unroll
  for (unsigned round = 0; round < 7; ++round) {
    const unsigned long long first = 0xD2511F53ull * x0, second = 0xCD9E8D57ull * x2;
    x0 = unsigned(second >> 32) ^ x1 ^ (unsigned(seed) + round * 0x9E3779B9);
    x2 = unsigned(first >> 32) ^ x3 ^ (unsigned(seed >> 32) + round * 0xBB67AE85);
    x1 = second;
    x3 = first;
  }
  return {x0, x1, x2, x3};
}

}  // namespace ckreg
