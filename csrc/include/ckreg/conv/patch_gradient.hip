// The weight gradient from patches. A wave sums one row of the filter, between 16 channels and
// their 16 filters, of which each group keeps its own. It needs an atom that reads LDS transposed.

#include <ckreg/conv/patch.hpp>

namespace ckreg::conv {

constexpr int kWavesAcross = kSlab / 16;
static_assert(Atom::kK == 16 && kGroup <= 16);
static_assert(CONV_THREADS == kWavesAcross * kTapRows * kWaveSize);
// LDS starts with these zeros. They stand for pixels past the tile, which might hold an infinity.
constexpr int kZeroBytes = kTapCols * kPitch;

CKREG_DEVICE void correlate(const PatchArgs& args, char* lds) {
  const unsigned lane = thread_idx() % kWaveSize, wave = thread_idx() / kWaveSize;
  const unsigned first = wave % kWavesAcross * 16, tap_row = wave / kWavesAcross;
  unsigned part = block_idx();
  const unsigned slab = args.slabs.take(part) * kSlab;
  const int gradients_at = kZeroBytes + args.patch.count * kPitch;
  for (int at = thread_idx() * kChunkBytes; at < kZeroBytes; at += CONV_THREADS * kChunkBytes)
    store_lds(lds + at, Chunk{});

  Atom::Sums sums[kTapCols] = {};
#pragma unroll 1
  for (unsigned tile = part; tile < args.tiles.count; tile += args.num_parts) {
    const Pixel corner = args.first_target(tile);
    block_barrier();
    send_box(lds + kZeroBytes, args.source, args.sources, args.patch, args.first_source(corner),
             slab, args.channels);
    send_box(lds + gradients_at, args.target, args.targets, args.tile, corner, slab, args.channels);
    await_chunks();
    if (slab + first >= args.channels) continue;
    constexpr int kUnroll = kTapCols > 5 ? 1 : 2;  // as the sums leave registers for
#pragma unroll kUnroll
    for (unsigned top = 0; top < args.tile.count; top += 16) {
      // The atom takes the two operands' pixels from different lanes.
      const auto gradient_at = [&](unsigned idx) {
        return lds + (idx < args.tile.count ? gradients_at + idx * kPitch : 0);
      };
      const auto source_at = [&](unsigned idx) {
        const Pixel own = args.tile.at(idx);
        const bool exists = (idx < args.tile.count) & args.targets.has(corner, own);
        return lds + (exists ? kZeroBytes + args.in_patch(own, tap_row) : 0);
      };
      const char* gradient = gradient_at(top + lane / 16 * 8 + lane % 8);
      const char* source = source_at(top + lane % 16);
      const auto gradients = Atom::load_a<OwnPixel<false> >(gradient, first, 0, lane);
#pragma unroll
      for (int tap = 0; tap < kTapCols; ++tap)
        Atom::multiply(sums[tap], gradients,
                       Atom::load_b<OwnPixel<false> >(source + tap * kPitch, first, 0, lane));
    }
  }

#pragma unroll
  for (int r = 0; r < Atom::kSums; ++r) {
    const unsigned row = Atom::row_of(lane, r), col = Atom::col_of(lane, r);
    if (row / kGroup != col / kGroup || slab + first + row >= args.channels) continue;
    const long long filter = 1LL * part * args.channels + slab + first + row;
    char* address =
        args.filter + 4 * ((filter * kTaps + tap_row * kTapCols) * kGroup + col % kGroup);
#pragma unroll
    for (int tap = 0; tap < kTapCols; ++tap)
      store_global<float>(address + 4 * tap * kGroup, sums[tap][r]);
  }
}

}  // namespace ckreg::conv

CKREG_KERNEL(CONV_THREADS, CONV_BLOCKS_PER_UNIT)
patch_conv(CKREG_ARGUMENT ckreg::conv::PatchArgs args) {
  CKREG_LDS(lds, CONV_LDS_BYTES);
  ckreg::await_earlier_kernels();
  ckreg::conv::correlate(args, lds);
}
