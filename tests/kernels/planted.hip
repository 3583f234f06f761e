// A plain f32 grouped GEMM, with whichever fault the test defines.

#include <ckreg/tile.hpp>

using namespace ckreg;

enum Fault { kNone, kDropsKTail, kPassesRowEnd, kSkipsEmptyK, kAssumesAlignment };
constexpr int kTile = 8, kTileK = 4;

CKREG_DEVICE char* at(const Matrix& matrix, int row, int col) {
  char* line = matrix.data + row * matrix.row_stride * 4;
  if (FAULT == kAssumesAlignment) line -= (unsigned long long)line % 16;
  return line + col * matrix.col_stride * 4;
}

CKREG_KERNEL(kTile* kTile, 1) planted(CKREG_ARGUMENT GemmArgs<1024> args) {
  int entry = 0, tile = block_idx();
  while (tile >= args.table[entry].tile_end) ++entry;
  if (entry > 0) tile -= args.table[entry - 1].tile_end;
  const Group& group = entry_of(args, entry);
  const int across = ceil_div(group.n, kTile);
  const int row = tile / across * kTile + thread_idx() / kTile;
  const int col = tile % across * kTile + thread_idx() % kTile;
  if (row >= group.m || col >= group.n + (FAULT == kPassesRowEnd)) return;
  if (FAULT == kSkipsEmptyK && group.k == 0) return;

  const int depth = FAULT == kDropsKTail ? group.k / kTileK * kTileK : group.k;
  float sum = 0;
  for (int k = 0; k < depth; ++k)
    sum += load_global<float>(at(group.a, row, k)) *
           load_global<float>(at(group.b, k, least(col, group.n - 1)));
  store_global(at(group.c, row, col), sum);
}
