// RESULTS has an expression for each output, in terms of INPUT(k).
#include "functions.hpp"
#include "map.hpp"

using namespace ckreg;

#define INPUT(k) point.get<k>()

struct Elementwise : Map {
  CKREG_DEVICE static void apply(const Point& point, Shared) {
    const Value results[] = {RESULTS};
    constexpr int kCount = sizeof results / sizeof(Value);
#pragma unroll
    for (int idx = 0; idx < kCount; ++idx)
      point.results.of[kSlots - kCount + idx].at[point.lane] = results[idx];
  }
};

CKREG_MAP(Elementwise)
