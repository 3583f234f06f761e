// The kernel that follows gemm_reduce and gemm_layernorm.

#include <ckreg/math.hpp>
#include <ckreg/value.hpp>

namespace ckreg {

constexpr int kRowThreads = CKREG_THREADS, kRowWaves = kRowThreads / kWaveSize;
// A wave takes a row up to this long. A block takes a longer one, so that fewer rows are in flight
// and they stay in cache between passes.
constexpr int kLongestForWave = 1024;

CKREG_DEVICE float max_or_nan(float x, float y) { return x > y || x != x ? x : y; }

constexpr int kPart = 4;  // elements that a thread takes at once
using Floats = Run<float, kPart>;

template <class Element>
CKREG_DEVICE Floats load_floats(Element element, const Stretch<kPart>& part) {
  const auto items = part.load(element, part.is_run(element));
  Floats values;
#pragma unroll
  for (int e = 0; e < kPart; ++e) values.at[e] = to_value<float>(element, items.at[e]);
  return values;
}

// The threads that share a row.
struct Team {
  unsigned size, member;
  long long row;
  float* lds;

  // Every member gets the result.
  template <class Combine>
  CKREG_DEVICE float combined(float value, Combine combine) const {
#pragma unroll
    for (int distance = kWaveSize / 2; distance > 0; distance /= 2)
      value =
          combine(value, bits_to_f32(shuffle(f32_to_bits(value), member % kWaveSize ^ distance)));
    if (size == kWaveSize) return value;
    block_barrier();
    if (member % kWaveSize == 0) lds[member / kWaveSize] = value;
    block_barrier();
    value = lds[0];
#pragma unroll
    for (int wave = 1; wave < kRowWaves; ++wave) value = combine(value, lds[wave]);
    return value;
  }

  CKREG_DEVICE float total(float value) const {
    return combined(value, [](float x, float y) { return x + y; });
  }

  // Calls visit(first column, values, how many of them count) for this member's parts of x.
  template <class Element, class Visit>
  CKREG_DEVICE void for_parts(Element element, const RowArgs& args, Visit visit) const {
#pragma unroll 1
    for (unsigned col = member * kPart; col < unsigned(args.n); col += size * kPart) {
      const Stretch<kPart> part = stretch(args.x, col, args.n);
      visit(col, load_floats(element, part), part.count);
    }
  }

  template <class Element, class Visit>
  CKREG_DEVICE void for_values(Element element, const RowArgs& args, Visit visit) const {
    for_parts(element, args, [&](unsigned, const Floats& values, int count) {
#pragma unroll
      for (int e = 0; e < kPart; ++e)
        if (e < count) visit(values.at[e]);
    });
  }

  CKREG_DEVICE Stretch<kPart> stretch(const Matrix& matrix, int col, int cols) const {
    return {matrix.data, row * matrix.row_stride + col * matrix.col_stride, matrix.col_stride,
            cols - col};
  }
};

CKREG_DEVICE Floats read(const RowArgs::Vector& vector, int col, int count, float absent) {
  Floats values = {absent, absent, absent, absent};
  if (vector.data)
    with_element<float>(vector.dtype, [&](auto element) {
      values = load_floats(element, {vector.data, col * vector.stride, vector.stride, count});
    });
  return values;
}

CKREG_DEVICE void reduce(const RowArgs& args, const Team& team) {
  float sum = 0, squares = 0, max = bits_to_f32(0xff800000);
  with_element<float>(args.x_dtype, [&](auto element) {
    team.for_values(element, args, [&](float x) {
      sum += x;
      squares += x * x;
      max = max_or_nan(max, x);
    });
  });
  const auto write = [&](const RowArgs::Vector& to, float value) {
    if (to.data && team.member == 0)
      store_global(to.data + team.row * to.stride * sizeof value, value);
  };
  write(args.sum, team.total(sum));
  write(args.sum_squares, team.total(squares));
  write(args.max, team.combined(max, [](float x, float y) { return max_or_nan(x, y); }));
}

// The variance has a pass of its own, which keeps it accurate when the mean dwarfs the spread.
CKREG_DEVICE void normalise(const RowArgs& args, const Team& team) {
  float sum = 0, residue = 0, squares = 0;
  team.for_values(F32{}, args, [&](float x) { sum += x; });
  const float mean = team.total(sum) / args.n;
  team.for_values(F32{}, args, [&](float x) {
    residue += x - mean;
    squares += (x - mean) * (x - mean);
  });
  residue = team.total(residue) / args.n;  // the rounding error of the mean
  const float variance = max_or_nan(team.total(squares) / args.n - residue * residue, 0);
  const float scale = 1 / math::sqrt(variance + args.epsilon);
  team.for_parts(F32{}, args, [&](unsigned col, Floats values, int count) {
    const Floats weight = read(args.weight, col, count, 1), shift = read(args.shift, col, count, 0);
#pragma unroll
    for (int e = 0; e < kPart; ++e)
      values.at[e] = (values.at[e] - mean - residue) * scale * weight.at[e] + shift.at[e];
    const Stretch<kPart> y = team.stretch(args.y, col, args.n);
    with_element<float>(args.y_dtype, [&](auto element) {
      if (y.is_run(element)) return store_run(element, y.at(element, 0), values);
#pragma unroll
      for (int e = 0; e < kPart; ++e)
        if (e < count) store_global(y.at(element, e), to_item(element, values.at[e]));
    });
  });
}

}  // namespace ckreg

CKREG_KERNEL(ckreg::kRowThreads, 1) rows(CKREG_ARGUMENT ckreg::RowArgs args) {
  using namespace ckreg;
  CKREG_LDS(lds, kRowWaves * sizeof(float));
  await_earlier_kernels();
  const bool by_wave = args.n <= kLongestForWave;
  const unsigned size = by_wave ? kWaveSize : kRowThreads, teams = by_wave ? kRowWaves : 1;
  const unsigned first = block_idx() * teams + by_wave * uniform(thread_idx() / kWaveSize);
  for (unsigned row = first; row < unsigned(args.m); row += args.num_blocks * teams) {
    const Team team = {size, thread_afresh() & (size - 1), row, (float*)lds};
    args.y.data ? normalise(afresh(args), team) : reduce(afresh(args), team);
  }
}
