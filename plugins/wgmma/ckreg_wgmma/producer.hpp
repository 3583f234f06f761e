// One warp finds the tiles, and one of its lanes starts their copies.
#pragma once

#include "scales.hpp"

namespace wgmma {

// A cluster takes the place of a block: it is given one tile, of which each block takes a part.
struct ClusterTiles {
  using Args = Config::Args;
  static constexpr int kBlockM = wgmma::kBlockM * kClusterM, kBlockN = wgmma::kBlockN * kClusterN;
};

// The runtime lists the deepest groups first, so turning back on every other round evens them out.
struct ClusterOrder {
  CKREG_DEVICE static unsigned index(unsigned round, unsigned num_clusters) {
    const unsigned cluster = block_idx() / kCluster;
    return round * num_clusters + (round % 2 ? num_clusters - 1 - cluster : cluster);
  }
};

// The boxes of one operand that hold rows of a tile. kSharers blocks need the same ones, and take
// turns to load them for all.
template <int kBoxes, bool kAlongK, int kSharers>
struct Boxes {
  const char* map;
  int first_row, count, group;

  CKREG_DEVICE Boxes(const char* map, int first_row, int rows, int group)
      : map(map), first_row(first_row), count(ceil_div(rows, kBoxLines)), group(group) {}

  CKREG_DEVICE void load(unsigned target, int k, unsigned barrier) const {
#pragma unroll
    for (int turn = 0; turn < kBoxes / kSharers; ++turn) {
      const int box = turn * kSharers + block_idx() % kSharers, row = first_row + box * kBoxLines;
      if (box < count)
        load_box<kSharers>(target + box * kBoxBytes, map,
                           {kAlongK ? k : row, kAlongK ? row : k, group}, barrier);
    }
  }
};

CKREG_DEVICE void send(const Config::Args& args, const Work& work, Ring& ring) {
  const Tile& tile = work.tile;
  const GroupSource& source = args.header.source;
  const Boxes<kBoxesA, Config::kAAlongK, kClusterN> a(map_of(args, tile.entry, 0), tile.row, tile.m,
                                                      source.a_stride ? tile.group : 0);
  const Boxes<kBoxesB, Config::kBAlongK, kClusterM> b(map_of(args, tile.entry, 1), tile.col, tile.n,
                                                      source.b_stride ? tile.group : 0);
  if (tile.k > 0) {
    prefetch_map(a.map);
    prefetch_map(b.map);
  }
  if (work.top >= 0) prefetch_map(map_of(args, tile.entry, 2));

  for (int step = 0; step < steps_of(tile); ++step, ring.advance()) {
    wait(ring.empty(), ring.parity ^ 1);
    if (step == 0) ring.lds.work[ring.idx] = work;
    arrive_expecting(ring.full(), tile.k > 0 ? (a.count + b.count) * kBoxBytes : 0);
    if (tile.k == 0) continue;
    a.load(ring.stage(), tile.first_k + step * kBlockK, ring.full());
    b.load(ring.stage() + kBoxesA * kBoxBytes, tile.first_k + step * kBlockK, ring.full());
  }
}

// The warp for scales finds the same tiles by itself.
template <bool kScales>
CKREG_DEVICE void produce(const Config::Args& args, Lds& lds) {
  using Scheduler = SplitK<ClusterOrder>;
  Scheduler scheduler;
  Tiles<ClusterTiles> tiles;
  Ring ring = {lds};
  for (bool more = true; more;) {
    Share share;
    Work work;
    Tile& tile = work.tile;
    more = scheduler.next(args, share) && tiles.find(args, share.tile, tile);
    if (more) {
      work.top = plan_share<Scheduler>(args, share, tile, work.slots);
      const int down = block_idx() % kClusterM * kBlockM,
                across = block_idx() % kClusterN * kBlockN;
      tile.row += down;
      tile.col += across;
      tile.m = clamp(tile.m - down, 0, kBlockM);
      tile.n = clamp(tile.n - across, 0, kBlockN);
    } else {
      work = {{}, {}, -1};
    }
    if constexpr (kScales)
      send_scales(args, tile, ring);
    else if (elect())
      send(args, work, ring);
    __syncwarp();
  }
}

}  // namespace wgmma
