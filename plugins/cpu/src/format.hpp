// The routines that are compiled for each type of input.
#pragma once

#include "streamed.hpp"

namespace ckreg::cpu::CKREG_ISA {

template <class T>
void pack_operand(SumOf<T>* target, Index stride, const View<const void>& source, Index lines,
                  Index depth, Order order) {
  const View<const T> typed = source.as<const T>();
  if constexpr (sizeof(T) == 1) {
    pack_bytes(target, stride, typed, lines, depth, order);
  } else if (order == Order::kByLine) {
    pack(target, stride, typed, lines, depth);
  } else {
    pack(target, stride, typed.transposed(), depth, lines);
  }
}

template <class T>
constexpr Format<SumOf<T>> kFormat = {sizeof(T), kItemDepth<T> / 2, pack_operand<T>, stream<T>};

}  // namespace ckreg::cpu::CKREG_ISA
