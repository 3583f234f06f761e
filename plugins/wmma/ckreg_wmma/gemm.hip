// The block GEMM on RDNA. WMMA shares the vector ALU, so it is other waves that hide a wave's
// memory instructions: the table asks for many waves, and the compiler orders each one's loop.

#include <ckreg/block_gemm.hpp>
#include <ckreg/pipeline/staged.hpp>

CKREG_BLOCK_GEMM(ckreg::SplitK<ckreg::InOrder>, ckreg::StagedPipeline<ckreg::Config>)
