#include "map.hpp"

using namespace ckreg;

enum { kX, kY, kC, kS, kNewX, kNewY };

struct Rot : Map {
  CKREG_DEVICE static void apply(const Point& point, Shared) {
    const Value x = point.get<kX>(), y = point.get<kY>(), c = point.get<kC>(), s = point.get<kS>();
    point.put<kNewX>(c * x + s * y);
    point.put<kNewY>(c * y + negated(conjugate(s)) * x);
  }
};

CKREG_MAP(Rot)
