// A loader moves K steps of one operand to LDS. Past the end of K it gives zeros. Past the last row
// it may give anything, since that reaches only sums that are never stored.
//
// This one reads single elements, so it takes any alignment and any signed strides.
#pragma once

#include <ckreg/loader/window.hpp>

namespace ckreg {

template <class Stored, class Tile, bool kAlongK, int kThreads, class Rows>
class ElementLoader {
 public:
  using Source = Window<Stored, Tile, kAlongK>;

 private:
  static_assert(Tile::kAlongK == kAlongK, "it does not transpose");
  // Neighbouring lanes take neighbouring items, so that a wave's load is one or two requests.
  static constexpr int kLineStep = kThreads / Source::kLength, kCount = Source::kLines / kLineStep;
  static_assert(kThreads % Source::kLength == 0 && kCount * kLineStep == Source::kLines);
  using Item = typename Stored::Item;
  using Staged = Choose < Stored::kBytes<4, unsigned, Item>;  // a register each, with no packing

 public:
  static constexpr int kLoads = kCount, kStores = kCount;

  CKREG_DEVICE ElementLoader(const Source& source, Rows rows, unsigned thread)
      : source_(source), rows_(rows), thread_(thread) {}

  // How many steps load<true> may take.
  CKREG_DEVICE int whole_steps() const { return 0; }

  CKREG_DEVICE void begin_step() {}

  template <bool kWhole>
  CKREG_DEVICE void load(int step) {
    const Source rest = source_.template after<false>(step);
    const char* address = rest.data + line() * rest.line_stride() +
                          int(kAlongK ? position() : rows_(position())) * rest.item_stride();
    const int lines = varying_afresh(position() < rest.length() ? rest.lines() - line() : 0);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      staged_[i] = {};
      if constexpr (kAlongK && !kConsecutive<Rows>)
        address = rest.data + rows_(varying_afresh(line()) + i * kLineStep) * rest.row_stride +
                  position() * rest.k_stride;
      if (i * kLineStep < lines) staged_[i] = load_global<Item>(address);
      address += kLineStep * rest.line_stride();
    }
  }

  CKREG_DEVICE void store(char* tile) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int eights = i * kLineStep / 8 * 8;
      const int offset = Tile::offset(line() + i * kLineStep - eights, position() * Stored::kPack);
      store_lds(tile + eights * Tile::kLineBytes + offset, converted(staged_[i]));
    }
  }

 private:
  CKREG_DEVICE int line() const { return thread_ / Source::kLength; }
  CKREG_DEVICE int position() const { return thread_ % Source::kLength; }

  CKREG_DEVICE auto converted(Staged item) const {
    if constexpr (kSame<Stored, typename Tile::Element>) {
      if constexpr (kIsComplex<Item>) item.imag = source_.conjugate ? -item.imag : item.imag;
      return Item(item);
    } else {
      using Wide = Choose<Stored::kPack == 2, unsigned, unsigned short>;
      return Wide(widen<Stored, typename Tile::Element, 1>(Words<1>{item})[0]);
    }
  }

  const Source source_;
  const Rows rows_;
  const unsigned thread_;
  Staged staged_[kCount];
};

}  // namespace ckreg
