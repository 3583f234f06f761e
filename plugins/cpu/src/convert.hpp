// Conversions between a vector of elements and a vector of sums.
#pragma once

#include "element.hpp"

namespace ckreg::cpu::CKREG_ISA {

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

// GCC 12 would extend half a vector at a time.
template <int kCount>
CKREG_INLINE VectorOf<int16_t, kCount> extend_to_16(Bytes<kCount> x) {
  using Result [[maybe_unused]] = VectorOf<int16_t, kCount>;
#if defined(CKREG_AVX512)
  if constexpr (kCount == 32) return Result(_mm512_cvtepi8_epi16(__m256i(x)));
#endif
#if defined(CKREG_AVX512) || defined(CKREG_AVX2)
  if constexpr (kCount == 16) return Result(_mm256_cvtepi8_epi16(__m128i(x)));
  if constexpr (kCount == 8) return Result(_mm_cvtepi8_epi16(__m128i{int64_t(x), 0}));
#elif defined(CKREG_SSE2)
  // Each byte is doubled, and then shifted down with its sign.
  using Bits = std::conditional_t<kCount == 8, int64_t, int32_t>;
  const __m128i bytes = {Bits(x), 0};
  const auto all = VectorOf<int16_t, 8>(_mm_unpacklo_epi8(bytes, bytes)) >> 8;
  if constexpr (kCount == 8) return all;
  if constexpr (kCount == 4) return __builtin_shufflevector(all, all, 0, 1, 2, 3);
#else
  return __builtin_convertvector(x, Result);
#endif
}

CKREG_INLINE Ints extend_to_32(Bytes<kLanes<f32>> x) {
#if defined(CKREG_AVX512)
  return Ints(_mm512_maskz_cvtepi8_epi32(kAllLanes, __m128i(x)));
#elif defined(CKREG_AVX2)
  return Ints(_mm256_cvtepi8_epi32(__m128i{int64_t(x), 0}));
#else
  return __builtin_convertvector(extend_to_16<kLanes<f32>>(x), Ints);
#endif
}

// Each lane shifts its own four bits to the top, and back down with their sign.
CKREG_INLINE Floats widen_i4(Stored<i4> x) {
  const Words lanes = lane_numbers<Word>();
#if CKREG_VECTOR_BYTES == 64
  const auto both = VectorOf<Word, 2>(x);
  const Words bits = lanes < 8 ? broadcast(both[0]) : broadcast(both[1]);
#else
  const Words bits = broadcast<Word>(std::conditional_t<sizeof x == 4, uint32_t, uint16_t>(x));
#endif
  return __builtin_convertvector(Ints(bits << (28 - lanes % 8 * 4)) >> 28, Floats);
}

// The f16 of value / kUnit<T>, which is exact.
template <class T, int kCount>
CKREG_INLINE VectorOf<uint16_t, kCount> fp8_to_f16(Bytes<kCount> x) {
  using Bits = VectorOf<uint16_t, kCount>;
  using Signed = VectorOf<int16_t, kCount>;
  const Signed extended = extend_to_16<kCount>(x);
  // For e4m3, the top bit of the exponent is a copy of the sign.
  const Bits bits = Bits(extended) << (kIsOneOf<T, e4m3, e4m3fnuz> ? 7 : 8);
  [[maybe_unused]] const Bits fnuz_nan = Bits(extended == -128);
  if constexpr (std::is_same_v<T, e4m3>) {
    return bits ^ ((bits + 0x80) & 0x4000);  // clears the copy; only a NaN carries, and sets it
  } else if constexpr (std::is_same_v<T, e4m3fnuz>) {
    return (bits & 0xbfff) | fnuz_nan;
  } else if constexpr (std::is_same_v<T, e5m2>) {
    return bits;
  } else {
    // The bias is one more than f16's: a normal result loses an exponent, and a subnormal a place.
    const Signed normal = Signed(bits & 0x7fff) - 0x400, subnormal = Signed(bits & 0x7fff) >> 1;
    return Bits(normal > subnormal ? normal : subnormal) | (bits & 0x8000) | fnuz_nan;
  }
}

template <class T>
CKREG_INLINE Vector<SumOf<T>> widen(Stored<T> x) {
  if constexpr (std::is_same_v<T, f16>) return widen_f16(x);
  if constexpr (std::is_same_v<T, bf16>) return widen_bf16(x);
  if constexpr (kIsFp8<T>) return widen_f16(fp8_to_f16<T, kItems<T>>(x));
  if constexpr (std::is_same_v<T, i8>) return __builtin_convertvector(extend_to_32(x), Floats);
  if constexpr (std::is_same_v<T, i4>) return widen_i4(x);
  if constexpr (std::is_same_v<T, PairedByte>) return Words(extend_to_16<kItems<T>>(x));
  if constexpr (std::is_same_v<T, Byte>) return Words(extend_to_32(x));
  if constexpr (sizeof(T) > 2) return x;
}

// The true values of what was widened from T.
template <class T>
CKREG_INLINE Vector<SumOf<T>> in_units(Vector<SumOf<T>> x) {
  if constexpr (kUnit<T> != 1) x *= f32{kUnit<T>};
  return x;
}

// Rounds to nearest even. For i8, the values must be whole and in range.
template <class T>
CKREG_INLINE Stored<T> narrow(Vector<SumOf<T>> x) {
  if constexpr (std::is_same_v<T, f16>) return narrow_f16(x);
  if constexpr (std::is_same_v<T, bf16>) return narrow_bf16(x);
  if constexpr (std::is_same_v<T, i8>) {
    const Halves halves = __builtin_convertvector(__builtin_convertvector(x, Ints), Halves);
    return __builtin_convertvector(halves, Stored<T>);
  }
  if constexpr (sizeof(T) > 2) return x;
}

}  // namespace ckreg::cpu::CKREG_ISA
