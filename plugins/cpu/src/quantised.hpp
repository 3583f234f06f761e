// Packs the operands that have one byte, or half of one, for each element.
#pragma once

#include "pack.hpp"

namespace ckreg::cpu::CKREG_ISA {

// One step of K for a vector of neighbouring lines. `load_part` reads a row of `block`, which is
// [depth, lines].
template <class T, class Load>
CKREG_INLINE Vector<SumOf<T>> load_step(View<const T> block, Index step, Index depth,
                                        Load load_part) {
  [[maybe_unused]] const auto bytes = [&](Index row) __attribute__((always_inline)) {
    return load_part(reinterpret_cast<const Byte*>(block.data + row * block.row_stride));
  };
  if constexpr (std::is_same_v<T, i4>) {
    return __builtin_convertvector(Ints(bytes(step / 2) << (step % 2 ? 24 : 28)) >> 28, Floats);
  } else if constexpr (std::is_same_v<T, PairedByte>) {
    const Words low = bytes(2 * step) & 0xffff;
    return 2 * step + 1 < depth ? low | bytes(2 * step + 1) << 16 : low;
  } else {
    return load_part(block.data + step * block.row_stride);
  }
}

// target[steps, lines] = source[depth, lines]
template <class T>
void pack_across_k(SumOf<T>* target, Index stride, View<const T> source, Index lines, Index depth) {
  constexpr int kWidth = kLanes<SumOf<T>>;
  const Index steps = ceil_div(depth, kStepDepth<SumOf<T>>);
  const Index full = source.col_stride == 1 ? lines / kWidth * kWidth : 0;
  for (Index step = 0; step < steps; ++step, target += stride) {
    const auto pack_vector = [&](Index line, auto load_part) __attribute__((always_inline)) {
      store(target + line, in_units<T>(load_step(source.from(0, line), step, depth, load_part)));
    };
    for (Index line = 0; line < full; line += kWidth) {
      pack_vector(line, [](auto* p) { return load(p); });
    }
    for (Index line = full; line < lines; line += kWidth) {
      const Index count = min(kWidth, lines - line);
      pack_vector(line, [&](auto* p) { return gather(p, source.col_stride, count); });
    }
  }
}

// The rows of a packed block are the lines of the operand (rows of A, columns of B), or steps of K.
enum class Order { kByLine, kByStep };

// `source` is [lines, depth]. Transposing from a piece in L1 costs little beside the widening, and
// one transpose then serves every type.
template <class T>
void pack_bytes(SumOf<T>* target, Index stride, View<const T> source, Index lines, Index depth,
                Order order) {
  using Sum = SumOf<T>;
  const bool along_k = source.col_stride == 1;
  const auto widen_to = [&](Sum* to, Index to_stride, View<const T> from, Index count,
                            Index length) {
    if (!along_k) return pack_across_k(to, to_stride, from.transposed(), count, length);
    pack_row_major(to, to_stride, from, count, ceil_div(length, kItemDepth<T>));
  };
  if (along_k == (order == Order::kByLine)) return widen_to(target, stride, source, lines, depth);

  constexpr int kShort = kLanes<Sum>, kLong = 128;  // at most 8 KiB, a quarter of L1
  alignas(kCacheLineBytes) Sum piece[kShort * kLong];
  const Index max_lines = along_k ? kShort : kLong;
  const Index max_depth = (along_k ? kLong : kShort) * kStepDepth<Sum>;
  for (Index line = 0; line < lines; line += max_lines) {
    for (Index first = 0; first < depth; first += max_depth) {
      const Index count = min(max_lines, lines - line), length = min(max_depth, depth - first);
      const Index step = first / kStepDepth<Sum>, steps = ceil_div(length, kStepDepth<Sum>);
      widen_to(piece, kLong, source.from(line, first / kItemDepth<T>), count, length);
      Sum* const corner = target + (along_k ? step * stride + line : line * stride + step);
      // Moving lanes changes no bit, so words pass for f32.
      pack<f32>(reinterpret_cast<f32*>(corner), stride, {reinterpret_cast<f32*>(piece), 1, kLong},
                along_k ? steps : count, along_k ? count : steps);
    }
  }
}

// A factor for each line and each kScaleBlock of K.
struct Scales {
  static constexpr f32 kOne = 1;
  View<const f32> factors = {&kOne, 0, 0};
  int line_shift = 0;

  bool given() const { return factors.data != &kOne; }
  const f32* at(Index line, Index k) const {
    return factors.at(line >> line_shift, k / kScaleBlock);
  }
};

// Scales a packed block, whose range of K starts on a whole vector.
inline void apply_scales(f32* block, Index stride, const Scales& scales, Index first_line,
                         Index lines, Range range, Order order) {
  constexpr int kWidth = kLanes<f32>;
  const auto scale = [](f32* p, Floats factors) { store(p, load(p) * factors); };
  for (Index first = 0, end; first < range.depth; first = end) {
    const Index k = range.first + first;
    end = min(range.depth, first + kScaleBlock - k % kScaleBlock);
    if (order == Order::kByLine) {
      for (Index line = 0; line < lines; ++line) {
        const Floats factors = broadcast(*scales.at(first_line + line, k));
        for (Index i = first; i < end; i += kWidth) scale(block + line * stride + i, factors);
      }
      continue;
    }
    for (Index line = 0; line < lines; line += kWidth) {
      Floats factors = {};
      for (int i = 0; i < min(kWidth, lines - line); ++i) {
        factors[i] = *scales.at(first_line + line + i, k);
      }
      for (Index i = first; i < end; ++i) scale(block + i * stride + line, factors);
    }
  }
}

}  // namespace ckreg::cpu::CKREG_ISA
