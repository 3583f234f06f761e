// The functions that one instruction set exports. Each symbol spells out its parameters, as
// ckreg_cpu/catalogue.py does, so a row on which the two disagree fails to load.
#include "complex.hpp"
#include "layer_steps.hpp"
#include "rows.hpp"

namespace ckreg::cpu::CKREG_ISA {

struct c64;
struct c128;

template <class A, class B, Strategy kStrategy>
GemmKernel kernel_of() {
  if constexpr (kIsOneOf<A, c64, c128>) {
    return complex_kernel<std::conditional_t<std::is_same_v<A, c64>, f32, f64>, kStrategy>();
  } else if constexpr (std::is_same_v<A, i8>) {
    return real_kernel<PairedByte, PairedByte, kStrategy>();
  } else {
    return real_kernel<A, B, kStrategy>();
  }
}

#define CKREG_EXPORT extern "C" [[gnu::visibility("default")]]

#define CKREG_GEMM_SYMBOL(isa, a, b, streamed, rows, cols, depth) \
  ckreg_gemm_##a##_##b##_##isa##_##rows##x##cols##x##depth##_stream##streamed

#define CKREG_INSTANCE(isa, a, b, streamed, rows, cols, depth)                                     \
  CKREG_EXPORT int CKREG_GEMM_SYMBOL(isa, a, b, streamed, rows, cols, depth)(                      \
      const Group* groups, const Matrix* matrices, Index num_groups, const GemmOptions* options) { \
    return run_gemm(kernel_of<a, b, Strategy{streamed, {rows, cols, depth}}>(), groups, matrices,  \
                    num_groups, *options);                                                         \
  }

#define CKREG_ONE_ROW(a, b) CKREG_INSTANCE(CKREG_ISA, a, b, 12, 192, 1536, 384)

#define CKREG_FULL_TABLE(a, b)                       \
  CKREG_ONE_ROW(a, b)                                \
  CKREG_INSTANCE(CKREG_ISA, a, b, 48, 48, 1536, 256) \
  CKREG_INSTANCE(CKREG_ISA, a, b, 0, 96, 384, 128)   \
  CKREG_INSTANCE(CKREG_ISA, a, b, 12, 384, 1536, 512)

#define CKREG_LAYER_SYMBOL(isa, dtype, streamed, rows, cols, depth) \
  ckreg_moe_##dtype##_##isa##_##rows##x##cols##x##depth##_stream##streamed

#define CKREG_LAYER(isa, dtype, streamed, rows, cols, depth)                                 \
  CKREG_EXPORT int CKREG_LAYER_SYMBOL(isa, dtype, streamed, rows, cols,                      \
                                      depth)(const LayerArgs* args) {                        \
    return run_layer(layer_kernel<dtype, Strategy{streamed, {rows, cols, depth}}>(), *args); \
  }

#define CKREG_LAYERS(dtype)                         \
  CKREG_LAYER(CKREG_ISA, dtype, 12, 192, 1536, 384) \
  CKREG_LAYER(CKREG_ISA, dtype, 48, 48, 1536, 256)  \
  CKREG_LAYER(CKREG_ISA, dtype, 0, 96, 384, 128)    \
  CKREG_LAYER(CKREG_ISA, dtype, 12, 384, 1536, 512)

// CMake writes one row or the full table for each product of this build, and the layers.
#include "products.inc"

#define CKREG_ROWS_SYMBOL(isa) ckreg_rows_##isa
#define CKREG_ROWS(isa) \
  CKREG_EXPORT int CKREG_ROWS_SYMBOL(isa)(const RowArgs* args) { return run_rows(*args); }

CKREG_ROWS(CKREG_ISA)

}  // namespace ckreg::cpu::CKREG_ISA
