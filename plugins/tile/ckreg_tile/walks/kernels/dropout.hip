// The draws are those of ckreg.ops.philox.
#include "map.hpp"

using namespace ckreg;

enum { kX, kOut, kMask, kSeed, kOffset, kThreshold, kScale, kPlace };

struct Key {
  unsigned long long seed, offset;
};

CKREG_DEVICE Run<unsigned, 4> philox(unsigned long long counter, Key key) {
  unsigned x0 = counter, x1 = counter >> 32, x2 = key.offset, x3 = key.offset >> 32;
#pragma unroll
  for (unsigned round = 0; round < 7; ++round) {
    const unsigned long long first = 0xD2511F53ull * x0, second = 0xCD9E8D57ull * x2;
    x0 = unsigned(second >> 32) ^ x1 ^ (unsigned(key.seed) + round * 0x9E3779B9);
    x2 = unsigned(first >> 32) ^ x3 ^ (unsigned(key.seed >> 32) + round * 0xBB67AE85);
    x1 = second;
    x3 = first;
  }
  return {x0, x1, x2, x3};
}

// The draws of kCount elements from `place` on, two to a word. kAlignment divides `place`.
template <int kCount, int kAlignment>
CKREG_DEVICE Run<unsigned, 4> draws_from(Index place, Key key) {
  const auto low = philox(place / 8, key);
  const auto high = kCount > kAlignment ? philox(place / 8 + 1, key) : low;
  unsigned words[8];
#pragma unroll
  for (int w = 0; w < 8; ++w) words[w] = w < 4 ? low.at[w] : high.at[w - 4];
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
