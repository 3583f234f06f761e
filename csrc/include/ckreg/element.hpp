// Element types. They travel as bits, two to a 32-bit word, and conversions round to nearest even.
#pragma once

#include <ckreg/platform.hpp>

namespace ckreg {

using ElementBits = unsigned short;
constexpr int kElementBytes = sizeof(ElementBits);

struct F16 {
  static constexpr bool kIsBf16 = false;
  CKREG_DEVICE static unsigned pack(float low, float high) { return pack_f16(low, high); }
  CKREG_DEVICE static float unpack(unsigned pair, int half) {
    return f16_to_f32(pair >> 16 * half);
  }
};

struct BF16 {
  static constexpr bool kIsBf16 = true;
  CKREG_DEVICE static unsigned pack(float low, float high) { return pack_bf16(low, high); }
  CKREG_DEVICE static float unpack(unsigned pair, int half) {
    return bits_to_f32(half ? pair & 0xffff0000 : pair << 16);
  }
};

}  // namespace ckreg
