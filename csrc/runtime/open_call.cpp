#include "open_call.hpp"

#include "overlap.hpp"

namespace ckreg {

py::tuple OpenCall::input(std::string name, py::object array, int rank) {
  if (rank > View::kMaxRank)
    fail(kArgumentError, name, " may have at most ", View::kMaxRank, " dimensions.");
  const Name label = {names_.emplace_back(std::move(name)).c_str()};
  const Ranks ranks = rank < 0 ? Ranks{0, View::kMaxRank} : Ranks{rank, rank};
  const View leader = call_.as.empty() ? arrays_.read(array, label, ranks) : first();
  const View& view = call_.as.emplace_back(arrays_.read_plain(leader, array, label, ranks));
  call_.held.push_back(std::move(array));
  replaced_.push_back(false);
  return describe(view);
}

py::tuple OpenCall::output(std::string name, py::object out, const Lengths& shape, py::handle dtype,
                           const std::string& in_place) {
  const Name label = {names_.emplace_back(std::move(name)).c_str()};
  const View& view =
      call_.outputs.emplace_back(make(out.is_none() ? nullptr : out.ptr(), label, shape, dtype));
  call_.overwrites |= !out.is_none();
  for (size_t idx = 0; idx < call_.as.size(); ++idx)
    if ((in_place == "*" || in_place == call_.as[idx].name.text) &&
        same_elements(call_.as[idx], view))
      replaced_[idx] = true;
  return describe(view);
}

py::tuple OpenCall::scratch(const Lengths& shape, py::handle dtype) {
  return describe(call_.scratch.emplace_back(make({}, {"the workspace"}, shape, dtype)));
}

py::tuple OpenCall::begin() {
  if (call_.overwrites) {
    std::vector<const View*> inputs, outputs;
    for (size_t idx = 0; idx < call_.as.size(); ++idx)
      if (!replaced_[idx]) inputs.push_back(&call_.as[idx]);
    for (const View& view : call_.outputs) outputs.push_back(&view);
    refuse_overlap(inputs, outputs);
    Arrays::mark_written(call_.outputs);
  }
  return py::make_tuple(platform_name(first().place), first().place.index, first().library->name);
}

void OpenCall::launch(const py::object& target, int blocks, std::string arguments) const {
  Launcher::of(target)(call_, blocks, arguments);
}

void OpenCall::multiply(const Plan& plan, const std::array<int, 4>& sizes, const Operand& a,
                        const Operand& b, const Operand& c, long long ends,
                        const std::optional<Operand>& bias, py::handle bias_dtype,
                        const std::optional<GateFields>& gate) {
  const auto matrix = [](const Operand& x) -> Matrix {
    return {reinterpret_cast<char*>(x[0]), x[2], x[3]};
  };
  const auto [m, n, k, count] = sizes;
  call_.groups = {{matrix(a), matrix(b), matrix(c), m, n, k, false}};
  call_.source = {
      Cut::kRows, count, reinterpret_cast<const int*>(ends), 1, 0, b[1] * first().itemsize, 0};
  GemmOptions& options = call_.options = {};
  options.output = call_.b_dtype = first().dtype;
  options.alpha.real = 1;
  if (bias) {
    const DType dtype = arrays_.parse_dtype(bias_dtype);
    options.terms[0] = {Step::kAdd, dtype, 0, 0, (*bias)[1] * arrays_.itemsize(dtype)};
    options.num_terms = options.num_matrices = 1;
    call_.matrices = {matrix(*bias)};
  }
  call_.gating = {};
  if (gate) {
    const auto [rows, activation, interleaved, limit, slope, shift] = *gate;
    call_.gating = {reinterpret_cast<const int*>(rows),
                    Step(int(Step::kRelu) + activation),
                    interleaved,
                    limit,
                    slope,
                    1 / slope,
                    shift};
  }
  plan.run(call_, arrays_);
}

const View& OpenCall::first() const {
  if (call_.as.empty()) fail(kArgumentError, "A call needs an input first: it decides the device.");
  return call_.first();
}

View OpenCall::make(py::handle out, Name name, const Lengths& shape, py::handle dtype) {
  if (shape.size() > View::kMaxRank || std::ranges::any_of(shape, [](auto n) { return n < 0; }))
    fail(kArgumentError, name, " cannot have shape ", py::str(tuple_of(shape)), ".");
  return arrays_.output(first(), out, name, arrays_.parse_dtype(dtype), shape,
                        call_.held.emplace_back());
}

py::tuple OpenCall::describe(const View& view) const {
  const py::tuple fields = py::make_tuple(
      py::handle(view.object), reinterpret_cast<uintptr_t>(view.data), view.shape_tuple(),
      tuple_of({view.strides, size_t(view.rank)}), arrays_.name_of(view.dtype));
  // As a named tuple's own _make does, without a call into Python.
  auto* const type = reinterpret_cast<PyTypeObject*>(tensor_.ptr());
  return owned(PyTuple_Type.tp_new(type, py::make_tuple(fields).ptr(), nullptr));
}

}  // namespace ckreg
