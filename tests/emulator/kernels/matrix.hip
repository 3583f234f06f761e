// One matrix instruction on fragments that the host lays out: [wave, lane, slot].
#include "common.hpp"

#define PRODUCT(name, Element, kValues, kSums, builtin, ...)                             \
  KERNEL name(const Vector<Element, kValues>* a, const Vector<Element, kValues>* b,      \
              Vector<f32, kSums>* c, int lanes) {                                        \
    const int i = GROUP * kWaveSize + THREAD;                                            \
    if (THREAD < lanes) c[i] = __builtin_amdgcn_##builtin(a[i], b[i], c[i] __VA_ARGS__); \
  }
#define MFMA(name, Element, kValues, kSums, builtin) \
  PRODUCT(name, Element, kValues, kSums, builtin, , 0, 0, 0)

#if defined(__gfx908__) || defined(__gfx90a__)
MFMA(v_mfma_f32_16x16x16f16, f16, 4, 4, mfma_f32_16x16x16f16)
MFMA(v_mfma_f32_32x32x8f16, f16, 4, 16, mfma_f32_32x32x8f16)
MFMA(v_mfma_f32_16x16x8bf16, i16, 2, 4, mfma_f32_16x16x8bf16)
MFMA(v_mfma_f32_32x32x4bf16, i16, 2, 16, mfma_f32_32x32x4bf16)
#ifdef __gfx90a__
MFMA(v_mfma_f32_16x16x16bf16_1k, i16, 4, 4, mfma_f32_16x16x16bf16_1k)
MFMA(v_mfma_f32_32x32x8bf16_1k, i16, 4, 16, mfma_f32_32x32x8bf16_1k)
#endif
#elif defined(__GFX9__)
MFMA(v_mfma_f32_16x16x16_f16, f16, 4, 4, mfma_f32_16x16x16f16)
MFMA(v_mfma_f32_32x32x8_f16, f16, 4, 16, mfma_f32_32x32x8f16)
MFMA(v_mfma_f32_16x16x16_bf16, i16, 4, 4, mfma_f32_16x16x16bf16_1k)
MFMA(v_mfma_f32_32x32x8_bf16, i16, 4, 16, mfma_f32_32x32x8bf16_1k)
#elif defined(__GFX11__)
PRODUCT(v_wmma_f32_16x16x16_f16, f16, 16, 8, wmma_f32_16x16x16_f16_w32)
PRODUCT(v_wmma_f32_16x16x16_bf16, i16, 16, 8, wmma_f32_16x16x16_bf16_w32)
#else
PRODUCT(v_wmma_f32_16x16x16_f16, f16, 8, 8, wmma_f32_16x16x16_f16_w32_gfx12)
PRODUCT(v_wmma_f32_16x16x16_bf16, i16, 8, 8, wmma_f32_16x16x16_bf16_w32_gfx12)
#endif
