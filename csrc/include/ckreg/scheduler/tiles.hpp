// Numbers the output tiles of all groups, however the groups are given.
#pragma once

#include <ckreg/tile.hpp>

namespace ckreg {

template <class Config>
class Tiles {
  using Args = typename Config::Args;
  static constexpr int kBlockM = Config::kBlockM, kBlockN = Config::kBlockN;
  // Tiles go down a panel of this many before moving right, so that blocks which run together
  // share rows of A and columns of B in L2.
  static constexpr unsigned kPanel = 8;

 public:
  // Returns false past the last tile. Indices must not fall from call to call, and all lanes must
  // call together.
  CKREG_DEVICE bool find(const Args& args, int tile_idx, Tile& tile) {
    if (tile_idx >= args.table[args.header.num_entries - 1].tile_end) return false;
    const Cut cut = args.header.source.cut;
    tile = {};
    if (cut == Cut::kListed) tile.entry = find_entry(args, tile_idx);
    const Group& whole = entry_of(args, tile.entry);
    tile.m = whole.m;
    tile.k = whole.k;
    tile.blank = whole.blank;

    // These two narrow `tile` to a group, and idx is the tile's index within it.
    const unsigned tiles_n = ceil_div(whole.n, kBlockN);
    int idx = tile_idx - first_tile_;
    if (cut == Cut::kBatch) {
      const unsigned per_group = ceil_div(tile.m, kBlockM) * tiles_n;
      tile.group = idx / per_group;
      idx %= per_group;
    } else if (cut != Cut::kListed) {
      idx = find_by_offsets(args.header.source, tile_idx, tiles_n, tile);
      if (idx < 0) return false;
    }

    const unsigned top = idx / (kPanel * tiles_n) * kPanel, in_panel = idx - top * tiles_n;
    const unsigned height = least(kPanel, ceil_div(tile.m, kBlockM) - top);
    const int row = (top + in_panel % height) * kBlockM;
    tile.row += row;
    tile.col = in_panel / height * kBlockN;
    tile.m = least(tile.m - row, kBlockM);
    tile.n = least(whole.n - tile.col, kBlockN);
    return true;
  }

 private:
  CKREG_DEVICE int find_entry(const Args& args, int tile_idx) {
    for (int last = args.header.num_entries - 1; first_group_ < last;) {
      const int middle = (first_group_ + last) / 2u;
      if (args.table[middle].tile_end > tile_idx) {
        last = middle;
      } else {
        first_group_ = middle + 1;
        first_tile_ = args.table[middle].tile_end;
      }
    }
    return first_group_;
  }

  // Each lane looks at one group. Rows past the last offset form one more, which is blank.
  CKREG_DEVICE int find_by_offsets(const GroupSource& source, int tile_idx, int tiles_n,
                                   Tile& tile) {
    const bool cuts_rows = source.cut == Cut::kRows;
    const int total = cuts_rows ? tile.m : tile.k, lane = thread_afresh() % kWaveSize;
    for (; first_group_ <= source.count; first_group_ += kWaveSize) {
      const int idx = first_group_ + lane;
      int end = total;
      if (idx < source.count)
        end = load_global<int>((const char*)(source.ends + idx * source.ends_stride));
      end =
          scan(clamp(end, first_offset_, total), lane, [](int x, int y) { return greatest(x, y); });
      const int previous_end = shuffle(end, lane - 1), start = lane ? previous_end : first_offset_;
      const int rows = cuts_rows ? end - start : idx < source.count ? tile.m : 0;
      const int tiles = ceil_div(rows, kBlockM) * tiles_n;
      const int tile_end = first_tile_ + scan(tiles, lane, [](int x, int y) { return x + y; });

      if (const int owner = first_lane(tile_end > tile_idx); owner >= 0) {
        const int first = broadcast(start, owner), length = broadcast(end - start, owner);
        tile.group = first_group_ + owner;
        tile.blank = tile.group == source.count;
        tile.row = cuts_rows ? first : 0;
        tile.m = cuts_rows ? length : tile.m;
        tile.first_k = cuts_rows ? 0 : first;
        tile.k = tile.blank ? 0 : cuts_rows ? tile.k : length;
        return tile_idx - broadcast(tile_end - tiles, owner);
      }
      first_offset_ = broadcast(end, kWaveSize - 1);
      first_tile_ = broadcast(tile_end, kWaveSize - 1);
    }
    return -1;
  }

  // Combines the values of this lane and of all before it.
  template <class Combine>
  CKREG_DEVICE static int scan(int value, int lane, Combine combine) {
#pragma unroll
    for (int distance = 1; distance < kWaveSize; distance *= 2) {
      const int other = shuffle(value, lane - distance);
      if (lane >= distance) value = combine(value, other);
    }
    return value;
  }

  // Where the last search stopped.
  int first_group_ = 0, first_tile_ = 0, first_offset_ = 0;
};

}  // namespace ckreg
