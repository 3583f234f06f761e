// CPU kernels take a plain list of groups and scalars on the host.

#include <cstring>

#include "plan.hpp"

namespace ckreg {

namespace {

template <class Real>
void multiply_by(Scalar& scalar, bool is_complex) {
  const Real* number = reinterpret_cast<const Real*>(scalar.device);
  const double real = number[0], imag = is_complex ? number[1] : 0;
  scalar = is_complex ? Scalar{scalar.real * real - scalar.imag * imag,
                               scalar.real * imag + scalar.imag * real, nullptr}
                      : Scalar{scalar.real * real, 0, nullptr};
}

void fold(Scalar& scalar, DType product) {
  if (!scalar.device) return;
  const bool is_complex = product == DType::kC64 || product == DType::kC128;
  if (product == DType::kF64 || product == DType::kC128)
    multiply_by<double>(scalar, is_complex);
  else
    multiply_by<float>(scalar, is_complex);
}

void list_groups(Call& call, const Arrays& arrays) {
  const Group whole = call.groups[0];
  const std::vector<Matrix> matrices = std::exchange(call.matrices, {});
  const GroupSource& source = call.source;
  const GemmOptions& options = call.options;
  const auto skip = [&](Matrix& matrix, long long elements, DType dtype) {
    matrix.data += elements * arrays.itemsize(dtype);
  };

  call.groups.clear();
  call.groups.reserve(source.count + 1LL);
  call.matrices.reserve((source.count + 1LL) * matrices.size());
  const bool cuts_rows = source.cut == Cut::kRows, cuts_depth = source.cut == Cut::kDepth;
  int start = 0;
  for (long long idx = 0; idx < source.count + (long long)cuts_rows; ++idx) {
    Group group = whole;
    const int first_row = cuts_rows ? start : 0, first_k = cuts_depth ? start : 0;
    group.blank = idx == source.count;  // the rows past the last offset
    if (cuts_rows || cuts_depth) {
      int& length = cuts_rows ? group.m : group.k;
      const int end = group.blank ? length : checked_end(source, idx, start, length);
      length = end - std::exchange(start, end);
    }
    if (group.m == 0 || group.n == 0) continue;
    if (group.blank) group.k = 0;

    group.a.data += idx * source.a_stride;
    group.b.data += idx * source.b_stride;
    group.c.data += idx * source.c_stride;
    skip(group.a, first_row * whole.a.row_stride + first_k * whole.a.col_stride,
         call.first().dtype);
    skip(group.b, first_k * whole.b.row_stride, call.b_dtype);
    skip(group.c, first_row * whole.c.row_stride, options.output);
    call.groups.push_back(group);
    for (const Term& term : std::span(options.terms, options.num_terms)) {
      if (term.step >= Step::kAlpha) continue;
      Matrix& matrix = call.matrices.emplace_back(matrices[term.matrix]);
      matrix.data += idx * term.group_stride;
      if (term.step != Step::kBlockScaleB) skip(matrix, first_row * matrix.row_stride, term.dtype);
    }
  }
}

}  // namespace

int checked_end(const GroupSource& source, long long idx, int start, int total) {
  const int end = source.ends[idx * source.ends_stride];
  if (end < start || end > total)
    fail(kArgumentError, "offsets[", idx, "] is ", end, ", but must be from ", start,
         " (the start of its group) to ", total,
         source.cut == Cut::kRows ? " (the rows of a)." : " (the columns of a).");
  return end;
}

void CpuPlan::run(Call& call, Arrays& arrays) const {
  if (call.source.cut != Cut::kListed) list_groups(call, arrays);
  GemmOptions& options = call.options;
  fold(options.alpha, call.first().dtype);
  fold(options.beta, call.first().dtype);
  if (options.alpha.real == 0 && options.alpha.imag == 0)
    for (Group& group : call.groups) group.k = 0;
  options.k_batch = k_batch;
  options.workspace = allocate_scratch(call, arrays, 1, workspace_bytes);
  if (call.rows && !rows)
    fail(kDeviceError, "The instance has no row kernel, which ", call.op, " needs.");

  int status = 0;
  {
    const py::gil_scoped_release release;
    if (!call.groups.empty())
      status = gemm(call.groups.data(), call.matrices.data(), call.groups.size(), &options);
    if (status == 0 && call.rows && call.rows->m > 0) status = rows(&*call.rows);
  }
  if (status != 0) fail(kDeviceError, "The CPU kernel failed: ", std::strerror(status));
}

}  // namespace ckreg
