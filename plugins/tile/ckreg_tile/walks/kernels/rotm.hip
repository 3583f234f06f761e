#include "map.hpp"

using namespace ckreg;

enum { kX, kY, kFlag, kH11, kH21, kH12, kH22, kNewX, kNewY };

struct Rotm : Map {
  // Entries that the flag implies may hold anything.
  CKREG_DEVICE static void apply(const Point& point, Shared) {
    const Value x = point.get<kX>(), y = point.get<kY>(), flag = point.get<kFlag>();
    const Value h11 = flag == 0 ? 1 : point.get<kH11>(), h22 = flag == 0 ? 1 : point.get<kH22>();
    const Value h12 = flag > 0 ? 1 : point.get<kH12>(), h21 = flag > 0 ? -1 : point.get<kH21>();
    point.put<kNewX>(flag == -2 ? x : h11 * x + h12 * y);
    point.put<kNewY>(flag == -2 ? y : h21 * x + h22 * y);
  }
};

CKREG_MAP(Rotm)
