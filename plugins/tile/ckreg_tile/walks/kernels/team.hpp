// How the threads of a block share reductions, and bring their states together.
#pragma once

#include "pack.hpp"

namespace ckreg {

// Each thread has kLanes states. 2^shift threads work along the reduced axes on the same ones: they
// are neighbours if kNeighbours, and otherwise neighbours have neighbouring results.
template <int kLanes, bool kNeighbours>
struct Team {
  static constexpr int kShift = kThreads == 256 ? 8 : kThreads == 512 ? 9 : 10;
  static_assert(kThreads == 1 << kShift);
  int shift;
  char* lds;

  CKREG_DEVICE int along() const { return 1 << shift; }
  CKREG_DEVICE int across() const { return kThreads >> shift; }
  CKREG_DEVICE int my_along() const { return thread_idx() >> low_bit() & (along() - 1); }
  CKREG_DEVICE int my_across() const {
    return kNeighbours ? thread_idx() >> shift : thread_idx() & (across() - 1);
  }

  // Merges within each wave, and leaves the waves' states in LDS. The order is fixed.
  template <class Op>
  CKREG_DEVICE void publish(typename Op::State (&states)[kLanes]) const {
    using State = typename Op::State;
#pragma unroll 1
    for (int mask = 1 << low_bit(); mask < least(kWaveSize, end()); mask *= 2) {
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) {
        auto words = bits_as<WordsOf<State>>(states[lane]);
#pragma unroll
        for (int w = 0; w < WordsOf<State>::kCount; ++w)
          words.at[w] = shuffle(words.at[w], (thread_idx() ^ mask) % kWaveSize);
        states[lane] = Op::merge(states[lane], bits_as<State>(words));
      }
    }
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) put(thread_idx(), lane, states[lane]);
    block_barrier();
  }

  // After `publish`: the state of one of the block's results.
  template <class Op>
  CKREG_DEVICE typename Op::State total(int across_idx, int lane) const {
    using State = typename Op::State;
    const int first = leader(across_idx), step = greatest(1 << low_bit(), kWaveSize);
    State state = get<State>(first, lane);
#pragma unroll 1
    for (int next = step; next < end(); next += step)
      state = Op::merge(state, get<State>(first + next, lane));
    return state;
  }

  CKREG_DEVICE int leader(int across_idx) const {
    return kNeighbours ? across_idx << shift : across_idx;
  }

  template <class T>
  CKREG_DEVICE void put(int thread, int lane, T value) const {
    static_assert(sizeof(T) <= STATE_BYTES);
    const auto words = bits_as<WordsOf<T>>(value);
#pragma unroll
    for (int w = 0; w < WordsOf<T>::kCount; ++w) store_lds(cell(thread, lane, w), words.at[w]);
  }

  template <class T>
  CKREG_DEVICE T get(int thread, int lane) const {
    WordsOf<T> words;
#pragma unroll
    for (int w = 0; w < WordsOf<T>::kCount; ++w)
      words.at[w] = load_lds<unsigned>(cell(thread, lane, w));
    return bits_as<T>(words);
  }

 private:
  // The bits of a thread's index that count along the reduced axes start here, and stay below end.
  CKREG_DEVICE int low_bit() const { return kNeighbours ? 0 : kShift - shift; }
  CKREG_DEVICE int end() const { return kNeighbours ? along() : kThreads; }

  // The padding spreads the lanes of neighbouring threads over all banks.
  CKREG_DEVICE char* cell(int thread, int lane, int word) const {
    return lds + 4 * ((word * kLanes + lane) * (kThreads + 4) + thread);
  }
};

}  // namespace ckreg
