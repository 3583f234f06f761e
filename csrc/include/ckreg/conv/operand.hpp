// A or B of an implicit GEMM: a matrix that exists only as a way to address a tensor.
#pragma once

#include <ckreg/conv/walk.hpp>
#include <ckreg/lds_tile.hpp>

namespace ckreg::conv {

// Offsets count chunks, so 32 bits reach 64 GiB.
using Index = Choose<CONV_WIDE, unsigned long long, unsigned>;

// Each line of the matrix is made of chunks of neighbouring channels. In an image, a line is a
// position of the filter and its chunks run over the taps.
struct Layout {
  Walk lines, chunks;
  // Each axis that can leave the image has a bit field for its coordinate, biased so that the
  // field's top bit, its guard, is set from 0 up. One subtraction then tests all the ends.
  Form line_coordinates, chunk_coordinates;
  unsigned long long sizes, guards;
  long long group_stride;  // bytes
};

struct Place {
  Index offset, coordinates;
};

enum class Shape {
  kMatrix,
  kFilter,  // its lines run over some of the taps
  kImage,
};

template <class StoredType, Shape kShape, bool kIsAlongK>
struct Operand {
  using Stored = StoredType;
  static constexpr bool kAlongK = kIsAlongK;
  static constexpr bool kIsMatrix = kShape == Shape::kMatrix, kIsImage = kShape == Shape::kImage;
  static constexpr unsigned kChunk = kChunkElements<Stored>;

  const Layout& layout;
  const char* data;
  unsigned first_row, last_row, first_k, end_k;

  // Past the last row it repeats that one, which reaches only sums that are never stored.
  CKREG_DEVICE Place row(unsigned idx) const {
    idx = least(first_row + idx, last_row);
    return kAlongK ? line(idx) : chunk(idx / kChunk);
  }
  CKREG_DEVICE Place depth(unsigned k) const { return kAlongK ? chunk(k / kChunk) : line(k); }

  CKREG_DEVICE bool is_inside(Place row, Place depth) const {
    const Index at = row.coordinates + depth.coordinates;
    return !kIsImage || ((~at | (at - Index(layout.sizes))) & Index(layout.guards)) == 0;
  }

  CKREG_DEVICE const char* address(Index offset) const {
    return data + 1ULL * offset * kChunkBytes;
  }

  // One element, or 0 in the padding.
  CKREG_DEVICE float value(unsigned row_idx, unsigned k) const {
    const Place across = row(row_idx), along = depth(k);
    if (!is_inside(across, along)) return 0;
    const auto item = load_global<typename Stored::Item>(
        address(across.offset + along.offset) + (kAlongK ? k : row_idx) % kChunk * Stored::kBytes);
    if constexpr (Stored::kBytes == 4)
      return item;
    else
      return Stored::unpack(item, 0)[0];
  }

 private:
  CKREG_DEVICE static Place place(const Walk& walk, const Form& coordinates, unsigned idx) {
    return {walk.sum<Index>(walk.offset, idx), kIsImage ? walk.sum<Index>(coordinates, idx) : 0};
  }

  CKREG_DEVICE Place line(unsigned idx) const {
    if constexpr (kIsMatrix) return {idx * Index(layout.lines.offset.step()), 0};
    return place(layout.lines, layout.line_coordinates, idx);
  }

  CKREG_DEVICE Place chunk(unsigned idx) const {
    if constexpr (!kIsImage) return {idx, 0};
    return place(layout.chunks, layout.chunk_coordinates, idx);
  }
};

}  // namespace ckreg::conv
