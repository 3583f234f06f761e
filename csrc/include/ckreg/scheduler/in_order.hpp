// A scheduler says which tile a block takes in each of its rounds.
#pragma once

#include <ckreg/platform.hpp>

namespace ckreg {

// For a grid of one block a tile, where the hardware balances the load. There is a second round
// only when the tiles outnumber the largest grid.
struct InOrder {
  CKREG_DEVICE static unsigned tile(unsigned round, unsigned num_blocks) {
    return round * num_blocks + block_idx();
  }
};

}  // namespace ckreg
