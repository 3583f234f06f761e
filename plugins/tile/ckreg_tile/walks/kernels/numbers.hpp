// The type that a kernel computes in, and conversions between it and any element.
#pragma once

#include <ckreg/math.hpp>
#include <ckreg/value.hpp>

namespace ckreg {

using Value = COMPUTE::Item;
using Real = Choose<kSame<COMPUTE, F64> || kSame<COMPUTE, C128>, double, float>;

template <class Element>
constexpr bool kIsFp8 = false;
template <int kMantissa, bool kFnuz>
constexpr bool kIsFp8<Fp8<kMantissa, kFnuz>> = true;

template <class T>
CKREG_DEVICE T conjugate(T x) {
  if constexpr (kIsComplex<T>) x.imag = -x.imag;
  return x;
}

template <class T>
CKREG_DEVICE T negated(T x) {
  if constexpr (kIsComplex<T>)
    return {-x.real, -x.imag};
  else
    return -x;
}

template <class T>
CKREG_DEVICE bool vanishes(T x) {
  if constexpr (kIsComplex<T>)
    return x.real == 0 && x.imag == 0;
  else
    return x == 0;
}

// Any struct as the words that registers, shuffles and LDS hold.
template <class T>
struct WordsOf {
  static constexpr int kCount = sizeof(T) / 4;
  unsigned at[kCount];
};

// Word by word, since a choice between structs would keep them in memory.
template <class T>
CKREG_DEVICE T pick(bool condition, T yes, T no) {
  auto words = bits_as<WordsOf<T>>(yes);
  const auto others = bits_as<WordsOf<T>>(no);
#pragma unroll
  for (int w = 0; w < WordsOf<T>::kCount; ++w) words.at[w] = condition ? words.at[w] : others.at[w];
  return bits_as<T>(words);
}

template <class To, class From>
CKREG_DEVICE To number_as(From x) {
  if constexpr (kIsComplex<To> && kIsComplex<From>)
    return {decltype(To::real)(x.real), decltype(To::real)(x.imag)};
  else if constexpr (kIsComplex<To>)
    return {decltype(To::real)(x), 0};
  else if constexpr (kIsComplex<From>)
    return x.real;
  else
    return x;
}

CKREG_DEVICE Real infinity() { return bits_to_f32(0x7F800000); }
CKREG_DEVICE Real magnitude(Real x) { return math::detail::magnitude(x); }

// NaN if either is. In f32 it is one instruction on NVIDIA and on recent AMD GPUs.
CKREG_DEVICE float maximum(float a, float b) {
#if defined(__HIP__)
  return __builtin_elementwise_maximum(a, b);
#else
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#endif
}
CKREG_DEVICE double maximum(double a, double b) { return a > b || a != a ? a : b; }

template <class Element>
CKREG_DEVICE Value widened(typename Element::Item item) {
  if constexpr (kIsFp8<Element>)
    return Element::decode(item);
  else if constexpr (kSame<Element, I8> || Element::kBytes == 2)
    return number_as<Value>(to_value<float>(Element{}, item));
  else
    return number_as<Value>(item);
}

// To nearest even. Integers and fp8 saturate, and NaN becomes the integer 0.
template <class Element>
CKREG_DEVICE typename Element::Item narrowed(Value value) {
  using Item = typename Element::Item;
  if constexpr (kIsComplex<Value>) {
    return number_as<Item>(value);
  } else if constexpr (kIsFp8<Element>) {
    return Element::encode(narrow_to_f32(number_as<Real>(value)));
  } else if constexpr (Element::kBytes == 1) {
    constexpr Real kLeast = kSame<Element, I8> ? -128 : 0;
    const Real x = number_as<Real>(value), above = x < kLeast ? kLeast : x == x ? x : 0;
    return int(math::detail::nearest(math::detail::smaller(above, kLeast + 255)));
  } else if constexpr (kSame<Element, I64>) {
    const double x = number_as<double>(value);
    constexpr long long kMost = 0x7FFFFFFFFFFFFFFF;
    return x >= 0x1p63 ? kMost : x <= -0x1p63 ? -kMost - 1 : x == x ? Item(round_to_even(x)) : 0;
  } else {
    return to_item(Element{}, number_as<Real>(value));
  }
}

}  // namespace ckreg
