// Element types. They travel as bits, and conversions round to nearest even.
//
// An Item is the unit of addressing, and holds kPack elements. Sum is what products add up in.
#pragma once

#include <ckreg/platform.hpp>

namespace ckreg {

template <int kCount>
using Words = Vec<unsigned, kCount>;

template <class Real>
struct alignas(sizeof(Real)) Complex {
  Real real, imag;

  CKREG_DEVICE Complex operator+(Complex other) const {
    return {real + other.real, imag + other.imag};
  }
  CKREG_DEVICE Complex operator*(Complex other) const {
    return {real * other.real - imag * other.imag, real * other.imag + imag * other.real};
  }
};

template <class T>
constexpr bool kIsComplex = false;
template <class Real>
constexpr bool kIsComplex<Complex<Real>> = true;

template <class ItemType, class SumType, int kPackCount = 1>
struct ElementTraits {
  using Item = ItemType;
  using Sum = SumType;
  static constexpr int kBytes = sizeof(Item), kPack = kPackCount;
};

struct F32 : ElementTraits<float, float> {};
struct F64 : ElementTraits<double, double> {};
struct C64 : ElementTraits<Complex<float>, Complex<float>> {};
struct C128 : ElementTraits<Complex<double>, Complex<double>> {};
struct I32 : ElementTraits<int, int> {};
struct I64 : ElementTraits<long long, long long> {};
struct U8 : ElementTraits<unsigned char, int> {};

// In narrower types, unpack gives elements 2 * pair and 2 * pair + 1 of a word, exactly.
struct F16 : ElementTraits<unsigned short, float> {
  CKREG_DEVICE static unsigned pack(float low, float high) { return pack_f16(low, high); }
  CKREG_DEVICE static Vec<float, 2> unpack(unsigned word, int) {
    return {f16_to_f32(word), f16_to_f32(word >> 16)};
  }
};

struct BF16 : ElementTraits<unsigned short, float> {
  CKREG_DEVICE static unsigned pack(float low, float high) { return pack_bf16(low, high); }
  CKREG_DEVICE static Vec<float, 2> unpack(unsigned word, int) {
    return {bits_to_f32(word << 16), bits_to_f32(word & 0xffff0000)};
  }
};

template <int kBits>
struct SignedInteger : ElementTraits<unsigned char, int, 8 / kBits> {
  CKREG_DEVICE static Vec<float, 2> unpack(unsigned word, int pair) {
    return {one(word >> 2 * pair * kBits), one(word >> (2 * pair + 1) * kBits)};
  }

 private:
  // 2^23 + x has x in its low bits. That is faster than the conversion instruction.
  CKREG_DEVICE static float one(unsigned bits) {
    constexpr unsigned kSign = 1 << (kBits - 1);
    return bits_to_f32((bits & (2 * kSign - 1)) ^ (0x4b000000 | kSign)) - float(0x800000 + kSign);
  }
};

template <int kMantissa, bool kFnuz>
struct Fp8 : ElementTraits<unsigned char, float> {
  static constexpr bool kE5M2 = kMantissa == 2;

  // The catalogue offers a GPU that has fp8 only its own format.
  CKREG_DEVICE static Vec<float, 2> unpack(unsigned word, int pair) {
#if defined(CKREG_HAS_FP8)
    return fp8_to_f32<kE5M2>(word, pair);
#else
    return {one(word >> 16 * pair & 0xff), one(word >> (16 * pair + 8) & 0xff)};
#endif
  }

  // These two work on any GPU. Values past the largest saturate.
  CKREG_DEVICE static float decode(unsigned byte) { return one(byte); }
  CKREG_DEVICE static unsigned encode(float value) {
    constexpr unsigned kBias = (kE5M2 ? 15 : 7) + kFnuz, kCut = 23 - kMantissa;
    constexpr float kMost = kE5M2 ? 57344 : kFnuz ? 240 : 448;
    const float raw = bits_to_f32(f32_to_bits(value) & 0x7fffffff),
                size = raw < kMost ? raw : kMost;
    const unsigned bits = f32_to_bits(size), rebased = bits - ((127 - kBias) << 23);
    // Adding this leaves a subnormal's code in the low bits, rounded.
    constexpr unsigned kShifter = (128 - kBias + kCut) << 23;
    const unsigned code = bits < (128 - kBias) << 23
                              ? f32_to_bits(size + bits_to_f32(kShifter)) - kShifter
                              : (rebased + (1 << (kCut - 1)) - 1 + (bits >> kCut & 1)) >> kCut;
    if (value != value) return kFnuz ? 0x80 : 0x7f;
    return kFnuz && !code ? 0 : code | f32_to_bits(value) >> 31 << 7;
  }

 private:
  // Moves the bits into an f32, where they differ from the value by a power of two.
  CKREG_DEVICE static float one(unsigned byte) {
    constexpr unsigned kBias = (kE5M2 ? 15 : 7) + kFnuz;
    const unsigned bits = byte >> 7 << 31 | (byte & 0x7f) << (23 - kMantissa);
    const bool special = kFnuz ? byte == 0x80 : (byte & 0x7f) >= (kE5M2 ? 0x7c : 0x7f);
    if (special) return bits_to_f32(bits | (kFnuz ? 0x7fc00000 : 0x7f800000));
    return bits_to_f32(bits) * bits_to_f32((2 * 127 - kBias) << 23);
  }
};

using I8 = SignedInteger<8>;
using I4 = SignedInteger<4>;
using E4M3 = Fp8<3, false>;
using E4M3FNUZ = Fp8<3, true>;
using E5M2 = Fp8<2, false>;
using E5M2FNUZ = Fp8<2, true>;

// Words of From as words of To: the same type, or a 16-bit one that holds each value exactly.
template <class From, class To, int kCount>
CKREG_DEVICE auto widen(Words<kCount> words) {
  if constexpr (kSame<From, To>) {
    return words;
  } else {
    constexpr int kPairs = 2 * From::kPack;
    Words<kCount * kPairs> wide;
#pragma unroll
    for (int idx = 0; idx < kCount * kPairs; ++idx) {
      const auto pair = From::unpack(words[idx / kPairs], idx % kPairs);
      wide[idx] = To::pack(pair[0], pair[1]);
    }
    return wide;
  }
}

}  // namespace ckreg
