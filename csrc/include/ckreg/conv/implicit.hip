// The implicit GEMM on the shared pipelines.

#include <ckreg/conv/implicit.hpp>

#if CONV_ASYNC
#include <ckreg/conv/async_gather.hpp>
#include <ckreg/pipeline/async.hpp>
#else
#include <ckreg/conv/vector_gather.hpp>
#include <ckreg/pipeline/staged.hpp>
#endif

CKREG_KERNEL(ckreg::Config::kThreads, ckreg::Config::kBlocksPerUnit)
implicit_conv(CKREG_ARGUMENT ckreg::conv::ImplicitArgs args) {
  using namespace ckreg;
  CKREG_LDS(lds, Config::kLdsBytes);
#if CONV_ASYNC
  conv::implicit_gemm<AsyncPipeline<Config>, conv::AsyncGather>(args, lds);
#else
  conv::implicit_gemm<StagedPipeline<Config>, conv::VectorGather>(args, lds);
#endif
}
