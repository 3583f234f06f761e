// Numbers the output tiles of all groups, whether they are listed or cut by row offsets.
#pragma once

#include <ckreg/element.hpp>
#include <ckreg/gemm_args.hpp>

namespace ckreg {

template <class Config>
class Tiles {
  static constexpr int kBlockM = Config::kBlockM, kBlockN = Config::kBlockN;
  // Tiles go down a panel of this many before moving right, so that blocks which run together
  // share rows of A and columns of B in L2.
  static constexpr unsigned kPanel = 8;

 public:
  using Args = GemmArgs<Config::kTableCapacity>;

  CKREG_DEVICE explicit Tiles(const Args& args) : args_(args) {}

  // Narrows `tile` to one tile's part of its group, or returns false past the last one. Indices
  // must not fall from call to call, and all lanes must call together.
  CKREG_DEVICE bool find(unsigned tile_idx, Group& tile) {
    if (tile_idx >= (unsigned)args_.header.num_tiles) return false;
    const RowOffsets& offsets = args_.header.offsets;
    const Place place = offsets.ends ? find_rows(tile_idx) : find_listed(tile_idx);
    if (place.rows == 0) return false;

    tile = args_.groups[place.entry];
    const unsigned tiles_m = ceil_div(place.rows, kBlockM), tiles_n = ceil_div(tile.n, kBlockN);
    const unsigned top = place.tile / (kPanel * tiles_n) * kPanel;
    const unsigned in_panel = place.tile - top * tiles_n, height = least(kPanel, tiles_m - top);
    const int row = (top + in_panel % height) * kBlockM, col = in_panel / height * kBlockN;

    const int c_bytes = args_.header.options.f32_output ? sizeof(float) : kElementBytes;
    const int first_row = place.first_row + row;
    tile.a.data += first_row * tile.a.row_stride * kElementBytes;
    tile.b.data += (place.b_idx * offsets.b_group_stride + col * tile.b.col_stride) * kElementBytes;
    tile.c.data += (first_row * tile.c.row_stride + col * tile.c.col_stride) * c_bytes;
    tile.m = least(place.rows - row, kBlockM);
    tile.n = least(tile.n - col, kBlockN);
    if (place.b_idx == args_.header.num_groups) tile.k = 0;
    return true;
  }

 private:
  // A tile's group, as rows of an entry of the table and one of that entry's B matrices.
  struct Place {
    int entry, first_row, rows, b_idx;
    int tile;  // within the group
  };

  CKREG_DEVICE Place find_listed(int tile_idx) {
    for (int last = args_.header.num_groups - 1; first_group_ < last;) {
      const int middle = (first_group_ + last) / 2u;
      if (args_.tile_ends[middle] > tile_idx) {
        last = middle;
      } else {
        first_group_ = middle + 1;
        first_tile_ = args_.tile_ends[middle];
      }
    }
    return {first_group_, 0, args_.groups[first_group_].m, 0, tile_idx - first_tile_};
  }

  // Each lane looks at one group. The rows past the last offset form one more, with K = 0.
  CKREG_DEVICE Place find_rows(int tile_idx) {
    const RowOffsets& offsets = args_.header.offsets;
    const int num_groups = args_.header.num_groups, num_rows = args_.groups[0].m;
    const int tiles_n = ceil_div(args_.groups[0].n, kBlockN);
    const int lane = thread_afresh(tile_idx < 0) % kWaveSize;
    for (; first_group_ <= num_groups; first_group_ += kWaveSize) {
      const int idx = first_group_ + lane;
      int end = num_rows;
      if (idx < num_groups)
        end = load_global<int>((const char*)(offsets.ends + idx * offsets.stride));
      end =
          scan(clamp(end, first_row_, num_rows), lane, [](int x, int y) { return greatest(x, y); });
      const int previous_end = shuffle(end, lane - 1), start = lane ? previous_end : first_row_;
      const int tiles = ceil_div(end - start, kBlockM) * tiles_n;
      const int tile_end = first_tile_ + scan(tiles, lane, [](int x, int y) { return x + y; });

      if (const int owner = first_lane(tile_end > tile_idx); owner >= 0)
        return {0, broadcast(start, owner), broadcast(end - start, owner), first_group_ + owner,
                tile_idx - broadcast(tile_end - tiles, owner)};
      first_row_ = broadcast(end, kWaveSize - 1);
      first_tile_ = broadcast(tile_end, kWaveSize - 1);
    }
    return {};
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

  const Args& args_;
  // Where the last search stopped.
  int first_group_ = 0, first_tile_ = 0, first_row_ = 0;
};

}  // namespace ckreg
