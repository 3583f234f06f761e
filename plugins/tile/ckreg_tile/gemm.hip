// The block GEMM as a persistent kernel, for every GPU: the grid fills the card once, and each
// block loops over tiles.

#include <ckreg/block_gemm.hpp>
#include <ckreg/pipeline/async.hpp>
#include <ckreg/pipeline/staged.hpp>

#include "stream_k.hpp"

namespace tile {

// The runtime lists the deepest groups first. Turning back on every other round gives the block
// with the longest tile of one round the shortest of the next.
struct Persistent {
  CKREG_DEVICE static unsigned index(unsigned round, unsigned num_blocks) {
    const unsigned block = ckreg::block_idx();
    return round * num_blocks + (round % 2 ? num_blocks - 1 - block : block);
  }
};

}  // namespace tile

CKREG_BLOCK_GEMM(tile::StreamK<tile::Persistent>, ckreg::TILE_PIPELINE<ckreg::Config>)
