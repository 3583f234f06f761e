// Takes 16 unaligned bytes out of the two aligned chunks around them.
#pragma once

#include <ckreg/lds_tile.hpp>

namespace wgmma {

struct Straddle {
  ckreg::Chunk low, high;
  unsigned shift;  // bytes into `low`

  CKREG_DEVICE ckreg::Chunk middle() const {
    unsigned words[] = {low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]};
#pragma unroll
    for (int by = 2; by > 0; --by)
#pragma unroll
      for (int w = 0; w < 4 + by; ++w) words[w] = shift & 4 * by ? words[w + by] : words[w];
    ckreg::Chunk chunk;
#pragma unroll
    for (int w = 0; w < 4; ++w) chunk[w] = __funnelshift_r(words[w], words[w + 1], shift * 8);
    return chunk;
  }
};

}  // namespace wgmma
