// One lane starts the tensor copies. Two would each run ahead, and delay the stage that is due.
#pragma once

#include "stages.hpp"

namespace wgmma {

// The boxes of A (operand 0) or B that hold rows of a tile. The blocks of a cluster that need the
// same ones take turns to load them for all.
template <int kOperand>
class Boxes {
  static constexpr bool kAlongK = kOperand ? Config::kBAlongK : Config::kAAlongK;
  static constexpr int kRows = kOperand ? kBlockN : kBlockM,
                       kSharers = kOperand ? kClusterM : kClusterN;
  static constexpr int kLines = least(kRows, kBoxLines), kTurns = kRows / kLines / kSharers;
  static_assert(kTurns * kLines * kSharers == kRows);

 public:
  CKREG_DEVICE Boxes(const Config::Args& args, const Tile& tile)
      : map_(map_of(args, tile.entry, kOperand)),
        count_(ceil_div(kOperand ? tile.n : tile.m, kLines)) {
    asm volatile("" : "+l"(map_));  // or each copy works it out again
    const GroupSource& source = args.header.source;
    group_ = (kOperand ? source.b_stride : source.a_stride) ? tile.group : 0;
    if (kGated && kOperand && !args.header.gating.interleaved)
      count_ = 2 * ceil_div(tile.n, 2 * kLines);
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      rows_[turn] = (kOperand ? tile.col : tile.row) + box_of(turn) * kLines;
      if constexpr (kGated && kOperand)
        rows_[turn] = columns_of<Config>(args, tile)(box_of(turn) * kLines);
    }
  }

  CKREG_DEVICE int bytes() const { return count_ * kLines * kLineBytes; }

  CKREG_DEVICE void load(const Ring& ring, int k) const {
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      if (box_of(turn) >= count_) break;
      load_box<kSharers>(ring.stage() + kOperand * kBlockM * kLineBytes + box_of(turn) * kBoxBytes,
                         map_, {kAlongK ? k : rows_[turn], kAlongK ? rows_[turn] : k, group_},
                         ring.full());
    }
  }

 private:
  CKREG_DEVICE static int box_of(int turn) { return turn * kSharers + block_idx() % kSharers; }

  const char* map_;
  int count_, group_, rows_[kTurns];
};

CKREG_DEVICE void send_boxes(const Config::Args& args, const Tile& tile, Ring& ring) {
  const Boxes<0> a(args, tile);
  const Boxes<1> b(args, tile);
  int k = tile.first_k;
#pragma unroll 1
  for (int left = steps_of(tile); left > 0; --left, k += kBlockK, ring.advance()) {
    wait(ring.empty(), ring.parity ^ 1);
    arrive_expecting(ring.full(), !kGathers * a.bytes() + b.bytes());
    b.load(ring, k);
    if constexpr (!kGathers) a.load(ring, k);
  }
}

}  // namespace wgmma
