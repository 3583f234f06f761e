// The element types, and how each fills a vector of sums.
#pragma once

#include "simd.hpp"

namespace ckreg::cpu::CKREG_ISA {

enum class f16 : uint16_t {};
enum class bf16 : uint16_t {};
using f32 = float;
using f64 = double;
enum class e4m3 : int8_t {};
enum class e4m3fnuz : int8_t {};
enum class e5m2 : int8_t {};
enum class e5m2fnuz : int8_t {};
enum class i8 : int8_t {};  // widened to f32
enum class i4 : int8_t {};  // two neighbours along K

// Integer sums, which wrap. A lane of a packed operand holds two neighbours along K, 16 bits each.
using Word = uint32_t;
enum class PairedByte : int8_t {};  // widened to half a lane
enum class Byte : int8_t {};        // widened to a whole one

template <class T, class... Listed>
constexpr bool kIsOneOf = (std::is_same_v<T, Listed> || ...);

template <class T>
constexpr bool kIsFp8 = kIsOneOf<T, e4m3, e4m3fnuz, e5m2, e5m2fnuz>;

template <class T>
constexpr bool kIsQuantised = kIsFp8<T> || kIsOneOf<T, i8, i4>;

template <class T>
using SumOf = std::conditional_t<kIsOneOf<T, Word, PairedByte, Byte>, Word,
                                 std::conditional_t<sizeof(T) == 8, f64, f32>>;

template <class Sum>
constexpr DType kDTypeOf = std::is_same_v<Sum, Word> ? DType::kI32
                           : sizeof(Sum) == 4        ? DType::kF32
                                                     : DType::kF64;

// How much of K one T holds, and how much one step of a kernel covers.
template <class T>
constexpr int kItemDepth = std::is_same_v<T, i4> ? 2 : 1;
template <class Sum>
constexpr int kStepDepth = std::is_same_v<Sum, Word> ? 2 : 1;

// How many T widen to one vector.
template <class T>
constexpr int kItems = kLanes<SumOf<T>> * (std::is_same_v<T, PairedByte> ? 2 : 1) / kItemDepth<T>;

// Widening gives the value divided by this, which spares a streamed load a multiplication.
template <class T>
constexpr int kUnit = std::is_same_v<T, e4m3>       ? 256
                      : std::is_same_v<T, e4m3fnuz> ? 128
                                                    : 1;

using Floats = Vector<f32>;
using Words = Vector<Word>;
using Ints = Vector<int32_t>;
using Halves = VectorOf<uint16_t, kLanes<f32>>;
template <int kCount>
using Bytes = VectorOf<int8_t, kCount>;

// kItems elements as they lie in memory.
template <class T>
using Stored = std::conditional_t<sizeof(T) == 1, Bytes<kItems<T>>,
                                  std::conditional_t<sizeof(T) == 2, Halves, Vector<SumOf<T>>>>;

}  // namespace ckreg::cpu::CKREG_ISA
