// The kernels for products with so few rows that reading B is most of the work. B is read where it
// lies, along its unit stride, and widened by the load.
#pragma once

#include "product.hpp"
#include "tile.hpp"

namespace ckreg::cpu::CKREG_ISA {

// Long runs of B suit memory. The rows of A and of the sums that they meet must stay in L2.
constexpr Blocks kStreamedBlocks = {kCutMultiple, 3072, 4096};

// 12 sums, 3 vectors of B and one of A fill 16 registers.
constexpr int kDotRows = 4, kDotCols = 3;
static_assert(kCutMultiple % kDotRows == 0);

// Rows of a row-major B that are read side by side. At a power-of-two stride they share a set of
// L1, which has 8 ways.
constexpr int kSweepDepth = 8;

// sums[rows, cols] += a[rows, depth] * b[depth, cols], where a and sums are in scratch.
template <class Sum, class T>
struct StreamJob {
  View<const Sum> a;
  View<const T> b;
  View<Sum> sums;
  Index rows, cols, depth;
  const Scales* scales;      // of a quantised B,
  Index first_col, first_k;  // and where this job lies in them
};

template <class T>
using JobOf = StreamJob<SumOf<T>, T>;

// Bytes ahead in each column. Three such runs are about as many lines as a core can have in flight.
constexpr int kDotPrefetchBytes = 1024;

// Where a strip of rows prefetches, in bytes along a column and on into the next.
struct DotPrefetch {
  Index position, step;  // the step is for each stretch that is read
  Index gap;             // from the end of the column to the start of the next
};

// The items of a column that are read between prefetches: a cache line, unless unrolling that many
// loads would bloat the loop.
template <class T>
constexpr int kStretch = min(kCacheLineBytes / sizeof(T), 4 * kItems<T>);

// For up to kDotCols columns of a column-major B. Each lane sums a different part of K.
template <int kRows, class T>
[[gnu::noinline]] void add_dot_products(const JobOf<T>& job, Index first_row, DotPrefetch ahead) {
  using Sum = SumOf<T>;
  const Index items = ceil_div(job.depth, kItemDepth<T>), a_stride = job.a.row_stride;
  const Sum* a = job.a.at(first_row, 0);
  const T* lines[kDotCols];
  CKREG_UNROLL
  for (int i = 0; i < kDotCols; ++i) lines[i] = job.b.at(0, min(i, job.cols - 1));

  Tile<Sum, kRows, kDotCols> tile;
  const auto step = [&](Index item, auto load_a, auto load_b) __attribute__((always_inline)) {
    Vector<Sum> b[kDotCols];
    CKREG_UNROLL
    for (int i = 0; i < kDotCols; ++i) b[i] = load_b(lines[i] + item);
    CKREG_UNROLL
    for (int row = 0; row < kRows; ++row) tile.add_row(row, load_a(a + row * a_stride), b);
    a += kLanes<Sum>;
  };
  const auto add_items = [&](Index item, Index end) __attribute__((always_inline)) {
    const auto whole = [](auto* p) { return load(p); };
    for (; item + kStretch<T> <= end; item += kStretch<T>, ahead.position += ahead.step) {
      const Index offset =
          ahead.position + (ahead.position < items * Index{sizeof(T)} ? 0 : ahead.gap);
      CKREG_UNROLL
      for (int i = 0; i < kDotCols; ++i) prefetch(lines[i], offset);
      CKREG_UNROLL
      for (int i = 0; i < kStretch<T>; i += kItems<T>) step(item + i, whole, whole);
    }
    for (; item + kItems<T> <= end; item += kItems<T>) step(item, whole, whole);
    if (item == end) return;
    const int steps = ceil_div(job.depth - item * kItemDepth<T>, kStepDepth<Sum>);
    const auto inside = Vector<Sum>(lane_numbers<Sum>()) < static_cast<Sum>(steps);
    step(
        item, [&](auto* p) { return inside ? load(p) : Vector<Sum>{}; },
        [&](auto* p) { return load_few(p, end - item); });
  };

  if constexpr (kIsQuantised<T>) {
    Tile<Sum, kRows, kDotCols> scaled;
    for (Index k = 0; k < job.depth; k += kScaleBlock) {
      tile = {};
      add_items(k / kItemDepth<T>, min((k + kScaleBlock) / kItemDepth<T>, items));
      Floats factors[kDotCols];
      CKREG_UNROLL
      for (int i = 0; i < kDotCols; ++i) {
        const Index col = job.first_col + min(i, job.cols - 1) * job.sums.col_stride;
        factors[i] = broadcast(job.scales->at(col, job.first_k + k));
      }
      scaled.for_each([&](auto& sum, int row, int i) {
        sum = multiply_add(in_units<T>(tile.sums[row][i]), factors[i], sum);
      });
    }
    tile = scaled;
  } else {
    add_items(0, items);
  }

  tile.for_each([&](auto& sum, int row, int i) {
    if (i >= job.cols) return;
    Sum& total = *job.sums.at(first_row + row, i);
    total += sum_lanes<Sum>(sum);
    // Which of two NaNs survives may differ with `i`, and so with how the threads cut the group.
    if constexpr (std::is_floating_point_v<Sum>) {
      if (total != total) total = __builtin_nanf("");
    }
  });
}

template <class T>
void stream_col_major(const JobOf<T>& block) {
  // Columns that are read side by side lie far apart, so that each continues one long stream.
  const Index spacing = ceil_div(block.cols, kDotCols);
  JobOf<T> job = block;
  job.b.col_stride *= spacing;
  job.sums.col_stride = spacing;

  // Only the first strip would wait for memory, so several strips each fetch a share of the next
  // columns.
  const Index strips = ceil_div(block.rows, kDotRows);
  const Index bytes = ceil_div(block.depth, kItemDepth<T>) * Index{sizeof(T)},
              share = bytes / strips;
  const DotPrefetch first_prefetch = {strips == 1 ? min(kDotPrefetchBytes, bytes) : bytes,
                                      kStretch<T> * Index{sizeof(T)} / strips,
                                      block.b.col_stride * Index{sizeof(T)} - bytes};
  for (Index col = 0; col < spacing; ++col) {
    job.b.data = block.b.at(0, col);
    job.sums.data = block.sums.at(0, col);
    job.first_col = block.first_col + col;
    job.cols = 1;
    while (col + job.cols * spacing < block.cols) ++job.cols;
    DotPrefetch ahead = first_prefetch;
    for (Index row = 0; row < block.rows; row += kDotRows, ahead.position += share) {
      with_constant<kDotRows>(block.rows - row,
                              [&]<int kRows>() { add_dot_products<kRows, T>(job, row, ahead); });
    }
  }
}

// sums += a * b * factors, for up to kSweepDepth rows of a row-major B whose columns fill whole
// tiles.
template <class T>
struct Sweep {
  View<const SumOf<T>> a;
  View<const T> b;
  View<SumOf<T>> sums;
  const f32* factors;  // [cols], for a quantised B
  Index cols, depth;
};

template <int kRows, class T>
[[gnu::noinline]] void add_scaled_rows(const Sweep<T> job, Index first_row) {
  using Sum = SumOf<T>;
  constexpr int kStep = kStepDepth<Sum>;
  const Index row_bytes = job.b.row_stride * Index{sizeof(T)};
  const Index ahead = kSweepDepth / kItemDepth<T> * row_bytes, steps = ceil_div(job.depth, kStep);
  const Sum* a = job.a.at(first_row, 0);
  Sum* sums = job.sums.at(first_row, 0);
  for (Index col = 0; col < job.cols; col += kTileCols<Sum>) {
    Tile<Sum, kRows, kTileVectors> tile;
    for (Index step = 0; step < steps; ++step) {
      const T* b = job.b.at(step * kStep / kItemDepth<T>, 0) + col;
      CKREG_UNROLL
      for (int byte = 0; byte < kTileCols<Sum> * int{sizeof(T)}; byte += kCacheLineBytes) {
        CKREG_UNROLL
        for (int i = 0; i < kStep; ++i) prefetch(b, ahead + i * row_bytes + byte);
      }
      Vector<Sum> b_row[kTileVectors];
      CKREG_UNROLL
      for (int i = 0; i < kTileVectors; ++i) {
        b_row[i] = load_step(job.b, step, job.depth,
                             [&](auto* p) { return load(p + col + i * kLanes<Sum>); });
      }
      tile.step(a + step, job.a.row_stride, b_row);
    }
    if constexpr (kIsQuantised<T>) {
      tile.for_each([&](auto& sum, int, int i) {
        sum = in_units<T>(sum) * load(job.factors + col + i * kLanes<Sum>);
      });
    }
    tile.add(sums + col, job.sums.row_stride);
    tile.save(sums + col, job.sums.row_stride);
  }
}

template <class T>
void sweep(const Sweep<T>& job, Index rows) {
  for (Index row = 0; row < rows; row += kTileRows) {
    with_constant<kTileRows>(rows - row, [&]<int kRows>() { add_scaled_rows<kRows>(job, row); });
  }
}

template <class T>
void stream_row_major(const JobOf<T>& block) {
  constexpr int kCols = kTileCols<SumOf<T>>;
  const Index full = block.cols / kCols * kCols;
  T edge[kSweepDepth][kCols] = {};  // the columns that do not fill a tile, padded with zeros
  f32 factors[kStreamedBlocks.cols];
  for (Index first = 0; first < block.depth; first += kSweepDepth) {
    if (kIsQuantised<T> &&
        (first == 0 || (first % kScaleBlock == 0 && block.scales->factors.data))) {
      for (Index col = 0; col < round_up(block.cols, kCols); ++col) {
        factors[col] =
            block.scales->at(block.first_col + min(col, block.cols - 1), block.first_k + first);
      }
    }
    const Index depth = min(kSweepDepth, block.depth - first);
    const auto a = block.a.from(0, first / kStepDepth<SumOf<T>>);
    const auto b = block.b.from(first / kItemDepth<T>, 0);
    sweep<T>({a, b, block.sums, factors, full, depth}, block.rows);
    if (full == block.cols) continue;

    for (Index i = 0; i < ceil_div(depth, kItemDepth<T>); ++i) {
      __builtin_memcpy(edge[i], b.at(i, full), (block.cols - full) * sizeof(T));
    }
    sweep<T>({a, {edge[0], kCols, 1}, block.sums.from(0, full), factors + full, kCols, depth},
             block.rows);
  }
}

template <class T>
void stream(const StreamJob<SumOf<T>>& job) {
  const JobOf<T> typed = {job.a,      job.b.template as<const T>(),
                          job.sums,   job.rows,
                          job.cols,   job.depth,
                          job.scales, job.first_col,
                          job.first_k};
  job.b.row_stride == 1 ? stream_col_major<T>(typed) : stream_row_major<T>(typed);
}

template <class Sum>
constexpr Index streamed_scratch_size() {
  const auto [rows, cols, depth] = kStreamedBlocks;
  return rows * (scratch_stride<Sum>(depth) + scratch_stride<Sum>(cols));
}

// For a B that has a unit stride.
template <class Sum>
void multiply_streamed(const Product<Sum>& product, const Region& block, Sum* scratch) {
  const auto [row, col, m, n] = block;
  const Index k = product.range.depth;
  const Index block_depth = even_block(k, kStreamedBlocks.depth, kScaleBlock);
  const Index sums_stride = scratch_stride<Sum>(round_up(n, kTileCols<Sum>));
  const Index a_stride = scratch_stride<Sum>(block_depth);
  Sum* const sums = scratch;
  Sum* const a_block = sums + m * sums_stride;
  __builtin_memset(sums, 0, m * sums_stride * sizeof(Sum));

  const Operand<Sum>& b = product.b;
  for (Index done = 0; done < k; done += block_depth) {
    const Range range = {product.range.first + done, min(block_depth, k - done)};
    product.a.pack(a_block, a_stride, row, m, range, Order::kByLine);
    b.format->stream({{a_block, a_stride, 1},
                      b.from(col, range.first).transposed(),
                      {sums, sums_stride, 1},
                      m,
                      n,
                      range.depth,
                      &b.scales,
                      col,
                      range.first});
  }
  product.output.finish(row, col, Sheet<Sum>{sums, sums_stride, m, n});
}

}  // namespace ckreg::cpu::CKREG_ISA
