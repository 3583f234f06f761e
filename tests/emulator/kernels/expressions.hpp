// Evaluates an expression for each lane, and for each workgroup, which puts it on the scalar ALU.
#pragma once

#include "common.hpp"

using u16x2 = Vector<u16, 2>;
using i16x2 = Vector<i16, 2>;
using u8x4 = Vector<u8, 4>;
using i8x2 = Vector<i8, 2>;
using i32x2 = Vector<i32, 2>;
using i8x4 = Vector<i8, 4>;
using f16x2 = Vector<f16, 2>;
using bf16x2 = Vector<bf16, 2>;
using f32x2 = Vector<f32, 2>;

template <class T>
DEVICE i32 word(T value) {
  return __builtin_bit_cast(i32, value);
}

template <class T>
DEVICE i32 exponent_of(T value) {
  i32 exponent;
  sizeof(T) == 8 ? __builtin_frexp(value, &exponent) : __builtin_frexpf(value, &exponent);
  return exponent;
}

#define EVALUATE(name, index, In, Out, ...)                           \
  KERNEL name(const In* __restrict__ inputs, Out* __restrict__ out) { \
    const int i = index;                                              \
    const In* row = inputs + 4 * i;                                   \
    [[maybe_unused]] const In a = row[0], b = row[1], c = row[2];     \
    out[i] = __VA_ARGS__;                                             \
  }

#define EXPRESSION(name, ...)                              \
  EVALUATE(name##_lanes, GROUP * 64 + THREAD, __VA_ARGS__) \
  EVALUATE(name##_groups, GROUP, __VA_ARGS__)
