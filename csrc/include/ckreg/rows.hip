// The kernel that follows gemm_reduce and gemm_layernorm.

#include <ckreg/math.hpp>
#include <ckreg/value.hpp>

namespace ckreg {

constexpr int kRowThreads = CKREG_THREADS, kRowWaves = kRowThreads / kWaveSize;
// A wave takes a row up to this long. A block takes a longer one, so that fewer rows are in flight
// and they stay in cache between passes.
constexpr int kLongestForWave = 1024;

CKREG_DEVICE float max_or_nan(float x, float y) { return x > y || x != x ? x : y; }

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

  // Calls visit(column, value) for this member's elements of x. Four loads are in flight at once.
  template <class Element, class Visit>
  CKREG_DEVICE void for_row(Element element, const RowArgs& args, Visit visit) const {
    const char* data = args.x.data + row * args.x.row_stride * Element::kBytes;
#pragma unroll 1
    for (unsigned first = member; first < unsigned(args.n); first += 4 * size) {
      float values[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const unsigned col = first + i * size < unsigned(args.n) ? first + i * size : first;
        values[i] = load_value<float>(element, data + col * args.x.col_stride * Element::kBytes);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i)
        if (first + i * size < unsigned(args.n)) visit(first + i * size, values[i]);
    }
  }
};

CKREG_DEVICE float read(const RowArgs::Vector& vector, unsigned idx, float absent) {
  if (vector.data)
    with_element<float>(vector.dtype, [&](auto element) {
      absent = load_value<float>(element, vector.data + idx * vector.stride * element.kBytes);
    });
  return absent;
}

CKREG_DEVICE void reduce(const RowArgs& args, const Team& team) {
  float sum = 0, squares = 0, max = bits_to_f32(0xff800000);
  with_element<float>(args.x_dtype, [&](auto element) {
    team.for_row(element, args, [&](unsigned, float x) {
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
  team.for_row(F32{}, args, [&](unsigned, float x) { sum += x; });
  const float mean = team.total(sum) / args.n;
  team.for_row(F32{}, args, [&](unsigned, float x) {
    residue += x - mean;
    squares += (x - mean) * (x - mean);
  });
  residue = team.total(residue) / args.n;  // the rounding error of the mean
  const float variance = max_or_nan(team.total(squares) / args.n - residue * residue, 0);
  const float scale = 1 / math::sqrt(variance + args.epsilon);
  team.for_row(F32{}, args, [&](unsigned col, float x) {
    const float y =
        (x - mean - residue) * scale * read(args.weight, col, 1) + read(args.shift, col, 0);
    const long long idx = team.row * args.y.row_stride + col * args.y.col_stride;
    with_element<float>(args.y_dtype, [&](auto element) {
      store_global(args.y.data + idx * element.kBytes, to_item(element, y));
    });
  });
}

}  // namespace ckreg

CKREG_KERNEL(ckreg::kRowThreads, 1) rows(CKREG_ARGUMENT ckreg::RowArgs args) {
  using namespace ckreg;
  CKREG_LDS(lds, kRowWaves * sizeof(float));
  const bool by_wave = args.n <= kLongestForWave;
  const unsigned size = by_wave ? kWaveSize : kRowThreads, teams = by_wave ? kRowWaves : 1;
  const unsigned first = block_idx() * teams + by_wave * uniform(thread_idx() / kWaveSize);
  for (unsigned row = first; row < unsigned(args.m); row += args.num_blocks * teams) {
    const Team team = {size, thread_afresh() & (size - 1), row, (float*)lds};
    args.y.data ? normalise(afresh(args), team) : reduce(afresh(args), team);
  }
}
