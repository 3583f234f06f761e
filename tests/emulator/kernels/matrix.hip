// One matrix instruction on fragments that the host lays out: [wave, lane, slot].
#include "common.hpp"

#define PRODUCT(name, Factor, Sums, ...)                              \
  KERNEL name(const Factor* a, const Factor* b, Sums* c, int lanes) { \
    const int i = GROUP * kWaveSize + THREAD;                         \
    if (THREAD < lanes) c[i] = __VA_ARGS__;                           \
  }
#define MFMA(name, Factor, Sums, builtin) \
  PRODUCT(v_mfma_##name, Factor, Sums, __builtin_amdgcn_mfma_##builtin(a[i], b[i], c[i], 0, 0, 0))
#define MFMA_FLOAT8(types)                                     \
  MFMA(f32_16x16x32_##types, i64, f32x4, f32_16x16x32_##types) \
  MFMA(f32_32x32x16_##types, i64, f32x16, f32_32x32x16_##types)
#define WMMA(types, Factor, suffix)                   \
  PRODUCT(v_wmma_f32_16x16x16_##types, Factor, f32x8, \
          __builtin_amdgcn_wmma_f32_16x16x16_##types##suffix(a[i], b[i], c[i]))
#define WMMA_BYTES(name, Factor, suffix, a_signed, b_signed) \
  PRODUCT(                                                   \
      name, Factor, i32x8,                                   \
      __builtin_amdgcn_wmma_i32_16x16x16_iu8##suffix(a_signed, a[i], b_signed, b[i], c[i], false))
#define WMMA_IU8(...)                                            \
  WMMA_BYTES(v_wmma_i32_16x16x16_iu8, __VA_ARGS__, false, false) \
  WMMA_BYTES(i8_u8, __VA_ARGS__, true, false)                    \
  WMMA_BYTES(u8_i8, __VA_ARGS__, false, true)                    \
  WMMA_BYTES(i8_i8, __VA_ARGS__, true, true)

#define VECTORS(T)            \
  using T##x2 = Vector<T, 2>; \
  using T##x4 = Vector<T, 4>; \
  using T##x8 = Vector<T, 8>; \
  using T##x16 = Vector<T, 16>
VECTORS(i16);
VECTORS(i32);
VECTORS(f16);
VECTORS(f32);
VECTORS(f64);

#if defined(__gfx908__) || defined(__gfx90a__)
MFMA(f32_16x16x4f32, f32, f32x4, f32_16x16x4f32)
MFMA(f32_32x32x2f32, f32, f32x16, f32_32x32x2f32)
MFMA(f32_16x16x16f16, f16x4, f32x4, f32_16x16x16f16)
MFMA(f32_32x32x8f16, f16x4, f32x16, f32_32x32x8f16)
MFMA(f32_16x16x8bf16, i16x2, f32x4, f32_16x16x8bf16)
MFMA(f32_32x32x4bf16, i16x2, f32x16, f32_32x32x4bf16)
MFMA(i32_16x16x16i8, i32, i32x4, i32_16x16x16i8)
MFMA(i32_32x32x8i8, i32, i32x16, i32_32x32x8i8)
#ifdef __gfx90a__
MFMA(f32_16x16x16bf16_1k, i16x4, f32x4, f32_16x16x16bf16_1k)
MFMA(f32_32x32x8bf16_1k, i16x4, f32x16, f32_32x32x8bf16_1k)
MFMA(f64_16x16x4f64, f64, f64x4, f64_16x16x4f64)
#endif
#elif defined(__GFX9__)
MFMA(f64_16x16x4_f64, f64, f64x4, f64_16x16x4f64)
MFMA(f32_16x16x4_f32, f32, f32x4, f32_16x16x4f32)
MFMA(f32_32x32x2_f32, f32, f32x16, f32_32x32x2f32)
MFMA(f32_16x16x16_f16, f16x4, f32x4, f32_16x16x16f16)
MFMA(f32_32x32x8_f16, f16x4, f32x16, f32_32x32x8f16)
MFMA(f32_16x16x16_bf16, i16x4, f32x4, f32_16x16x16bf16_1k)
MFMA(f32_32x32x8_bf16, i16x4, f32x16, f32_32x32x8bf16_1k)
MFMA(i32_16x16x32_i8, i64, i32x4, i32_16x16x32_i8)
MFMA(i32_32x32x16_i8, i64, i32x16, i32_32x32x16_i8)
MFMA_FLOAT8(fp8_fp8)
MFMA_FLOAT8(fp8_bf8)
MFMA_FLOAT8(bf8_fp8)
MFMA_FLOAT8(bf8_bf8)
#elif defined(__GFX11__)
WMMA(f16, f16x16, _w32)
WMMA(bf16, i16x16, _w32)
WMMA_IU8(i32x4, _w32)
#else
WMMA(f16, f16x8, _w32_gfx12)
WMMA(bf16, i16x8, _w32_gfx12)
WMMA(fp8_fp8, i32x2, _w32_gfx12)
WMMA(fp8_bf8, i32x2, _w32_gfx12)
WMMA(bf8_fp8, i32x2, _w32_gfx12)
WMMA(bf8_bf8, i32x2, _w32_gfx12)
WMMA_IU8(i32x2, _w32_gfx12)
#endif
