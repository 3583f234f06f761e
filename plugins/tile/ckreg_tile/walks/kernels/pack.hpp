// The elements that a thread moves at once: kRows rows of kWidth, of each operand.
#pragma once

#include "walk.hpp"

namespace ckreg {

constexpr int kRows = ROWS;  // kWidth in a pack that transposes, or else 1

// kCount neighbours, left as they were loaded so that nothing waits for them until they are used.
template <class Element, int kCount>
struct Loaded {
  using Item = typename Element::Item;
  static constexpr int kBytes = kCount * Element::kBytes;
  using Small = Choose<kBytes == 1, unsigned char, unsigned short>;
  Run<unsigned, (kBytes + 3) / 4> words;

  CKREG_DEVICE void load(const char* address) {
    if constexpr (kBytes < 4)
      words.at[0] = load_global<Small>(address);
    else
      words = load_global<decltype(words)>(address);
  }

  CKREG_DEVICE Item item(int idx) const {
    if constexpr (Element::kBytes < 4)
      return words.at[idx * Element::kBytes / 4] >> idx * Element::kBytes % 4 * 8;
    else
      return bits_as<Run<Item, kCount>>(words).at[idx];
  }

  CKREG_DEVICE Value value(int idx) const {
    if constexpr (Element::kBytes == 2)
      return number_as<Value>(float(Element::unpack(words.at[idx / 2], 0)[idx % 2]));
    else
      return widened<Element>(item(idx));
  }
};

template <class Element, int kCount>
CKREG_DEVICE void store_values(char* address, Run<Value, kCount> values) {
  if constexpr (Element::kBytes == 2) {
    store_run(Element{}, address, values);
  } else {
    Run<typename Element::Item, kCount> items;
#pragma unroll
    for (int e = 0; e < kCount; ++e) items.at[e] = narrowed<Element>(values.at[e]);
    store_global(address, items);
  }
}

// The inputs of slots k and up.
template <int k>
struct Inputs : Inputs<k + 1> {
  static constexpr Access kAccess = Slot<k>::kAccess;
  static constexpr int kRun = kAccess == kVector ? kWidth : kAccess == kAcross ? kRows : 1;
  static constexpr int kDown = kAccess == kAcross ? 1 : kRows;
  static constexpr int kAlong = kAccess == kVector || kAccess == kSplat ? 1 : kWidth;
  static constexpr bool kLoads = Slot<k>::kRole == kInput || Slot<k>::kRole == kLate;
  Loaded<ElementOf<k>, kRun> runs[kLoads ? kDown : 1][kLoads ? kAlong : 1];

  // Those that have this role, and of each only the rows that exist.
  template <Role kRole = kInput>
  CKREG_DEVICE void load(const Operands& operands, const Offsets& offsets, int rows = kRows) {
    if constexpr (Slot<k>::kRole == kRole) {
#pragma unroll
      for (int idx = 0; idx < kDown * kAlong; ++idx) {
        const int row = idx / kAlong, lane = idx % kAlong;
        if (row == 0 || row < rows)
          runs[row][lane].load(operands.address<k>(offsets.at[k] + operands.step<k>(row, lane)));
      }
    }
    if constexpr (k + 1 < kSlots) Inputs<k + 1>::template load<kRole>(operands, offsets, rows);
  }

  CKREG_DEVICE Value value(int row, int lane) const {
    const int within = kAccess == kVector ? lane : kAccess == kAcross ? row : 0;
    return runs[kDown > 1 ? row : 0][kAlong > 1 ? lane : 0].value(within);
  }
};

template <>
struct Inputs<kSlots> {};

// A row of each output.
struct Results {
  Run<Value, kWidth> of[kSlots];

  template <int k = 0>
  CKREG_DEVICE void store(const Operands& operands, const Offsets& offsets, int row) const {
    if constexpr (k < kSlots) {
      if constexpr (Slot<k>::kRole == kOutput)
        store_values<ElementOf<k>>(operands.address<k>(offsets.at[k] + operands.step<k>(row, 0)),
                                   of[k]);
      store<k + 1>(operands, offsets, row);
    }
  }
};

// One element of a pack, as an operation sees it.
struct Point {
  const Operands& operands;
  const Offsets& offsets;
  const Inputs<0>& inputs;
  Results& results;
  int row, lane;
  bool is_first = false;  // of those that a thread folds into one state

  template <int k>
  CKREG_DEVICE Value get(Real otherwise = 0) const {
    if constexpr (Inputs<k>::kLoads)
      return static_cast<const Inputs<k>&>(inputs).value(row, lane);
    else
      return operands.read<k>(0, otherwise);
  }

  template <int k>
  CKREG_DEVICE void put(Value value) const {
    results.of[k].at[lane] = value;
  }

  template <int k>
  CKREG_DEVICE Offset counter() const {
    if constexpr (Slot<k>::kAccess == kVector)
      return offsets.at[k] + operands.step<k>(row, 0) + lane;
    return offsets.at[k] + operands.step<k>(row, lane);
  }
};

}  // namespace ckreg
