// A loader moves K steps of one operand to LDS. Past the end of K it gives zeros. Past the last row
// it may give anything, since that reaches only sums that are never stored.
//
// This one reads single elements, so it takes any alignment and any signed strides.
#pragma once

#include <ckreg/loader/window.hpp>

namespace ckreg {

template <class Tile, bool kAlongK, int kThreads>
class ElementLoader {
  static_assert(Tile::kAlongK == kAlongK, "it does not transpose");
  static_assert(kThreads % Tile::kLength == 0);
  // Neighbouring lanes take neighbouring elements, so that a wave's load is one or two requests.
  static constexpr int kLineStep = kThreads / Tile::kLength, kCount = Tile::kLines / kLineStep;
  static_assert(kCount * kLineStep == Tile::kLines);

 public:
  using Source = Window<Tile::kDepth, kAlongK>;
  static constexpr int kLoads = kCount, kStores = kCount;

  CKREG_DEVICE ElementLoader(const Source& source, unsigned thread)
      : source_(source), thread_(thread) {}

  // How many steps load<true> may take.
  CKREG_DEVICE int whole_steps() const { return 0; }

  template <bool kWhole>
  CKREG_DEVICE void load() {
    const char* address =
        source_.data + line() * source_.line_stride() + position() * source_.element_stride();
    const int lines = position() < source_.length() ? source_.lines() - line() : 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      staged_[i] = i * kLineStep < lines ? load_global<ElementBits>(address) : 0;
      address += kLineStep * source_.line_stride();
    }
    source_.advance();
  }

  CKREG_DEVICE void store(char* tile) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int eights = i * kLineStep / 8 * 8;
      const int offset = Tile::offset(line() + i * kLineStep - eights, position());
      store_lds<ElementBits>(tile + eights * Tile::kLineBytes + offset, staged_[i]);
    }
  }

 private:
  CKREG_DEVICE int line() const { return thread_ / Tile::kLength; }
  CKREG_DEVICE int position() const { return thread_ % Tile::kLength; }

  Source source_;
  const unsigned thread_;
  unsigned staged_[kCount];
};

}  // namespace ckreg
