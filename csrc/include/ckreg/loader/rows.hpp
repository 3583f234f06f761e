// Which row of an operand a loader puts in each row of its tile. Unless they are consecutive, rows
// count from the operand's first, and past the tile's last they repeat one that exists.
#pragma once

#include <ckreg/platform.hpp>

namespace ckreg {

struct ConsecutiveRows {
  CKREG_DEVICE unsigned operator()(unsigned idx) const { return idx; }
};

template <class Rows>
constexpr bool kConsecutive = kSame<Rows, ConsecutiveRows>;

struct GatheredRows {
  const int* list;
  int count;

  CKREG_DEVICE unsigned operator()(unsigned idx) const {
    return load_global<int>((const char*)(list + least(idx, count - 1)));
  }
};

// Brings each gate's column and its up column into one tile. Where they are the halves of B, runs
// of kRun from each take turns.
template <int kRun>
struct PairedColumns {
  unsigned first, half;  // the tile's first column, and half of B's
  bool interleaved;

  CKREG_DEVICE unsigned operator()(unsigned idx) const {
    const unsigned col = first + idx;
    if (interleaved) return least(col, 2 * half - 1);
    return least(col / (2 * kRun) * kRun + col % kRun, half - 1) + col / kRun % 2 * half;
  }

  // Where in the tile an output's gate lies, and how far on its up.
  CKREG_DEVICE unsigned gate_of(unsigned output) const {
    return interleaved ? 2 * output : output / kRun * 2 * kRun + output % kRun;
  }
  CKREG_DEVICE unsigned distance() const { return interleaved ? 1 : kRun; }
};

}  // namespace ckreg
