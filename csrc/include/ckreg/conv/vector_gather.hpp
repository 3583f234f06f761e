// VectorLoader, with an address and a test for each load. Padding and the end of K give zeros.
#pragma once

#include <ckreg/conv/operand.hpp>
#include <ckreg/loader/vector.hpp>

namespace ckreg::conv {

template <class Operand, class Tile, int kThreads>
class VectorGather : public VectorLoader<typename Operand::Stored, Tile, Operand::kAlongK, kThreads,
                                         ConsecutiveRows> {
  using Stored = typename Operand::Stored;
  using Base = VectorLoader<Stored, Tile, Operand::kAlongK, kThreads, ConsecutiveRows>;
  static constexpr bool kAlongK = Operand::kAlongK;

 public:
  CKREG_DEVICE VectorGather(const Operand& operand, unsigned thread)
      : Base({}, {}, thread), operand_(operand) {
#pragma unroll
    for (int p = 0; p < Base::kPatches; ++p)
      rows_[p] = operand.row(kAlongK ? Base::line(p) : Base::position(p));
  }

  CKREG_DEVICE int whole_steps() const {
    return ceil_div(operand_.end_k - operand_.first_k, Tile::kDepth);
  }

  CKREG_DEVICE void begin_step() {}

  // What is not wanted reads the operand's first chunk, which takes no branch. Clearing it here
  // would wait for the load.
  template <bool kWhole>
  CKREG_DEVICE void load(int step) {
#pragma unroll
    for (int p = 0; p < Base::kPatches; ++p)
#pragma unroll
      for (int h = 0; h < Base::kHeight; ++h) {
        const unsigned k = operand_.first_k + step * Tile::kDepth +
                           (kAlongK ? Base::position(p) : Base::line(p) + h);
        const Place depth = operand_.depth(k);
        const bool wanted = (k < operand_.end_k) & operand_.is_inside(rows_[p], depth);
        const unsigned within = Base::position(p) % Operand::kChunk * Stored::kBytes;
        Base::staged_[p][h] = load_global_wide<Words<Base::kWords>>(
            operand_.address(wanted ? rows_[p].offset + depth.offset : 0), within);
        const unsigned bit = 1u << (p * Base::kHeight + h);
        wanted_ = (bit == 1 ? 0 : wanted_) | (wanted ? bit : 0);
      }
  }

  CKREG_DEVICE void store(char* tile) {
#pragma unroll
    for (int p = 0; p < Base::kPatches; ++p)
#pragma unroll
      for (int h = 0; h < Base::kHeight; ++h)
#pragma unroll
        for (int w = 0; w < Base::kWords; ++w)
          Base::staged_[p][h][w] =
              wanted_ >> (p * Base::kHeight + h) & 1 ? Base::staged_[p][h][w] : 0;
    Base::store(tile);
  }

 private:
  static_assert(Base::kLoads <= 32);
  const Operand operand_;
  Place rows_[Base::kPatches];
  unsigned wanted_ = 0;  // a bit for each staged load
};

}  // namespace ckreg::conv
