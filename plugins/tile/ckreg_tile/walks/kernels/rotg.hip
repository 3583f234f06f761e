#include "map.hpp"

using namespace ckreg;

enum { kA, kB, kR, kZ, kC, kS };

// Scaled, so that no square overflows or vanishes.
CKREG_DEVICE Real hypotenuse(Real x, Real y) {
  const Real large = maximum(magnitude(x), magnitude(y));
  const Real ratio = math::detail::smaller(magnitude(x), magnitude(y)) / large;
  return large == 0 || large == infinity() ? large : large * math::sqrt(1 + ratio * ratio);
}

template <class T>
struct Rotation {
  T r, z, c, s;
};

CKREG_DEVICE Rotation<Real> rotation(Real a, Real b) {
  if (a == 0 && b == 0) return {0, 0, 1, 0};
  const bool a_leads = magnitude(a) > magnitude(b);
  const Real r = math::detail::with_sign(hypotenuse(a, b), a_leads ? a : b), c = a / r, s = b / r;
  return {r, a_leads ? s : c != 0 ? 1 / c : 1, c, s};
}

CKREG_DEVICE Rotation<Complex<Real>> rotation(Complex<Real> a, Complex<Real> b) {
  if (vanishes(a)) return {b, b, {0, 0}, {1, 0}};
  const Real size = hypotenuse(a.real, a.imag), norm = hypotenuse(size, hypotenuse(b.real, b.imag));
  const Complex<Real> unit = {a.real / size, a.imag / size}, turn = {b.real / norm, -b.imag / norm};
  return {{unit.real * norm, unit.imag * norm}, b, {size / norm, 0}, unit * turn};
}

struct Rotg : Map {
  CKREG_DEVICE static void apply(const Point& point, Shared) {
    const auto found = rotation(point.get<kA>(), point.get<kB>());
    point.put<kR>(found.r);
    point.put<kZ>(found.z);
    point.put<kC>(found.c);
    point.put<kS>(found.s);
  }
};

CKREG_MAP(Rotg)
