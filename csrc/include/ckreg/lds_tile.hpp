// One K step of A or B in LDS. A "row" of an operand is one of A's rows or of B's columns.
#pragma once

#include <ckreg/element.hpp>

namespace ckreg {

constexpr int kChunkBytes = 16;
using Chunk = Words<kChunkBytes / 4>;

// Stored as lines along K or along the rows. The 16-byte chunks of a line are permuted so that the
// same chunk of 8 neighbouring lines covers all 32 banks, with no padding.
template <class ElementType, int kRowCount, int kDepthCount, bool kIsAlongK>
struct LdsTile {
  using Element = ElementType;
  static constexpr int kRows = kRowCount, kDepth = kDepthCount;
  static constexpr bool kAlongK = kIsAlongK;
  static constexpr int kLines = kAlongK ? kRows : kDepth, kLength = kAlongK ? kDepth : kRows;
  static constexpr int kLineBytes = kLength * Element::kBytes, kBytes = kLines * kLineBytes;
  static constexpr unsigned kPermuted = least(kLineBytes / kChunkBytes, 8);
  static_assert(kLineBytes % (kPermuted * kChunkBytes) == 0 && 8 % kPermuted == 0);

  // In bytes. The permutation repeats every 8 lines, so whole eights can be added afterwards.
  CKREG_DEVICE static int offset(unsigned line, unsigned position) {
    const unsigned permutation = line / (8 / kPermuted) % kPermuted;
    return (line * kLineBytes + position * Element::kBytes) ^ permutation * kChunkBytes;
  }

  // The chunk that starts at k in row first_row + row.
  CKREG_DEVICE static Chunk read(const char* tile, int first_row, int row, int k) {
    static_assert(kAlongK);
    return load_lds<Chunk>(tile + offset(first_row + row, k));
  }
};

template <class Element>
constexpr int kChunkElements = kChunkBytes / Element::kBytes;

}  // namespace ckreg
