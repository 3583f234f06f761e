// Device maths for float and double. It needs no device library, and both vendors run this code.
//
// Bounds are in ulp of the exact result, except that an activation's is in ulp of its argument.
// They hold for hardware whose exp2 is good to 2 ulp and whose reciprocal is good to 1.
#pragma once

#include <ckreg/platform.hpp>

namespace ckreg::math {
namespace detail {

// The operations that both compilers turn into instructions with no library.
#if defined(__HIP__)
#define CKREG_BUILTIN(name) __builtin_##name
#else
#define CKREG_BUILTIN(name) ::name
#endif
#define CKREG_OVERLOAD(ours, name)               \
  template <class T, class... Rest>              \
  CKREG_DEVICE T ours(T x, Rest... rest) {       \
    if constexpr (sizeof(T) == 4) {              \
      return CKREG_BUILTIN(name##f)(x, rest...); \
    } else {                                     \
      return CKREG_BUILTIN(name)(x, rest...);    \
    }                                            \
  }
CKREG_OVERLOAD(magnitude, fabs)
CKREG_OVERLOAD(with_sign, copysign)
CKREG_OVERLOAD(smaller, fmin)
CKREG_OVERLOAD(larger, fmax)
CKREG_OVERLOAD(nearest, rint)
CKREG_OVERLOAD(multiply_add, fma)
CKREG_OVERLOAD(scale, ldexp)
CKREG_OVERLOAD(mantissa, frexp)
CKREG_OVERLOAD(root, sqrt)
#undef CKREG_OVERLOAD
#undef CKREG_BUILTIN

// One instruction each. They flush subnormal arguments and results to zero.
#if defined(__HIP__)
CKREG_DEVICE float two_to(float x) { return __builtin_amdgcn_exp2f(x); }
CKREG_DEVICE float reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
#else
CKREG_DEVICE float two_to(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
CKREG_DEVICE float reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
#endif

CKREG_DEVICE float quotient(float a, float b) { return a * reciprocal(b); }
CKREG_DEVICE double quotient(double a, double b) { return a / b; }

constexpr double kLn2 = 0.6931471805599453;
constexpr double kLog2E = 1.4426950408889634;
constexpr double kSqrtHalf = 0.7071067811865476;

// What rounding ln 2 to a T leaves over.
template <class T>
CKREG_DEVICE constexpr T ln2_rest() {
  return T(kLn2 - T(kLn2) + 2.3190468138462996e-17);
}

// The coefficients start at the constant term.
template <class T, class... Rest>
CKREG_DEVICE T polynomial(T x, double first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return T(first);
  } else {
    return multiply_add(polynomial(x, rest...), x, T(first));
  }
}

// 1/kFirst! + x/(kFirst + 1)! + ..., up to the term with kLast!.
template <int kFirst, int kLast, long long kFactorial, class T>
CKREG_DEVICE T exp_series(T x) {
  constexpr T kTerm = T(1.0 / kFactorial);
  if constexpr (kFirst == kLast) {
    return kTerm;
  } else {
    return multiply_add(exp_series<kFirst + 1, kLast, kFactorial*(kFirst + 1)>(x), x, kTerm);
  }
}

// e^x = 2^exponent * (1 + excess)
template <class T>
struct Power {
  int exponent;
  T excess;
};

// For an x that is neither NaN nor huge.
template <class T>
CKREG_DEVICE Power<T> split_exp(T x) {
  const T n = nearest(x * T(kLog2E));
  const T r = multiply_add(n, -ln2_rest<T>(), multiply_add(n, T(-kLn2), x));  // |r| < 0.35
  return {int(n), multiply_add(r * r, exp_series<2, (sizeof(T) == 4 ? 7 : 13), 2>(r), r)};
}

}  // namespace detail

// 1 ulp.
template <class T>
CKREG_DEVICE T sqrt(T x) {
  return detail::root(x);
}

// 4 ulp.
CKREG_DEVICE float exp(float x) {
  using namespace detail;
  // The whole part goes round the instruction, which gives no subnormals.
  const float n = nearest(smaller(larger(x * float(kLog2E), -160.f), 160.f));
  const float fraction =
      multiply_add(x, float(kLog2E - float(kLog2E)), multiply_add(x, float(kLog2E), -n));
  return scale(two_to(fraction), int(n));
}

// 1.5 ulp.
CKREG_DEVICE double exp(double x) {
  using namespace detail;
  const Power<double> power = split_exp(smaller(larger(x, -750.0), 750.0));
  return x == x ? scale(1 + power.excess, power.exponent) : x;
}

// 2 ulp. NVIDIA's log2 instruction would lose all relative accuracy near 1.
template <class T>
CKREG_DEVICE T log(T x) {
  using namespace detail;
  int exponent;
  const T m = mantissa(x, &exponent);
  const bool low = m < T(kSqrtHalf);
  const T n = T(exponent - low), f = (low ? m + m : m) - 1;
  // log(1 + f) = 2 atanh(s) = f - s * (f - z * series), with |s| < 0.172.
  const T s = quotient(f, f + 2), z = s * s;
  const T series = sizeof(T) == 4 ? polynomial(z, 2. / 3, 2. / 5, 2. / 7, 2. / 9)
                                  : polynomial(z, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13,
                                               2. / 15, 2. / 17, 2. / 19, 2. / 21);
  const T rest = multiply_add(s, multiply_add(z, series, -f), f);
  const T result = multiply_add(n, T(kLn2), multiply_add(n, ln2_rest<T>(), rest));
  const T infinity = bits_to_f32(0x7F800000), nan = bits_to_f32(0x7FC00000);
  return x == 0 ? -infinity : x < 0 ? nan : x < infinity ? result : x;
}

// 5 ulp for float and 3 for double.
template <class T>
CKREG_DEVICE T tanh(T x) {
  using namespace detail;
  const Power<T> power = split_exp(larger(-2 * magnitude(x), T(-40)));
  const T whole = scale(T(1), power.exponent);
  const T t = multiply_add(whole, power.excess, whole - 1);  // e^(-2|x|) - 1
  return x == x ? with_sign(smaller(quotient(-t, t + 2), T(1)), x) : x;
}

namespace detail {

CKREG_DEVICE double two_to(double x) { return math::exp(x * kLn2); }

// The chance that a standard normal variable exceeds a >= 0. The coefficients here and in erf are
// least-squares fits at Chebyshev nodes.
CKREG_DEVICE float normal_tail(float a) {
  // Fitted up to 6. From there on it falls steadily, so a needs no clamp.
  return two_to(polynomial(a, -1, -1.1511104, -0.45915183, -0.05269511, 0.0073806713,
                           -0.00039504524, -7.593984e-05, 1.6029833e-05, -9.149808e-07));
}

CKREG_DEVICE double normal_tail(double a) {
  a = smaller(a, 40.0);
  return math::exp(-0.5 * a * a) *
         polynomial(a / (a + 4), 0.5, -1.595769121605734, 2.4042308783949933, -2.1065377702281216,
                    0.8719249351016988, 0.10515925302909812, -0.2090863871302354,
                    -0.024397679913093082, 0.05405798158385122, 0.017656773952635624,
                    -0.009538058186163626, -0.015497038968855938, 0.012146127444345513,
                    -0.016413204510031445, 0.022860135975570784, -0.013790108492556607,
                    0.002993274420606266);
}

// x / (1 + 2^y)
template <class T>
CKREG_DEVICE T gate(T x, T y) {
  return quotient(x, 1 + two_to(y));
}

}  // namespace detail

// 3 ulp.
template <class T>
CKREG_DEVICE T erf(T x) {
  using namespace detail;
  const T a = magnitude(x), z = x * x;
  // erf(x) / x - 1, for |x| < 1
  const T excess =
      sizeof(T) == 4
          ? polynomial(z, 0.12837917, -0.3761263, 0.11283625, -0.026855262, 0.005190866,
                       -0.00080312864, 7.920748e-05)
          : polynomial(z, 0.1283791670955126, -0.3761263890318361, 0.11283791670946784,
                       -0.02686617064345555, 0.005223977608593663, -0.0008548326036454629,
                       0.00012055296522657555, -1.4924764956644223e-05, 1.644774134004539e-06,
                       -1.6210725642429644e-07, 1.372910354882887e-08, -7.811731924424338e-10);
  const T far = with_sign(1 - 2 * normal_tail(a * T(2 * kSqrtHalf)), x);
  return a >= 1 ? far : multiply_add(x, excess, x);
}

// Exact. NaN stays NaN.
template <class T>
CKREG_DEVICE T relu(T x) {
  return x < 0 ? T(0) : x;
}

// The next three keep three digits of their small results down to x = -4.5, and give NaN for -inf.

// x/2 * (1 + erf(x / sqrt(2))). 4 ulp of x.
template <class T>
CKREG_DEVICE T gelu(T x) {
  const T tail = detail::normal_tail(detail::magnitude(x));
  return x * (x < 0 ? tail : 1 - tail);
}

// x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3))). 4 ulp of x.
template <class T>
CKREG_DEVICE T fastgelu(T x) {
  constexpr double kSlope = -1.5957691216057308 * detail::kLog2E;  // 2 sqrt(2/pi)
  return detail::gate(x, x * detail::polynomial(x * x, kSlope, 0.044715 * kSlope));
}

// x / (1 + e^-x). 4 ulp of x.
template <class T>
CKREG_DEVICE T silu(T x) {
  return detail::gate(x, x * T(-detail::kLog2E));
}

}  // namespace ckreg::math
