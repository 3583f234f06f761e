// Prefetches a block one cache line at a time, so that memory works while the multipliers do.
#pragma once

#include "product.hpp"

namespace ckreg::cpu::CKREG_ISA {

class Lookahead {
 public:
  Lookahead() = default;

  // A block with no unit stride is left to the hardware.
  template <class Sum>
  Lookahead(const Operand<Sum>& operand, Index line, Index lines, Range range) {
    const Index size = operand.format->item_bytes,
                items = range.depth >> operand.format->depth_shift;
    const void* const corner = operand.from(line, range.first).data;
    if (operand.line_stride == 1) {
      start(corner, items, operand.k_stride * size, lines * size);
    } else if (operand.k_stride == 1) {
      start(corner, lines, operand.line_stride * size, items * size);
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

  void start(const void* corner, Index runs, Index stride, Index length) {
    begin_run(static_cast<const char*>(corner));
    run_stride_ = stride;
    run_end_ = length;
    runs_left_ = runs;
  }

  const char* run_ = nullptr;                        // a run is a contiguous row or column
  Index offset_ = 0, run_end_ = 0, run_stride_ = 0;  // bytes
  Index runs_left_ = 0;
};

}  // namespace ckreg::cpu::CKREG_ISA
