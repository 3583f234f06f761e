#include "map.hpp"

using namespace ckreg;

enum { kD1, kD2, kX1, kY1, kNewD1, kNewD2, kNewX1, kFlag, kH11, kH21, kH12, kH22 };

struct Modified {
  Real d1, d2, x1, flag, h11, h21, h12, h22;
};

// Brings d inside (4096^-2, 4096^2), and returns the root of what it was divided by.
CKREG_DEVICE Real rescale(Real& d) {
  constexpr Real kGamma = 4096, kSquare = kGamma * kGamma;
  Real factor = 1;
  for (; d != 0 && magnitude(d) <= 1 / kSquare; d *= kSquare) factor /= kGamma;
  for (; magnitude(d) >= kSquare && magnitude(d) < infinity(); d /= kSquare) factor *= kGamma;
  return factor;
}

CKREG_DEVICE Modified modified(Real d1, Real d2, Real x1, Real y1) {
  const Modified nothing = {0, 0, 0, -1, 0, 0, 0, 0};
  const Real p1 = d1 * x1, p2 = d2 * y1;
  if (d1 < 0) return nothing;
  if (p2 == 0) return {d1, d2, x1, -2, 0, 0, 0, 0};
  const bool first_leads = magnitude(p1 * x1) > magnitude(p2 * y1);
  const Real h11 = first_leads ? 1 : p1 / p2, h22 = first_leads ? 1 : x1 / y1;
  const Real h21 = first_leads ? -y1 / x1 : -1, h12 = first_leads ? p2 / p1 : 1;
  const Real u = h11 * h22 - h12 * h21;
  if (first_leads ? u <= 0 : d2 < 0) return nothing;
  Real e1 = (first_leads ? d1 : d2) / u, e2 = (first_leads ? d2 : d1) / u;
  const Real x = (first_leads ? x1 : y1) * u, top = rescale(e1), bottom = rescale(e2);
  if (top != 1 || bottom != 1)
    return {e1, e2, x * top, -1, h11 * top, h21 * bottom, h12 * top, h22 * bottom};
  if (first_leads) return {e1, e2, x, 0, 0, h21, h12, 0};
  return {e1, e2, x, 1, h11, 0, 0, h22};
}

struct Rotmg : Map {
  CKREG_DEVICE static void apply(const Point& point, Shared) {
    const auto found = bits_as<Run<Real, 8>>(
        modified(point.get<kD1>(), point.get<kD2>(), point.get<kX1>(), point.get<kY1>()));
#pragma unroll
    for (int idx = 0; idx < 8; ++idx) point.results.of[kNewD1 + idx].at[point.lane] = found.at[idx];
  }
};

CKREG_MAP(Rotmg)
