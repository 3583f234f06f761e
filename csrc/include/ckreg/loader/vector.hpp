// Loads up to 16 bytes at once into registers. See element.hpp for what a loader is.
//
// Lines must be contiguous, and a tile's lines must lie within 4 GiB after its first.
#pragma once

#include <ckreg/loader/window.hpp>

namespace ckreg {

template <class Tile, bool kAlongK, int kThreads>
class VectorLoader {
  static constexpr bool kTransposes = Tile::kAlongK != kAlongK;
  static constexpr int kLines = kAlongK ? Tile::kRows : Tile::kDepth;
  static constexpr int kLength = kAlongK ? Tile::kDepth : Tile::kRows;
  static constexpr int kShare = kLines * kLength / kThreads;
  // A thread moves patches of kHeight lines by kWidth elements. Transposed patches wider than 4
  // would put the LDS writes of neighbouring lanes 8 rows apart, in the same banks.
  static constexpr int kHeight = kTransposes ? least(4, kShare / 2) : 1;
  static constexpr int kWidth = least(kTransposes ? 4 : 8, kShare / kHeight);
  static constexpr int kPatches = kShare / (kHeight * kWidth);
  static_assert(kShare >= 4 && kPatches * kHeight * kWidth * kThreads == kLines * kLength);
  using Words = Vec<unsigned, kWidth / 2>;

 public:
  using Source = Window<Tile::kDepth, kAlongK>;
  static constexpr int kLoads = kPatches * kHeight, kStores = kPatches * (kTransposes ? kWidth : 1);

  // Threads beyond the last row read rows that exist, so that whole steps need no masks.
  CKREG_DEVICE VectorLoader(const Source& source, unsigned thread)
      : source_(source), thread_(thread) {
#pragma unroll
    for (int p = 0; p < kPatches; ++p) {
      const unsigned first = kAlongK ? least(line(p), source.rows - 1) : line(p);
      const unsigned start = kAlongK || position(p) < source.rows ? position(p) : 0;
      offsets_[p] = first * (unsigned)source.line_stride() + start * kElementBytes;
    }
  }

  CKREG_DEVICE int whole_steps() const {
    return kAlongK || source_.rows % kWidth == 0 ? source_.k / Tile::kDepth : 0;
  }

  template <bool kWhole>
  CKREG_DEVICE void load() {
#pragma unroll
    for (int p = 0; p < kPatches; ++p)
#pragma unroll
      for (int h = 0; h < kHeight; ++h) {
        const char* base = source_.data + h * source_.line_stride();
        const int count = kAlongK || line(p) + h < source_.k ? source_.length() - position(p) : 0;
        if (kWhole || count >= kWidth)
          staged_[p][h] = load_global_words<kWidth / 2>(base, offsets_[p]);
        else
          staged_[p][h] = load_part(base + offsets_[p], count);
      }
    source_.advance_contiguous();
  }

  CKREG_DEVICE void store(char* tile) const {
#pragma unroll
    for (int p = 0; p < kPatches; ++p) {
      if constexpr (kTransposes) {
#pragma unroll
        for (int e = 0; e < kWidth; ++e)
          store_lds(tile + Tile::offset(position(p) + e, line(p)), column(p, e));
      } else {
        store_lds(tile + Tile::offset(line(p), position(p)), staged_[p][0]);
      }
    }
  }

 private:
  // kNeighbours lanes lie side by side in a line, and the next ones go down the lines.
  static constexpr unsigned kAcross = kLength / kWidth, kDown = kLines / kHeight;
  static constexpr unsigned kNeighbours = kTransposes ? least(4, kAcross) : kAcross;

  CKREG_DEVICE int line(int patch) const {
    return (thread_ + patch * kThreads) / kNeighbours % kDown * kHeight;
  }

  CKREG_DEVICE int position(int patch) const {
    const unsigned idx = thread_ + patch * kThreads;
    const unsigned strip = kNeighbours == kAcross ? 0 : idx / (kNeighbours * kDown);
    return (strip * kNeighbours + idx % kNeighbours) * kWidth;
  }

  // The first `count` elements, then zeros. Repeating the last address keeps this to one branch.
  CKREG_DEVICE static Words load_part(const char* address, int count) {
    Words words = {};
    if (count > 0) {
#pragma unroll
      for (int e = 0; e < kWidth - 1; ++e) {
        const unsigned idx = least(e, count - 1);
        const unsigned bits = load_global<ElementBits>(address + idx * kElementBytes);
        words[e / 2] |= (e < count ? bits : 0) << e % 2 * 16;
      }
    }
    return words;
  }

  CKREG_DEVICE auto column(int patch, int e) const {
    Vec<unsigned, kHeight / 2> words;
#pragma unroll
    for (int w = 0; w < kHeight / 2; ++w) {
      const unsigned low = staged_[patch][2 * w][e / 2], high = staged_[patch][2 * w + 1][e / 2];
      words[w] = e % 2 ? low >> 16 | (high & 0xffff0000) : (low & 0xffff) | high << 16;
    }
    return words;
  }

  Source source_;
  const unsigned thread_;
  unsigned offsets_[kPatches];  // bytes
  Words staged_[kPatches][kHeight];
};

}  // namespace ckreg
