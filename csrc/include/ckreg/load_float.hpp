// Reads a number whose dtype is known only at run time.
#pragma once

#include <ckreg/value.hpp>

namespace ckreg {

// Element `idx` of an array of f16, bf16 or f32.
CKREG_DEVICE float load_float(DType dtype, const char* data, long long idx) {
  float value;
  with_element<float>(dtype, [&](auto element) {
    using Item = typename decltype(element)::Item;
    value = to_value<float>(element, load_global<Item>(data + idx * element.kBytes));
  });
  return value;
}

}  // namespace ckreg
