// The block reduction. A block folds elements into a state for each result, finishes the results,
// and may then sweep the same elements again, as a normalisation does.
//
// Where several blocks share a result, each step is a launch, and no block waits for another.
#pragma once

#include "team.hpp"

namespace ckreg {

constexpr int kLanes = ROWWISE ? 1 : kWidth;  // results that a thread works on

struct FoldArgs {
  Header header;
  Walk kept, reduced;
  Slabs slabs;                 // of the reduced axes
  Divisor tiles;               // blocks that differ in their results
  unsigned long long parts;    // blocks that share them
  double length;               // elements in each reduction
  int team_shift, join_shift;  // for the walk, and for joining the parts
  Call call;
};

// The operands that have an element for one result.
struct Sides {
  const Operands& operands;
  Offsets offsets;
  Real length;

  template <int k>
  CKREG_DEVICE Value get(Real otherwise = 0) const {
    return operands.read<k>(offsets.at[k], otherwise);
  }

  template <int k>
  CKREG_DEVICE void put(Value value) const {
    if constexpr (kHas<k>) put_item<k>(narrowed<ElementOf<k>>(value));
  }

  template <int k>
  CKREG_DEVICE void put_item(ItemOf<k> item) const {
    store_global(operands.address<k>(offsets.at[k]), item);
  }
};

// An operation derives from this, and adds:
//   State start(), void add(State&, const Point&) and State merge(State, State)
//   Row finish(State, const Sides&)
//   void apply(Row, const Point&), if it sweeps
struct Fold {
  static constexpr bool kFolds = true, kSweeps = false;
  using Row = int;

  // Tells a thread's state how many elements it has had.
  template <class State>
  CKREG_DEVICE static void counted(State&, Real) {}
};

template <class Op>
struct Folding {
  using State = typename Op::State;
  using Row = typename Op::Row;
  const FoldArgs& args;
  const Operands operands;
  const Team<kLanes, ROWWISE> team;
  Index part, first_pack;

  CKREG_DEVICE Folding(const FoldArgs& args, char* lds)
      : args(args), operands(Operands::of(args.header, args.call)), team{args.team_shift, lds} {
    part = args.tiles.divide(operands.block);
    first_pack = (operands.block - part * Index(args.tiles.length)) * team.across();
    await_earlier_kernels();
  }

  // Folds, finishes and sweeps. Only an operation that does not fold may have several parts.
  CKREG_DEVICE void whole() const {
    if constexpr (Op::kFolds) fold();
    for (int idx = thread_idx(); idx < results_here(); idx += kThreads) {
      const State state =
          Op::kFolds ? team.template total<Op>(idx / kLanes, idx % kLanes) : Op::start();
      const Row row = Op::finish(state, sides_of(first_pack * kLanes + idx));
      if constexpr (Op::kSweeps) team.put(team.leader(idx / kLanes), idx % kLanes, row);
    }
    if constexpr (Op::kSweeps) {
      block_barrier();
      Row rows[kLanes];
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane)
        rows[lane] = team.template get<Row>(team.leader(team.my_across()), lane);
      sweep(rows);
    }
  }

  CKREG_DEVICE void fold_part() const {
    fold();
    for (int idx = thread_idx(); idx < results_here(); idx += kThreads)
      store_global(stored(first_pack * kLanes + idx, part),
                   team.template total<Op>(idx / kLanes, idx % kLanes));
  }

  // A team of its own merges the parts of each result.
  CKREG_DEVICE void join() const {
    const Team<1, true> joiners = {args.join_shift, team.lds};
    const Index first = operands.block * joiners.across(), count = args.kept.count * kLanes;
    State states[] = {Op::start()};
    if (const Index result = first + joiners.my_across(); result < count) {
#pragma unroll 4
      for (Index idx = joiners.my_along(); idx < Index(args.parts); idx += joiners.along())
        states[0] = Op::merge(states[0], load_global<State>(stored(result, idx)));
    }
    joiners.template publish<Op>(states);
    if (const Index result = first + thread_idx();
        thread_idx() < joiners.across() && result < count) {
      const Row row = Op::finish(joiners.template total<Op>(thread_idx(), 0), sides_of(result));
      if constexpr (Op::kSweeps) store_global(stored_row(result), row);
    }
  }

  CKREG_DEVICE void sweep_part() const {
    if (!has_work()) return;
    Row rows[kLanes];
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane)
      rows[lane] = load_global<Row>(stored_row((first_pack + team.my_across()) * kLanes + lane));
    sweep(rows);
  }

 private:
  CKREG_DEVICE bool has_work() const {
    return first_pack + team.my_across() < Index(args.kept.count);
  }

  CKREG_DEVICE int results_here() const {
    const Index left = Index(args.kept.count) - first_pack;
    return (left < team.across() ? int(left) : team.across()) * kLanes;
  }

  // An item's workspace has a row for each result, and then a state for each of their parts.
  CKREG_DEVICE char* stored_row(unsigned long long idx) const {
    const unsigned long long results = args.kept.count * kLanes;
    return args.call.workspace + (operands.item * results * (1 + args.parts) + idx) * STATE_BYTES;
  }

  CKREG_DEVICE char* stored(Index result, Index idx) const {
    return stored_row(args.kept.count * kLanes + result * args.parts + idx);
  }

  CKREG_DEVICE Sides sides_of(Index result) const {
    Offsets offsets[1] = {};
    args.kept.locate(result / kLanes, 0, offsets);
#pragma unroll
    for (int k = 0; k < kSlots; ++k)
      offsets[0].at[k] += Offset(result % kLanes) * Offset(args.header.steps[0][k]);
    return {operands, offsets[0], Real(args.length)};
  }

  CKREG_DEVICE void fold() const {
    State states[kLanes];
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) states[lane] = Op::start();
    const Real count = visit<false>(states) * (kWidth / kLanes);
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) Op::counted(states[lane], count);
    team.template publish<Op>(states);
  }

  CKREG_DEVICE void sweep(Row (&rows)[kLanes]) const { visit<true>(rows); }

  // The parts take turns, so that together they move through memory from one end to the other. A
  // sweep goes backwards, and finds the end still in the cache. Returns the count of packs.
  template <bool kSweeping, class Held>
  CKREG_DEVICE int visit(Held (&held)[kLanes]) const {
    if (!has_work()) return 0;
    Offsets base[1] = {};
    args.kept.locate(first_pack + team.my_across(), 0, base);
    const Index count = args.reduced.count, rounds = (count + team.along() - 1) >> team.shift;
    int packs = 0;
#pragma unroll 1
    for (Index round = part; round < rounds; round += Index(args.parts)) {
      const Index index =
          ((kSweeping ? rounds - 1 - round : round) << team.shift) + team.my_along();
      if (index >= count) continue;
      Offsets first[] = {base[0]};
      args.reduced.locate(index, 0, first);
      Inputs<0> inputs[kUnroll];
#pragma unroll
      for (int u = 0; u < kUnroll; ++u)
        if (const Offsets offsets = args.slabs.in(u, first[0]); !u || args.slabs.has(offsets))
          inputs[u].load(operands, offsets);
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
        const Offsets offsets = args.slabs.in(u, first[0]);
        if (u && !args.slabs.has(offsets)) continue;
        inputs[u].template load<kLate>(operands, offsets);
        Results results;
#pragma unroll
        for (int lane = 0; lane < kWidth; ++lane) {
          const bool is_first = !u && lane < kLanes && !packs;
          const Point point = {operands, offsets, inputs[u], results, 0, lane, is_first};
          if constexpr (kSweeping)
            Op::apply(held[lane % kLanes], point);
          else
            Op::add(held[lane % kLanes], point);
        }
        if constexpr (kSweeping) results.store(operands, offsets, 0);
        ++packs;
      }
    }
    return packs;
  }
};

}  // namespace ckreg

#define CKREG_FOLD_STEP(Op, step)                                           \
  CKREG_KERNEL(THREADS, BLOCKS) step(CKREG_ARGUMENT ckreg::FoldArgs args) { \
    CKREG_LDS(lds, LDS_BYTES);                                              \
    ckreg::Folding<Op>(args, lds).step();                                   \
  }

#if !SHARES
#define CKREG_FOLD(Op) CKREG_FOLD_STEP(Op, whole)
#elif !SWEEPS
#define CKREG_FOLD(Op) CKREG_FOLD_STEP(Op, fold_part) CKREG_FOLD_STEP(Op, join)
#else
#define CKREG_FOLD(Op) \
  CKREG_FOLD_STEP(Op, fold_part) CKREG_FOLD_STEP(Op, join) CKREG_FOLD_STEP(Op, sweep_part)
#endif
