// Tensor copies cannot gather, so in an experts layer two warps copy the rows of A.
#pragma once

#include "stages.hpp"

namespace wgmma {

CKREG_DEVICE void send_rows(const Config::Args& args, const Tile& tile, Ring& ring) {
  using Stage = LdsTile<Config::A, kBlockM, kBlockK, true>;
  constexpr int kAcross = kLineBytes / kChunkBytes, kDown = kGatherThreads / kAcross;
  static_assert(kDown % 8 == 0, "a thread's chunks all have the same place in the swizzle");
  const int thread = (thread_idx() - kWaveSize) % kGatherThreads, row = thread / kAcross;
  const int position = thread % kAcross * kChunkElements<Config::A>;
  const Matrix& a = entry_of(args, 0).a;
  const GatheredRows rows = {args.header.gating.rows + tile.row, tile.m};

  unsigned starts[kBlockM / kDown] = {};  // in chunks, of which 32 bits reach 64 GiB
#pragma unroll
  for (int i = 0; i < kBlockM / kDown; ++i)
    starts[i] = rows(row + i * kDown) * unsigned(a.row_stride / kChunkElements<Config::A>);

  const char* source = a.data + position * Config::A::kBytes;
#pragma unroll 1
  for (int step = 0; step < steps_of(tile); ++step, ring.advance(), source += kLineBytes) {
    const int count = clamp(tile.k - step * kBlockK - position, 0, kChunkElements<Config::A>);
    const unsigned target = ring.stage() + Stage::offset(row, position);
    wait(ring.empty(), ring.parity ^ 1);
    const auto for_each_row = [&](auto copy) {
#pragma unroll
      for (int i = 0; i < kBlockM / kDown; ++i)
        copy(target + i * kDown * kLineBytes, source + 1ULL * starts[i] * kChunkBytes,
             row + i * kDown < tile.m);
    };
    if (count == kChunkElements<Config::A>)
      for_each_row(
          [](unsigned to, const char* from, bool exists) { copy_chunk(to, from, exists); });
    else
      for_each_row([&](unsigned to, const char* from, bool) {
        copy_part_of_chunk(to, from, count * Config::A::kBytes);
      });
    arrive_after_words(ring.full());
  }
}

}  // namespace wgmma
