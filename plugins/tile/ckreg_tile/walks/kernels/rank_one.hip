// ger and syr. SIDE is 0 for the whole matrix, -1 for the upper triangle and 1 for the lower.
#include "map.hpp"

using namespace ckreg;

enum { kA, kX, kY, kAlpha, kOut, kDiagonal = kSlots - 1 };

struct RankOne : Map {
  CKREG_DEVICE static bool skips(const Offsets& offsets) {
    return IN_PLACE && SIDE * offsets.at[kDiagonal] <= -kWidth;
  }

  CKREG_DEVICE static void apply(const Point& point, Shared) {
    const Value a = point.get<kA>(), y = point.get<kY>(), alpha = point.get<kAlpha>();
    const Value sum = a + alpha * point.get<kX>() * (CONJUGATES ? conjugate(y) : y);
    const bool inside = SIDE == 0 || SIDE * point.counter<kDiagonal>() >= 0;
    point.put<kOut>(pick(inside && !vanishes(alpha), sum, a));
  }
};

CKREG_MAP(RankOne)
