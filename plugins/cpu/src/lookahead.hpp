// Prefetches a block one cache line at a time, so that memory works while the multipliers do.
#pragma once

#include "pack.hpp"

namespace ckreg::cpu::CKREG_ISA {

class Lookahead {
 public:
  Lookahead() = default;

  // A block with no unit stride is left to the hardware.
  template <class T>
  Lookahead(View<const T> block, Index rows, Index cols) {
    if (block.col_stride == 1) {
      start(block, rows, cols);
    } else if (block.row_stride == 1) {
      start(block.transposed(), cols, rows);
    }
  }

  bool done() const { return runs_left_ == 0; }

  CKREG_INLINE void advance() {
    if (done()) return;
    prefetch(run_, offset_);
    offset_ += kCacheLineBytes;
    if (offset_ < run_end_) return;
    if (--runs_left_ > 0) begin_run(run_ + run_stride_);
  }

 private:
  CKREG_INLINE void begin_run(const char* run) {
    run_ = run;
    offset_ = -static_cast<Index>(reinterpret_cast<uintptr_t>(run) % kCacheLineBytes);
  }

  template <class T>
  void start(View<const T> block, Index rows, Index cols) {
    begin_run(reinterpret_cast<const char*>(block.data));
    run_stride_ = block.row_stride * Index{sizeof(T)};
    run_end_ = cols * Index{sizeof(T)};
    runs_left_ = rows;
  }

  const char* run_ = nullptr;                        // a run is a contiguous row or column
  Index offset_ = 0, run_end_ = 0, run_stride_ = 0;  // bytes
  Index runs_left_ = 0;
};

}  // namespace ckreg::cpu::CKREG_ISA
