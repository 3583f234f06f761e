// Loads that widen and stores that narrow. None touches a byte outside the elements it is given.
#pragma once

#include "convert.hpp"

namespace ckreg::cpu::CKREG_ISA {

template <class T>
CKREG_INLINE Vector<SumOf<T>> load(const T* source) {
  Stored<T> stored;
  __builtin_memcpy(&stored, source, sizeof stored);
  return widen<T>(stored);
}

// Loads two vectors of fp8. One vector of f16 holds them both, which halves the work on their bits.
template <class T>
CKREG_INLINE void load_two(const T* source, Floats& first, Floats& second) {
  Bytes<2 * kItems<T>> stored;
  __builtin_memcpy(&stored, source, sizeof stored);
  const auto both = fp8_to_f16<T, 2 * kItems<T>>(stored);
  [&]<int... kLane>(std::integer_sequence<int, kLane...>) __attribute__((always_inline)) {
    first = widen_f16(__builtin_shufflevector(both, both, kLane...));
#if defined(CKREG_AVX2)  // GCC would choose a slower shuffle
    second = widen_f16(Halves(_mm256_extracti128_si256(__m256i(both), 1)));
#else
    second = widen_f16(__builtin_shufflevector(both, both, kLane + kItems<T>...));
#endif
  }(LaneIndices<f32>{});
}

template <class T>
CKREG_INLINE void store(T* target, Vector<SumOf<T>> sums) {
  const Stored<T> stored = narrow<T>(sums);
  __builtin_memcpy(target, &stored, sizeof stored);
}

template <class T, int kRoom>
[[gnu::noinline]] const T* copy_padded(T (&target)[kRoom], const T* source, Index count) {
  __builtin_memset(target, 0, sizeof target);
  __builtin_memcpy(target, source, count * sizeof(T));
  return target;
}

// Copies fewer elements than a vector has, in pieces of constant size.
template <class T>
CKREG_INLINE void copy_few(T* target, const T* source, int count) {
  CKREG_UNROLL
  for (int piece = kItems<T> / 2; piece > 0; piece /= 2) {
    if (!(count & piece)) continue;
    __builtin_memcpy(target, source, piece * sizeof(T));
    target += piece;
    source += piece;
  }
}

// Loads from 1 to kItems - 1 elements. The other lanes are zero.
template <class T>
CKREG_INLINE Vector<SumOf<T>> load_few(const T* source, int count) {
  T elements[kItems<T>] = {};
  copy_few(elements, source, count);
  return load(elements);
}

#if defined(CKREG_AVX512) || defined(CKREG_AVX2)
template <class T>
  requires(sizeof(T) > 1)
CKREG_INLINE Vector<SumOf<T>> load_few(const T* source, int count) {
#if defined(CKREG_AVX512)
  const unsigned mask = (1u << count) - 1;
  if constexpr (sizeof(T) == 2) return widen<T>(Halves(_mm256_maskz_loadu_epi16(mask, source)));
  if constexpr (sizeof(T) == 4) return Vector<T>(_mm512_maskz_loadu_ps(mask, source));
  if constexpr (sizeof(T) == 8) return _mm512_maskz_loadu_pd(mask, source);
#else
  if constexpr (sizeof(T) == 2) {
    // Masks cover pairs, so the last element, which may have no partner, is loaded by itself.
    const auto is_pair = VectorOf<int, 4>{1, 3, 5, 7} < count;
    const auto is_last = Halves{1, 2, 3, 4, 5, 6, 7, 8} == static_cast<uint16_t>(count);
    const auto pairs = _mm_maskload_epi32(reinterpret_cast<const int*>(source), __m128i(is_pair));
    return widen<T>(Halves(pairs) | (Halves(is_last) & static_cast<uint16_t>(source[count - 1])));
  } else {
    const auto mask = VectorOf<int, 8>{0, 1, 2, 3, 4, 5, 6, 7} < count * int{sizeof(T) / 4};
    return Vector<T>(_mm256_maskload_ps(reinterpret_cast<const f32*>(source), __m256i(mask)));
  }
#endif
}
#endif

// Loads a whole vector, or `count` elements if that is fewer.
template <class T>
CKREG_INLINE Vector<SumOf<T>> load_some(const T* source, Index count) {
  return count < kItems<T> ? load_few(source, count) : load(source);
}

// Stores from 1 to kLanes - 1 elements. AVX2's masked store is microcoded on AMD, and slower.
template <class T>
CKREG_INLINE void store_few(T* target, Vector<SumOf<T>> sums, int count) {
#if defined(CKREG_AVX512)
  const unsigned mask = (1u << count) - 1;
  if constexpr (sizeof(T) == 1) _mm_mask_storeu_epi8(target, mask, __m128i(narrow<T>(sums)));
  if constexpr (sizeof(T) == 2) _mm256_mask_storeu_epi16(target, mask, __m256i(narrow<T>(sums)));
  if constexpr (sizeof(T) == 4) _mm512_mask_storeu_ps(target, mask, sums);
  if constexpr (sizeof(T) == 8) _mm512_mask_storeu_pd(target, mask, sums);
#else
  T elements[kLanes<SumOf<T>>];
  store(elements, sums);
  copy_few(target, elements, count);
#endif
}

// Loads from 1 to kLanes elements at any stride. The other lanes are zero.
template <class T>
CKREG_INLINE Vector<SumOf<T>> gather(const T* source, Index stride, Index count) {
  T elements[kLanes<SumOf<T>>] = {};
  for (Index i = 0; i < count; ++i) elements[i] = source[i * stride];
  return load(elements);
}

template <class T>
CKREG_INLINE void scatter(T* target, Index stride, Vector<SumOf<T>> sums, Index count) {
  T elements[kLanes<SumOf<T>>];
  store(elements, sums);
  for (Index i = 0; i < count; ++i) target[i * stride] = elements[i];
}

}  // namespace ckreg::cpu::CKREG_ISA
