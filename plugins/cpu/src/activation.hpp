// Activations on vectors of f32 or f64, within a few ulp of max(1, |x|). NaN stays NaN.
#pragma once

#include "element.hpp"

namespace ckreg::cpu::CKREG_ISA {

// The coefficients start at the constant term.
template <class Real, int kCount>
CKREG_INLINE Vector<Real> polynomial(Vector<Real> x, const Real (&coefficients)[kCount]) {
  Vector<Real> sum = broadcast(coefficients[kCount - 1]);
  CKREG_UNROLL
  for (int i = kCount - 2; i >= 0; --i) sum = multiply_add(sum, x, broadcast(coefficients[i]));
  return sum;
}

// Taylor's series, long enough for |x| <= ln(2) / 2.
template <class Real>
struct ExpSeries {
  Real terms[sizeof(Real) == 4 ? 8 : 14] = {1};

  constexpr ExpSeries() {
    f64 factorial = 1;
    for (unsigned i = 1; i < sizeof terms / sizeof(Real); ++i) terms[i] = 1 / (factorial *= i);
  }
};

// 2^x, which is 0 or infinite a little before the format would need it to be.
template <class Real>
CKREG_INLINE Vector<Real> two_to(Vector<Real> x) {
  using Bits = Vector<std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>>;
  constexpr int kBias = sizeof(Real) == 4 ? 127 : 1023, kPlaces = sizeof(Real) == 4 ? 23 : 52;
  constexpr Real kLn2 = 0.6931471805599453;
  static constexpr ExpSeries<Real> kSeries;
  x = clamp<Real>(x, -kBias, kBias + 1);
  const Vector<Real> rounded = x + kRounder<Real>, fraction = x - (rounded - kRounder<Real>);
  const auto whole_power = Vector<Real>((Bits(rounded) + kBias) << kPlaces);
  return polynomial(fraction * kLn2, kSeries.terms) * whole_power;
}

constexpr f64 kLog2E = 1.4426950408889634;

// The upper tail of the normal distribution at a >= 0, over exp(-a^2 / 2), as a polynomial in
// 4 / (4 + a) - 3 / 4. They are least-squares fits up to a = 6 and 9, where the tails cease to
// count.
constexpr f32 kTailF32[] = {0.221864486, 0.733318783, 1.15538141,   1.23434726,
                            0.80998555,  0.188192124, -0.141325372, -0.0898818953};
constexpr f64 kTailF64[] = {0.2218644925777845,   0.7333188050800818,    1.155378132097513,
                            1.234346544697396,    0.8102306090353713,    0.18819329278890704,
                            -0.1469943524449233,  -0.09166867587105074,  0.0417952484897798,
                            0.033615068144638154, -0.02060171254201568,  -0.010169171653457536,
                            0.012070097474437607, 0.0005813494070444973, -0.0064858450317974966,
                            0.002268048121511029, 0.0034777687003618094};

template <class Real>
CKREG_INLINE Vector<Real> relu(Vector<Real> x) {
  return x < 0 ? Vector<Real>{} : x;
}

template <class Real>
CKREG_INLINE Vector<Real> gelu(Vector<Real> x) {
  const Vector<Real> t = 4 / (4 + (x < 0 ? -x : x)) - Real{0.75};
  Vector<Real> tail = two_to<Real>(x * x * Real(-kLog2E / 2));
  if constexpr (sizeof(Real) == 4) tail *= polynomial(t, kTailF32);
  if constexpr (sizeof(Real) == 8) tail *= polynomial(t, kTailF64);
  return x * (x < 0 ? tail : 1 - tail);
}

// x / 2 * (1 + tanh(y)) is x / (1 + exp(-2 y)).
template <class Real>
CKREG_INLINE Vector<Real> fastgelu(Vector<Real> x) {
  constexpr f64 kLinear = -2 * 0.7978845608028654 * kLog2E;  // the middle factor is sqrt(2 / pi)
  return x / (1 + two_to<Real>(x * (x * x * Real(0.044715 * kLinear) + Real(kLinear))));
}

template <class Real>
CKREG_INLINE Vector<Real> silu(Vector<Real> x) {
  return x / (1 + two_to<Real>(x * Real(-kLog2E)));
}

}  // namespace ckreg::cpu::CKREG_ISA
