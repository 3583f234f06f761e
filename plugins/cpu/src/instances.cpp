// The functions that one instruction set exports. Each symbol spells out its parameters, as
// ckreg_cpu/catalogue.py does, so a row on which the two disagree fails to load.
#include "gemm.hpp"

#define CKREG_SYMBOL(isa, dtype, streamed, rows, cols, depth) \
  ckreg_gemm_##dtype##_##isa##_##rows##x##cols##x##depth##_stream##streamed

#define CKREG_INSTANCE(isa, dtype, streamed, rows, cols, depth)                                    \
  extern "C" [[gnu::visibility("default")]] int CKREG_SYMBOL(                                      \
      isa, dtype, streamed, rows, cols, depth)(const Group* groups, const Matrix*,                 \
                                               long long num_groups, const GemmOptions* options) { \
    return grouped_gemm<dtype, Strategy{streamed, {rows, cols, depth}}>(groups, num_groups,        \
                                                                        *options);                 \
  }

#define CKREG_INSTANCES(dtype)                         \
  CKREG_INSTANCE(CKREG_ISA, dtype, 48, 48, 1536, 256)  \
  CKREG_INSTANCE(CKREG_ISA, dtype, 12, 192, 1536, 384) \
  CKREG_INSTANCE(CKREG_ISA, dtype, 0, 96, 384, 128)    \
  CKREG_INSTANCE(CKREG_ISA, dtype, 12, 384, 1536, 512)

namespace ckreg::cpu::CKREG_ISA {

#ifdef CKREG_BUILD_f16
CKREG_INSTANCES(f16)
#endif
#ifdef CKREG_BUILD_bf16
CKREG_INSTANCES(bf16)
#endif
#ifdef CKREG_BUILD_f32
CKREG_INSTANCES(f32)
#endif
#ifdef CKREG_BUILD_f64
CKREG_INSTANCES(f64)
#endif

}  // namespace ckreg::cpu::CKREG_ISA
