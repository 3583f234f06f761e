// ckreg's block GEMM, with a tile order of our own.

#include <ckreg/block_gemm.hpp>
#include <ckreg/pipeline/staged.hpp>

struct Backwards {
  CKREG_DEVICE static unsigned index(unsigned round, unsigned num_blocks) {
    return (round + 1) * num_blocks - 1 - ckreg::block_idx();
  }
};

CKREG_BLOCK_GEMM(ckreg::SplitK<Backwards>, ckreg::StagedPipeline<ckreg::Config>)
