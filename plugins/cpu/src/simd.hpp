// Vectors of CKREG_VECTOR_BYTES bytes, and the arithmetic that the kernels need on them.
//
// This header and those that include it are compiled once for each instruction set. They keep to
// the namespace CKREG_ISA and call no inline function of the standard library, because the linker
// keeps one copy of each inline function and could give the AVX copy to the baseline.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#if CKREG_VECTOR_BYTES == 64 && defined(__AVX512F__)
#define CKREG_AVX512
#include <immintrin.h>
#elif CKREG_VECTOR_BYTES == 32 && defined(__AVX2__)
#define CKREG_AVX2
#include <immintrin.h>
#elif CKREG_VECTOR_BYTES == 16 && defined(__aarch64__)
#define CKREG_NEON
#include <arm_neon.h>
#elif CKREG_VECTOR_BYTES == 16 && defined(__SSE2__)
#define CKREG_SSE2
#include <emmintrin.h>
#endif

#include "split.hpp"

#define CKREG_INLINE [[gnu::always_inline]] inline
// An array of vectors stays in registers only if every loop over it is unrolled.
#define CKREG_UNROLL _Pragma("GCC unroll 16")

namespace ckreg::cpu::CKREG_ISA {

// GCC drops the attribute from a bare alias when it is passed to another template.
template <class T, int kCount>
struct VectorType {
  typedef T type __attribute__((vector_size(sizeof(T) * kCount)));
};

template <class T, int kCount>
using VectorOf = typename VectorType<T, kCount>::type;

template <class Sum>
constexpr int kLanes = CKREG_VECTOR_BYTES / sizeof(Sum);

template <class Sum>
using Vector = VectorOf<Sum, kLanes<Sum>>;

template <class Sum>
using LaneIndices = std::make_integer_sequence<int, kLanes<Sum>>;

constexpr Index min(Index a, Index b) { return a < b ? a : b; }
constexpr Index max(Index a, Index b) { return a > b ? a : b; }
constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

// Calls `function` with `count`, which is from 1 to kMax, as a constant.
template <int kMax, class Function>
CKREG_INLINE void with_constant(Index count, Function function) {
  if constexpr (kMax > 1) {
    if (count < kMax) return with_constant<kMax - 1>(count, function);
  }
  function.template operator()<kMax>();
}

// A hint, which reads nothing and cannot fault, so the address may lie outside the array.
CKREG_INLINE void prefetch(const void* base, Index bytes) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(base) + bytes), 0,
                     2);
}

template <class Sum>
CKREG_INLINE Vector<Sum> broadcast(Sum value) {
  return value - Vector<Sum>{};  // subtracting zero changes nothing, whereas adding it loses -0
}

template <class T>
CKREG_INLINE Vector<T> lane_numbers() {
  return []<int... kLane>(std::integer_sequence<int, kLane...>) {
    return Vector<T>{kLane...};
  }(LaneIndices<T>{});
}

// NaN stays NaN.
template <class Real>
CKREG_INLINE Vector<Real> clamp(Vector<Real> x, Real least, Real most) {
  const Vector<Real> floor = broadcast(least), ceiling = broadcast(most);
  x = floor > x ? floor : x;
  return ceiling < x ? ceiling : x;
}

// Adding this rounds a much smaller number to a whole one, which the low bits of the sum then hold.
template <class Real>
constexpr Real kRounder = sizeof(Real) == 4 ? 0x1.8p23 : 0x1.8p52;

// Each lane of a and of b holds two signed 16-bit numbers. Both products are added to c.
CKREG_INLINE Vector<uint32_t> multiply_add(Vector<uint32_t> a, Vector<uint32_t> b,
                                           Vector<uint32_t> c) {
  using V = Vector<uint32_t>;
#if defined(CKREG_AVX512) || defined(CKREG_AVX2)
  V products;
  asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
               : "+v"(c), "=&v"(products)
               : "v"(a), "v"(b));
  return c;
#elif defined(CKREG_NEON)
  const int16x8_t x = int16x8_t(a), y = int16x8_t(b);
  return c + V(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
#elif defined(CKREG_SSE2)
  return c + V(_mm_madd_epi16(__m128i(a), __m128i(b)));
#else
  const auto high = [](V x) { return V(Vector<int32_t>(x) >> 16); };
  return c + high(a) * high(b) + high(a << 16) * high(b << 16);
#endif
}

// a * b + c. Fused by name, since a compiler may fuse one tile shape and not another.
template <class V>
CKREG_INLINE V multiply_add(V a, V b, V c) {
  [[maybe_unused]] constexpr bool kSingle = sizeof(a[0]) == 4;
#if defined(CKREG_AVX512) || defined(CKREG_AVX2)
  // Given the intrinsic, GCC reorders an unrolled loop until it has to spill a sum.
  if constexpr (kSingle) asm volatile("vfmadd231ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  if constexpr (!kSingle) asm volatile("vfmadd231pd %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  return c;
#elif defined(CKREG_NEON)
  if constexpr (kSingle) return vfmaq_f32(c, a, b);
  if constexpr (!kSingle) return vfmaq_f64(c, a, b);
#else
  return a * b + c;
#endif
}

template <class V, int... kLane>
CKREG_INLINE auto sum_lanes(V v, std::integer_sequence<int, kLane...>) {
  constexpr int kHalf = sizeof...(kLane);
  if constexpr (kHalf == 1) {
    return v[0] + v[1];
  } else {
    return sum_lanes(
        __builtin_shufflevector(v, v, kLane...) + __builtin_shufflevector(v, v, kLane + kHalf...),
        std::make_integer_sequence<int, kHalf / 2>{});
  }
}

template <class Sum>
CKREG_INLINE Sum sum_lanes(Vector<Sum> v) {
  return sum_lanes(v, std::make_integer_sequence<int, kLanes<Sum> / 2>{});
}

// Within each span of kSpan lanes, alternates runs of kRun lanes from a and b. The lower halves of
// the spans end in a, and the upper halves in b.
template <int kRun, int kSpan, class V, int... kLane>
CKREG_INLINE void interleave(V& a, V& b, std::integer_sequence<int, kLane...>) {
  constexpr auto source = [](int lane) {
    const int run = lane % kSpan / kRun;
    return run % 2 * int{sizeof...(kLane)} + lane / kSpan * kSpan + run / 2 * kRun + lane % kRun;
  };
  const V lower = __builtin_shufflevector(a, b, source(kLane)...);
  b = __builtin_shufflevector(a, b, source(kLane) + kSpan / 2 ...);
  a = lower;
}

// Transposes a square of vectors. The steps below 16 bytes stay inside 16-byte spans, where each
// shuffle is one cheap instruction.
template <class Sum, int kDistance = kLanes<Sum> / 2>
CKREG_INLINE void transpose(Vector<Sum> (&rows)[kLanes<Sum>]) {
  constexpr int kSpan = 16 / sizeof(Sum);
  CKREG_UNROLL
  for (int i = 0; i < kLanes<Sum>; ++i) {
    if (i & kDistance) continue;
    if constexpr (kDistance >= kSpan) {
      interleave<kDistance, 2 * kDistance>(rows[i], rows[i + kDistance], LaneIndices<Sum>{});
    } else {
      interleave<1, kSpan>(rows[i], rows[i + kDistance], LaneIndices<Sum>{});
    }
  }
  if constexpr (kDistance > 1) transpose<Sum, kDistance / 2>(rows);
}

}  // namespace ckreg::cpu::CKREG_ISA
