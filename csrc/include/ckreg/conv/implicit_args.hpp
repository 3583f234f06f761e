// The argument of an implicit GEMM, as ckreg/conv/implicit_plan.py packs it.
#pragma once

#include <ckreg/conv/finish.hpp>
#include <ckreg/conv/operand.hpp>

namespace ckreg::conv {

//                   M           N                 K
//   forward         positions   filters           taps x channels
//   data gradient   positions   channels          taps x filters
//   weight gradient filters     taps x channels   positions
enum class Direction { kForward, kData, kWeight };
constexpr Direction kDirection = Direction(CONV_DIRECTION);

// One product for each group. A strided data gradient has one for each remainder of the stride,
// since those positions meet different taps.
struct Phase {
  Layout a, b;
  Walk c_rows;  // bytes
  Divisor row_tiles;
  unsigned m, k, block_end;
  int is_flat;  // rows of C are evenly spaced
};

struct ImplicitArgs {
  const char *a, *b;
  char* c;
  Epilogue epilogue;
  long long c_col_stride, c_group_stride, c_part_stride;  // bytes
  Divisor col_tiles, groups;
  // Where small groups were merged into one with a block-diagonal filter: the columns that each
  // has, how deep it is within a tap, and how deep the whole tap is. Otherwise `own_depth` is 0.
  Divisor own_cols;
  unsigned own_depth, tap_depth;
  unsigned n, part_depth, first_block;
  int stores_runs;  // C is contiguous and aligned along N
  Phase phases[CONV_PHASES];
};

// A block's piece of work.
struct Piece {
  unsigned phase, group, part, row, col;
};

CKREG_DEVICE Piece piece_of(const ImplicitArgs& args, unsigned idx, int block_m, int block_n) {
  unsigned phase = 0;
  if constexpr (CONV_PHASES > 1) {
    while (idx >= args.phases[phase].block_end) ++phase;
    if (phase) idx -= args.phases[phase - 1].block_end;
  }
  // Blocks that run together share their positions, in L2.
  const unsigned col = args.col_tiles.take(idx), group = args.groups.take(idx);
  const unsigned row = args.phases[phase].row_tiles.take(idx);
  return {phase, group, idx, row * block_m, col * block_n};
}

}  // namespace ckreg::conv
