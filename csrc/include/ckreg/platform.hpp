// The few things that differ between HIP and CUDA. Neither vendor's headers are needed.
#pragma once

#if defined(__HIP__)
#include <ckreg/platform_hip.hpp>
#else
#include <ckreg/platform_cuda.hpp>
#endif

namespace ckreg {

template <bool kCondition, class Then, class Else>
struct Choice {
  using Type = Then;
};
template <class Then, class Else>
struct Choice<false, Then, Else> {
  using Type = Else;
};
template <bool kCondition, class Then, class Else>
using Choose = typename Choice<kCondition, Then, Else>::Type;

CKREG_DEVICE constexpr int least(int a, int b) { return a < b ? a : b; }
CKREG_DEVICE constexpr int greatest(int a, int b) { return a > b ? a : b; }
CKREG_DEVICE constexpr int clamp(int value, int low, int high) {
  return least(greatest(value, low), high);
}
// Unsigned, so that sizes up to 2^31 - 1 do not overflow.
CKREG_DEVICE constexpr int ceil_div(unsigned a, unsigned b) { return (a + b - 1) / b; }

// The thread's index, given a condition that never holds but that the compiler cannot judge. It
// keeps what follows from the index inside the loop over tiles, where it would otherwise be
// computed once and held in some 40 registers.
CKREG_DEVICE unsigned thread_afresh(bool never) { return thread_idx() + never; }

template <class T>
CKREG_DEVICE T load_global(const char* address) {
  return *(const CKREG_GLOBAL T*)address;
}

template <class T>
CKREG_DEVICE void store_global(char* address, T value) {
  *(CKREG_GLOBAL T*)address = value;
}

template <class T>
CKREG_DEVICE T load_lds(const char* address) {
  return *(const T*)address;
}

template <class T>
CKREG_DEVICE void store_lds(char* address, T value) {
  *(T*)address = value;
}

}  // namespace ckreg
