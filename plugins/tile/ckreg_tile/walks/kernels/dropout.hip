#include <ckreg/philox.hpp>

#include "map.hpp"

using namespace ckreg;

enum { kX, kOut, kMask, kSeed, kOffset, kThreshold, kScale, kPlace };

struct Key {
  unsigned long long seed, offset;
};

// The draws of kCount elements from `place` on, two to a word. kAlignment divides `place`.
template <int kCount, int kAlignment>
CKREG_DEVICE Run<unsigned, 4> draws_from(Index place, Key key) {
  const auto low = philox(place / 8, key.offset, key.seed);
  const auto high = kCount > kAlignment ? philox(place / 8 + 1, key.offset, key.seed) : low;
  unsigned words[8];
#pragma unroll
  for (int w = 0; w < 8; ++w) words[w] = w < 4 ? low[w] : high[w - 4];
#pragma unroll
  for (int step = 4; step >= kAlignment; step /= 2)
#pragma unroll
    for (int w = 0; w < 6; ++w) {
      const unsigned moved = step > 1 ? words[w + step / 2] : words[w] >> 16 | words[w + 1] << 16;
      words[w] = place & step ? moved : words[w];
    }
  return {words[0], words[1], words[2], words[3]};
}

struct Dropout : Map {
  // The places of a pack run along its rows, down its lanes, or neither.
  static constexpr Access kAccess = Slot<kPlace>::kAccess;
  static constexpr bool kAlong = kAccess == kVector,
                        kDown = kAccess == kAcross || kAccess == kUnaligned;
  static constexpr int kRun = kAlong || kDown ? kWidth : 1, kRuns = kRows * kWidth / kRun;
  struct Draws {
    Run<unsigned, 4> of[kRuns];
  };

  CKREG_DEVICE static Draws share(const Operands& operands, const Offsets& offsets) {
    const Key key = {operands.integer<kSeed>(), operands.integer<kOffset>()};
    Draws draws;
#pragma unroll
    for (int idx = 0; idx < kRuns; ++idx) {
      const int row = kAlong ? idx : idx / kWidth, lane = kAlong ? 0 : idx % kWidth;
      const Index place = offsets.at[kPlace] + operands.step<kPlace>(row, lane);
      draws.of[idx] = draws_from<kRun, kAccess == kUnaligned ? 1 : kRun>(place, key);
    }
    return draws;
  }

  CKREG_DEVICE static void apply(const Point& point, const Draws& draws) {
    const int run = kAlong ? point.row : kDown ? point.lane : point.row * kWidth + point.lane;
    const int idx = kAlong ? point.lane : kDown ? point.row : 0;
    const unsigned draw = draws.of[run].at[idx / 2] >> idx % 2 * 16 & 0xFFFF;
    const bool kept = draw >= unsigned(point.operands.integer<kThreshold>());
    point.put<kOut>(point.get<kX>() * (kept ? point.get<kScale>() : 0));
    point.put<kMask>(kept);
  }
};

CKREG_MAP(Dropout)
