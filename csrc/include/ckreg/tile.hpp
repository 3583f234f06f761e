// A block's piece of work, and the matrices that it refers to.
#pragma once

#include <ckreg/gemm_args.hpp>
#include <ckreg/platform.hpp>

namespace ckreg {

// It holds indices and no addresses, which would take up registers throughout the K loop.
struct Tile {
  int entry, group;    // in the table, and in the GroupSource
  int row, col, m, n;  // within the entry's C
  int first_k, k;
  int blank;

  // See thread_afresh.
  CKREG_DEVICE void refresh() {
    entry = uniform_afresh(entry);
    group = uniform_afresh(group);
    col = uniform_afresh(col);
    n = uniform_afresh(n);
  }
};

template <class Args>
CKREG_DEVICE const Group& entry_of(const Args& args, int entry) {
  const int bytes = sizeof(Group) + args.header.options.num_matrices * sizeof(Matrix);
  return *(const Group*)((const char*)(args.table + args.header.num_entries) + entry * bytes);
}

CKREG_DEVICE Matrix of_group(const Matrix& matrix, const Tile& tile, long long group_stride) {
  return {matrix.data + tile.group * group_stride, matrix.row_stride, matrix.col_stride};
}

template <class Args>
CKREG_DEVICE Matrix term_matrix(const Args& args, const Tile& tile, const Term& term) {
  const Matrix* matrices = (const Matrix*)(&entry_of(args, tile.entry) + 1);
  return of_group(matrices[term.matrix], tile, term.group_stride);
}

}  // namespace ckreg
