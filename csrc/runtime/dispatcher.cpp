#include "dispatcher.hpp"

#include <type_traits>

#include "overlap.hpp"

namespace ckreg {

namespace {

// A tuple keeps the arrays alive, whatever another thread does to the caller's list.
py::tuple as_tuple(py::handle arrays, const char* name) {
  if (!PySequence_Check(arrays.ptr()) && !py::isinstance<py::iterable>(arrays))
    fail(kArgumentTypeError, name, " is a ", Py_TYPE(arrays.ptr())->tp_name,
         ", but must be a list of arrays.");
  return py::reinterpret_steal<py::tuple>(owned(PySequence_Tuple(arrays.ptr())).release());
}

void require_length(const py::tuple& arrays, const char* name, size_t count) {
  if (arrays.size() != count)
    fail(kArgumentError, name, " has ", arrays.size(), " groups, but a has ", count, ".");
}

Group group_of(const View& a, const View& b, const View& c) {
  return {a.matrix(), b.matrix(), c.matrix(), int(c.shape[0]), int(c.shape[1]), int(a.shape[1])};
}

py::tuple region(const View& view, bool writable) {
  return py::make_tuple(reinterpret_cast<uintptr_t>(view.data), view.shape_tuple(),
                        view.byte_strides(), view.itemsize, writable);
}

}  // namespace

Dispatcher::Dispatcher(const py::list& dtypes, py::object parse_dtype, py::object library_of,
                       py::object emulation, py::object make_plan, size_t max_plans)
    : arrays_(dtypes, std::move(library_of)),
      parse_dtype_(std::move(parse_dtype)),
      emulation_(std::move(emulation)),
      make_plan_(std::move(make_plan)),
      max_plans_(max_plans),
      f32_(arrays_.dtype_index("f32")),
      i8_(arrays_.dtype_index("i8")),
      i32_(arrays_.dtype_index("i32")) {}

py::list Dispatcher::grouped_gemm(py::handle a, py::handle b, py::handle out, py::handle out_dtype,
                                  py::handle instance) {
  const py::tuple as = as_tuple(a, "a"), bs = as_tuple(b, "b");
  const py::tuple outs = out.is_none() ? py::tuple() : as_tuple(out, "out");
  const long long count = as.size();
  require_length(bs, "b", count);
  if (!out.is_none()) require_length(outs, "out", count);
  const int dtype = requested_dtype(out_dtype);

  py::list results(count);
  std::vector<View> inputs, outputs;
  std::vector<Group> groups;
  inputs.reserve(2 * count);
  outputs.reserve(count);
  groups.reserve(count);
  for (long long idx = 0; idx < count; ++idx) {
    const py::handle a_array = PyTuple_GET_ITEM(as.ptr(), idx),
                     b_array = PyTuple_GET_ITEM(bs.ptr(), idx);
    const View& left =
        inputs.emplace_back(idx ? arrays_.read_beside(inputs[0], a_array, {"a", idx}, 2)
                                : arrays_.read(a_array, {"a", idx}, 2));
    const View& right = inputs.emplace_back(arrays_.read_beside(left, b_array, {"b", idx}, 2));
    py::object result;
    const py::handle given = out.is_none() ? nullptr : PyTuple_GET_ITEM(outs.ptr(), idx);
    const View& c = outputs.emplace_back(output(left, right, given, {"out", idx}, dtype, result));
    PyList_SET_ITEM(results.ptr(), idx, result.release().ptr());
    require_dtype(left, inputs[0]);
    require_dtype(right, inputs[1]);
    require_dtype(c, outputs[0]);
    if (!c.empty()) groups.push_back(group_of(left, right, c));
  }
  if (count == 0) return results;
  if (!out.is_none()) refuse_overlap(inputs, outputs);

  const Call call = {"grouped_gemm", inputs, outputs, instance};
  const py::object found = find_plan(call, shape_of_list(groups, call.itemsizes()));
  const Plan& plan = found.cast<const Plan&>();
  py::object workspace;
  plan.run_list(groups, prepare(call, plan, workspace));
  if (!out.is_none()) Arrays::mark_written(outputs[0], outs);
  return results;
}

py::object Dispatcher::grouped_gemm_fixed_nk(py::handle a_array, py::handle b_array,
                                             py::handle offsets_array, py::handle out,
                                             py::handle out_dtype, py::handle instance) {
  const View a = arrays_.read(a_array, {"a"}, 2), b = arrays_.read_beside(a, b_array, {"b"}, 3);
  const View ends = arrays_.read_beside(a, offsets_array, {"offsets"}, 1);
  if (ends.dtype != i32_)
    fail(kArgumentTypeError, "offsets has dtype ", arrays_.dtype_name(ends.dtype),
         ", but must be int32.");
  const long long num_groups = b.shape[0];
  if (ends.shape[0] != num_groups)
    fail(kArgumentError, "offsets has ", ends.shape[0], " entries, but b has ", num_groups,
         " groups. It holds the end of each group, with no leading 0.");
  py::object result;
  const View c =
      output(a, b, out.is_none() ? py::handle() : out, {"out"}, requested_dtype(out_dtype), result);
  const View inputs[] = {a, b, ends};
  if (!out.is_none()) refuse_overlap(inputs, {&c, 1});

  Group whole = group_of(a, b, c);
  if (num_groups == 0) whole.k = 0;
  const RowOffsets offsets = {reinterpret_cast<const int*>(ends.data), ends.strides[0],
                              b.strides[0]};
  const Call call = {"grouped_gemm_fixed_nk", inputs, {&c, 1}, instance};
  const py::object found =
      find_plan(call, shape_of_rows(whole, num_groups, b.strides[0], call.itemsizes()));
  const Plan& plan = found.cast<const Plan&>();
  py::object workspace;
  plan.run_rows(whole, offsets, num_groups, call.itemsizes(), prepare(call, plan, workspace));
  if (!out.is_none()) Arrays::mark_written(c, py::make_tuple(out));
  return result;
}

int Dispatcher::requested_dtype(py::handle out_dtype) const {
  return out_dtype.is_none() ? -1
                             : arrays_.dtype_index(parse_dtype_(out_dtype).cast<std::string>());
}

// Checks `out` against the product of a and b, or allocates one if it is null.
View Dispatcher::output(const View& a, const View& b, py::handle out, Name name, int dtype,
                        py::object& result) {
  const long long m = a.shape[0], k = b.shape[b.rank - 2], n = b.shape[b.rank - 1];
  if (a.shape[1] != k)
    fail(kArgumentError, a.name, " has shape ", py::str(a.shape_tuple()), " and ", b.name,
         " has shape ", py::str(b.shape_tuple()), ", but they must be (M, K) and ",
         b.rank == 2 ? "(K, N)" : "(G, K, N)",
         n == a.shape[1] ? ". Pass weights that are stored (N, K) as a transposed view." : ".");
  if (!out) return arrays_.allocate(a, dtype < 0 ? a.dtype : dtype, m, n, result);

  const View c = arrays_.read_output(a, out, name, 2);
  if (c.shape[0] != m || c.shape[1] != n)
    fail(kArgumentError, name, " has shape ", py::str(c.shape_tuple()), ", but the product has (",
         m, ", ", n, ").");
  if (dtype >= 0 && c.dtype != dtype)
    fail(kArgumentTypeError, name, " has dtype ", arrays_.dtype_name(c.dtype),
         ", but out_dtype is ", arrays_.dtype_name(dtype), ".");
  result = py::reinterpret_borrow<py::object>(out);
  return c;
}

void Dispatcher::require_dtype(const View& view, const View& first) const {
  if (view.dtype != first.dtype)
    fail(kArgumentTypeError, view.name, " has dtype ", arrays_.dtype_name(view.dtype), ", but ",
         first.name, " has ", arrays_.dtype_name(first.dtype), ".");
}

py::object Dispatcher::find_plan(const Call& call, const Shape& shape) {
  const View &a = call.inputs[0], &b = call.inputs[1], &c = call.outputs[0];
  const struct {
    const char* op;
    Place place;
    int dtypes[3];
    Shape shape;
  } signature = {call.op, a.place, {a.dtype, b.dtype, c.dtype}, shape};
  static_assert(std::has_unique_object_representations_v<decltype(signature)>);

  PyObject* target = nullptr;
  if (PyContextVar_Get(emulation_.ptr(), nullptr, &target) != 0) throw py::error_already_set();
  const py::object emulated = owned(target);
  const py::tuple key =
      py::make_tuple(py::bytes(reinterpret_cast<const char*>(&signature), sizeof signature),
                     emulated, call.instance);
  if (PyObject* plan = PyDict_GetItemWithError(plans.ptr(), key.ptr()))
    return py::reinterpret_borrow<py::object>(plan);
  PyErr_Clear();  // An `instance` that cannot be hashed is no instance, which make_plan will say.

  const py::tuple dtypes = py::make_tuple(arrays_.dtype_name(a.dtype), arrays_.dtype_name(b.dtype),
                                          arrays_.dtype_name(c.dtype));
  py::object plan =
      make_plan_(call.op, dtypes, shape.to_python(),
                 py::make_tuple(platform_name(a.place), a.place.index), emulated, call.instance);
  if (plans.size() >= max_plans_)
    plans.attr("pop")(plans.begin()->first, py::none());  // the oldest
  plans[key] = plan;
  return plan;
}

// The caller's allocator orders reuse by stream, so `workspace` may go once the work is queued.
Launch Dispatcher::prepare(const Call& call, const Plan& plan, py::object& workspace) {
  const View& a = call.inputs[0];
  Launch launch = {{nullptr, call.outputs[0].dtype == f32_ && a.dtype != f32_},
                   plan.gpu ? Arrays::current_stream(a) : nullptr,
                   py::object()};
  if (plan.emulator) {
    launch.regions = py::list();
    for (const View& view : call.inputs) launch.regions.attr("append")(region(view, false));
    for (const View& view : call.outputs) launch.regions.attr("append")(region(view, true));
  }
  if (plan.workspace_bytes > 0) {
    const View scratch = arrays_.allocate(a, i8_, 1, plan.workspace_bytes, workspace);
    launch.options.workspace = scratch.data;
    if (plan.emulator) launch.regions.attr("append")(region(scratch, true));
  }
  return launch;
}

}  // namespace ckreg
