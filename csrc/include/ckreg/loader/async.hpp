// Copies 16 bytes at once straight to LDS, with NVIDIA's cp.async. See element.hpp for what a
// loader is. Lines must be contiguous and start on 16 bytes.
#pragma once

#include <ckreg/loader/window.hpp>

namespace ckreg {

template <class Stored, class Tile, bool kAlongK, int kThreads, class Rows>
class AsyncLoader {
  static_assert(Tile::kAlongK == kAlongK && kSame<Stored, typename Tile::Element>,
                "it only copies");
  static constexpr int kAcross = Tile::kLength / kChunkElements<Stored>,
                       kLineStep = kThreads / kAcross;
  static constexpr int kCopies = ceil_div(Tile::kLines, kLineStep);
  static_assert(kThreads % kAcross == 0 && (kCopies == 1 || Tile::kLines % kLineStep == 0));
  static constexpr bool kScattered = kAlongK && !kConsecutive<Rows>;

 public:
  using Source = Window<Stored, Tile, kAlongK>;

  CKREG_DEVICE AsyncLoader(const Source& source, Rows rows, unsigned thread)
      : source_(source), thread_(thread) {
    source_.data += (kScattered ? 0 : line()) * source.line_stride() +
                    1LL * (kAlongK ? position() : rows(position())) * Stored::kBytes;
    if constexpr (kScattered)
#pragma unroll
      for (int i = 0; i < kCopies; ++i)
        starts_[i] = rows(line() + i * kLineStep) * unsigned(source.line_stride());
  }

  // Starts one of kParts equal shares of a step, so that the copies can be spread among the maths.
  template <int kParts>
  CKREG_DEVICE void copy(char* tile, int part) {
    const int bytes =
        clamp(source_.length() - position(), 0, kChunkElements<Stored>) * Stored::kBytes;
    const int lines = source_.lines() - line();
    const auto for_each_copy = [&](auto start) {
#pragma unroll
      for (int i = 0; i < kCopies; ++i) {
        if (i * kParts / kCopies != part || (kLineStep > Tile::kLines && line() >= Tile::kLines))
          continue;
        const int eights = i * kLineStep / 8 * 8;
        const int offset = Tile::offset(line() + i * kLineStep - eights, position());
        start(lds_address(tile) + eights * Tile::kLineBytes + offset,
              source_.data + (kScattered ? starts_[i] : i * kLineStep * source_.line_stride()),
              i * kLineStep < lines);
      }
    };
    if (source_.length() % kChunkElements<Stored> == 0 || source_.length() >= Tile::kLength)
      for_each_copy([&](unsigned to, const char* from, bool exists) {
        copy_chunk(to, from, exists && bytes);
      });
    else
      for_each_copy([&](unsigned to, const char* from, bool exists) {
        copy_part_of_chunk(to, from, exists ? bytes : 0);
      });
    if (part == kParts - 1) source_ = source_.template after<true>(1);
  }

 private:
  CKREG_DEVICE int line() const { return thread_ / kAcross; }
  CKREG_DEVICE int position() const { return thread_ % kAcross * kChunkElements<Stored>; }

  Source source_;  // its data points at this thread's first chunk
  const unsigned thread_;
  unsigned starts_[kCopies];  // of scattered lines, in bytes
};

}  // namespace ckreg
