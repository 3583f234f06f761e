// The element types, and conversions between a vector of them and a vector of sums.
#pragma once

#include "simd.hpp"

namespace ckreg::cpu::CKREG_ISA {

enum class f16 : uint16_t {};
enum class bf16 : uint16_t {};
using f32 = float;
using f64 = double;

template <class T>
using SumOf = std::conditional_t<sizeof(T) == 8, f64, f32>;

using Floats = Vector<f32>;
using Words = VectorOf<uint32_t, kLanes<f32>>;
using Halves = VectorOf<uint16_t, kLanes<f32>>;

// As many elements as a vector has sums, as they lie in memory.
template <class T>
using Stored = std::conditional_t<sizeof(T) == 2, Halves, Vector<SumOf<T>>>;

// The unmasked AVX-512 conversions are the same instructions, but GCC 12 warns inside its header.
constexpr uint16_t kAllLanes = 0xffff;

CKREG_INLINE Floats widen_bf16(Halves x) {
#if defined(CKREG_AVX512)
  return Floats(Words(_mm512_maskz_cvtepu16_epi32(kAllLanes, __m256i(x))) << 16);
#elif defined(CKREG_AVX2)
  // The broadcast is part of the load, which leaves one shuffle in place of a shuffle and a shift.
  const Words order = {0x0100ffff, 0x0302ffff, 0x0504ffff, 0x0706ffff,
                       0x0908ffff, 0x0b0affff, 0x0d0cffff, 0x0f0effff};
  return Floats(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(__m128i(x)), __m256i(order)));
#else
  return Floats(__builtin_convertvector(x, Words) << 16);
#endif
}

CKREG_INLINE Halves narrow_bf16(Floats x) {
  const Words bits = Words(x);
  const Words rounded = bits + 0x7fff + (bits >> 16 & 1);
  const Words quiet_nan = bits | 0x400000;  // rounding would carry a NaN into infinity or zero
  return __builtin_convertvector((x == x ? rounded : quiet_nan) >> 16, Halves);
}

CKREG_INLINE Floats widen_f16(Halves x) {
#if defined(CKREG_AVX512)
  return _mm512_maskz_cvtph_ps(kAllLanes, __m256i(x));
#elif defined(CKREG_AVX2)
  return _mm256_cvtph_ps(__m128i(x));
#elif defined(CKREG_NEON)
  return vcvt_f32_f16(vreinterpret_f16_u16(x));
#else
  const Words bits = __builtin_convertvector(x, Words);
  const Words exponent = bits & 0x7c00;
  const Words normal = ((bits & 0x7fff) << 13) + ((127 - 15) << 23);
  // Given the least normal exponent, a subnormal gains a leading one, which is then taken off.
  const Words subnormal = Words(Floats(normal + (1 << 23)) - 0x1p-14f);
  const Words finite = exponent == 0 ? subnormal : normal;
  return Floats((exponent == 0x7c00 ? normal | 0x7f800000 : finite) | (bits & 0x8000) << 16);
#endif
}

CKREG_INLINE Halves narrow_f16(Floats x) {
#if defined(CKREG_AVX512)
  return Halves(_mm512_maskz_cvtps_ph(kAllLanes, x, _MM_FROUND_TO_NEAREST_INT));
#elif defined(CKREG_AVX2)
  return Halves(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
#elif defined(CKREG_NEON)
  return vreinterpret_u16_f16(vcvt_f16_f32(x));
#else
  const Words bits = Words(x) & 0x7fffffff;
  const Floats magnitude = Floats(bits);
  const Words normal = (bits - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  // Floats above 0.5 are 2^-24 apart, as f16 subnormals are, so the addition does the rounding.
  const Words subnormal = Words(magnitude + 0.5f) & 0x7ff;
  const Words finite = magnitude < 0x1p-14f ? subnormal : normal;
  const Words infinity_or_nan = 0x7c00 | (Words(x != x) & 0x200);
  const Words result = magnitude < 0x1p16f ? finite : infinity_or_nan;
  return __builtin_convertvector(result | (Words(x) >> 16 & 0x8000), Halves);
#endif
}

template <class T>
CKREG_INLINE Vector<SumOf<T>> widen(Stored<T> x) {
  if constexpr (std::is_same_v<T, f16>) return widen_f16(x);
  if constexpr (std::is_same_v<T, bf16>) return widen_bf16(x);
  if constexpr (sizeof(T) > 2) return x;
}

// Rounds to nearest even.
template <class T>
CKREG_INLINE Stored<T> narrow(Vector<SumOf<T>> x) {
  if constexpr (std::is_same_v<T, f16>) return narrow_f16(x);
  if constexpr (std::is_same_v<T, bf16>) return narrow_bf16(x);
  if constexpr (sizeof(T) > 2) return x;
}

}  // namespace ckreg::cpu::CKREG_ISA
