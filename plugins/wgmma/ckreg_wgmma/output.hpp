// Writes a tile. One of 16 bits with a light epilogue leaves by tensor copies, which go on while
// the next is multiplied. Any other goes through the shared epilogue.
#pragma once

#include "vectors.hpp"

namespace wgmma {

// A warp has buffers of its own, of 16 rows by 64 columns, and so waits for no other.
constexpr int kBufferCols = 64, kBufferBytes = 16 * kLineBytes;
constexpr int kBuffers =
    least(Config::kLdsBytes / (kMathWarps * kBufferBytes), kGroupCols / kBufferCols);

template <class Element>
CKREG_DEVICE void store_plain(const Config::Args& args, const Tile& tile, const Place& place,
                              const Sums& sums, char* lds) {
  const int lane = thread_idx() % kWaveSize, rows = tile.m - place.warp_row;
  if (rows <= 0) return;
  const GroupSource& source = args.header.source;
  // The map knows where C ends, but not where an offset cuts it.
  const bool by_hand = rows < 16 && source.cut == Cut::kRows;
  const char* map = map_of(args, tile.entry, 2);
  char* const buffers = lds + thread_idx() / kWaveSize * kBuffers * kBufferBytes;
  using Buffer = LdsTile<Element, 16, kBufferCols, true>;

#pragma unroll
  for (int chunk = 0; chunk < kGroupCols / kBufferCols; ++chunk) {
    const int col = place.col + chunk * kBufferCols;
    if (col >= tile.n) break;
    char* buffer = buffers + chunk % kBuffers * kBufferBytes;
    if (chunk == 0) wait_for_stores<0>();
    if (chunk >= kBuffers) wait_for_stores<kBuffers - 1>();
    __syncwarp();
#pragma unroll
    for (int sixteen = 0; sixteen < kBufferCols / 16; ++sixteen) {
      const float* from = sums + chunk * kBufferCols / 2 + sixteen * 8;
      const unsigned words[] = {Element::pack(from[0], from[1]), Element::pack(from[2], from[3]),
                                Element::pack(from[4], from[5]), Element::pack(from[6], from[7])};
      store_matrices(lds_address(buffer) + Buffer::offset(lane % 16, sixteen * 16 + lane / 16 * 8),
                     words);
    }
    fence_for_async();
    __syncwarp();

    if (!by_hand) {
      if (elect())
        store_box(map,
                  {tile.col + col, tile.row + place.warp_row, source.c_stride ? tile.group : 0},
                  lds_address(buffer));
    } else if (const int own = lane % 8 * 8; col + own < tile.n) {
      const Matrix& c = entry_of(args, tile.entry).c;
#pragma unroll 1
      for (int row = lane / 8; row < rows; row += 4) {
        const long long idx =
            (tile.row + place.warp_row + row) * c.row_stride + tile.col + col + own;
        store_global(c.data + idx * Element::kBytes, Buffer::read(buffer, 0, row, own));
      }
    }
  }
}

CKREG_DEVICE void store_by_bands(const Config::Args& args, const Work& work, const Place& place,
                                 const Sums& sums, char* lds) {
  using Band = ckreg::Band<Config>;
  const int lane = thread_idx() % kWaveSize;
  wait_for_stores<0>();
#pragma unroll 1
  for (int top = work.top; top < work.tile.m && work.tile.n > 0; top += Band::kRows) {
    const Band band = {lds, thread_afresh(), least(work.tile.m - top, Band::kRows), work.tile.n};
    drain(args, work.tile, work.slots, band, top, [&] {
      if (unsigned(place.warp_row - top) >= Band::kRows) return;
#pragma unroll
      for (int r = 0; r < kGroupCols / 2; r += 2)
        store_lds(band.at(place.warp_row - top + lane / 4 + r / 2 % 2 * 8,
                          place.col + r / 4 * 8 + lane % 4 * 2),
                  Run<float, 2>{sums[r], sums[r + 1]});
    });
  }
  fence_for_async();
  block_barrier();
}

CKREG_DEVICE void store(const Config::Args& args, const Work& work, const Place& place, Sums& sums,
                        char* lds) {
  const DType output = args.header.options.output;
  if (work.slots.count || output == DType::kF32 || work.tile.n % 8 || !is_light(args, work.tile))
    return store_by_bands(args, work, place, sums, lds);
  apply_light(args, work.tile, place, sums);
  if (output == DType::kF16)
    store_plain<F16>(args, work.tile, place, sums, lds);
  else
    store_plain<BF16>(args, work.tile, place, sums, lds);
}

}  // namespace wgmma
