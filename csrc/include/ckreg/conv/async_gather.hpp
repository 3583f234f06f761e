// AsyncLoader, with an address and a test for each copy. Padding and the end of K give zeros.
#pragma once

#include <ckreg/conv/operand.hpp>

namespace ckreg::conv {

template <class Operand, class Tile, int kThreads>
class AsyncGather {
  static constexpr bool kAlongK = Operand::kAlongK;
  static_assert(Tile::kAlongK == kAlongK, "it only copies");
  // Up to 8 lanes cover 128 bytes of a line. A thread comes back for the rest of that line, and so
  // has fewer lines to find.
  static constexpr int kChunk = Operand::kChunk, kLanes = least(Tile::kLength / kChunk, 8);
  static constexpr int kAcross = Tile::kLength / (kLanes * kChunk), kLineStep = kThreads / kLanes;
  static constexpr int kDown = ceil_div(Tile::kLines, kLineStep);
  static_assert(kLineStep % 8 == 0 && (kDown == 1 || Tile::kLines % kLineStep == 0));
  static constexpr int kRows = kAlongK ? kDown : kAcross, kDepths = kAlongK ? kAcross : kDown;

 public:
  CKREG_DEVICE AsyncGather(const Operand& operand, unsigned thread)
      : operand_(operand), thread_(thread), k_(operand.first_k) {
    if constexpr (kAlongK)
      find_lines(rows_, [&](unsigned line) { return operand.row(line); });
    else
#pragma unroll
      for (int idx = 0; idx < kRows; ++idx) rows_[idx] = operand.row(position(idx));
  }

  // Starts one of kParts equal shares of a step.
  template <int kParts>
  CKREG_DEVICE void copy(char* tile, int part) {
    if constexpr (!kAlongK && kParts == 1)
      find_lines(depths_, [&](unsigned line) { return operand_.depth(k_ + line); });
#pragma unroll
    for (int d = 0; d < kDepths; ++d) {
      const unsigned k = k_ + (kAlongK ? position(d) : line(d));
      if (kAlongK ? part == 0 : kParts > 1) depths_[d] = operand_.depth(k);
      const Place depth = depths_[d];
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        if ((d * kRows + r) * kParts / (kDepths * kRows) != part) continue;
        if (kLineStep > Tile::kLines && line(0) >= Tile::kLines) continue;
        const int down = kAlongK ? r : d, across = kAlongK ? d : r;
        start(lds_address(tile) + down * kLineStep * Tile::kLineBytes +
                  Tile::offset(line(0), position(across)),
              operand_.address(rows_[r].offset + depth.offset),
              (k < operand_.end_k) & operand_.is_inside(rows_[r], depth));
      }
    }
    if (part == kParts - 1) k_ += Tile::kDepth;
  }

 private:
  // With few channels, the taps of one step and the next read the same bytes, which L1 can keep.
  CKREG_DEVICE static void start(unsigned target, const char* source, bool wanted) {
    if constexpr (CONV_KEEPS_IN_L1)
      asm volatile(
          "{ .reg .pred zeros; setp.eq.b32 zeros, %2, 0;"
          "  cp.async.ca.shared.global.L2::128B [%0], [%1], 16, zeros; }" ::"r"(target),
          "l"(source), "r"(int(wanted))
          : "memory");
    else
      copy_chunk(target, source, wanted);
  }

  // The lanes that share some lines each work out one of them.
  template <class Find>
  CKREG_DEVICE void find_lines(Place (&places)[kDown], Find find) const {
    constexpr bool kShares = !Operand::kIsMatrix && !CONV_WIDE && kDown > 1 && kDown <= kLanes;
    const Place own = find(line(thread_ % kLanes));
    const int first = thread_ % kWaveSize / kLanes * kLanes;
#pragma unroll
    for (int idx = 0; idx < kDown; ++idx)
      places[idx] =
          !kShares ? find(line(idx))
                   : Place{unsigned(shuffle(own.offset, first + idx)),
                           Operand::kIsImage ? unsigned(shuffle(own.coordinates, first + idx)) : 0};
  }

  CKREG_DEVICE unsigned line(int idx) const { return thread_ / kLanes + idx * kLineStep; }
  CKREG_DEVICE unsigned position(int idx) const {
    return (thread_ % kLanes + idx * kLanes) * kChunk;
  }

  const Operand operand_;
  const unsigned thread_;
  unsigned k_;
  Place rows_[kRows], depths_[kDepths];
};

}  // namespace ckreg::conv
