#include "arrays.hpp"

#include <algorithm>
#include <climits>

namespace ckreg {

namespace {

template <class Integer>
void set_axes(View& view, Ranks ranks, int rank, const Integer* shape, const Integer* strides,
              int stride_unit) {
  if (rank < ranks.least || rank > ranks.most)
    fail(kArgumentError, view.name, " has ", rank, " dimensions, but must have ",
         ranks.least < ranks.most ? std::to_string(ranks.least) + " to " : "", ranks.most, ".");
  view.rank = rank;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] > INT_MAX)
      fail(kArgumentError, view.name, " has an axis of length ", shape[axis],
           ", and the limit is 2**31 - 1.");
    const long long stride = shape[axis] > 1 ? strides[axis] : 0;
    // Units are powers of two.
    if (stride & (stride_unit - 1))
      fail(kArgumentError, view.name, " has a stride of ", stride,
           " bytes, which is no multiple of its ", stride_unit, "-byte elements. Pass a copy.");
    view.shape[axis] = shape[axis];
    view.strides[axis] = stride >> __builtin_ctz(stride_unit);
  }
}

const dlpack::ExchangeApi* exchange_api(py::handle type) {
  const py::object capsule = py::getattr(type, "__dlpack_c_exchange_api__", py::none());
  if (!PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api")) return nullptr;
  const auto* api = static_cast<const dlpack::ExchangeApi*>(
      PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  return api->major == 1 && api->view ? api : nullptr;
}

}  // namespace

const char* platform_name(Place place) {
  switch (place.type) {
    case dlpack::kCpu:
      return "cpu";
    case dlpack::kCuda:
      return "cuda";
    case dlpack::kRocm:
      return "hip";
  }
  return nullptr;
}

Arrays::Arrays(const py::list& dtypes, const py::list& default_outputs, py::object parse,
               py::object library_of)
    : parse_dtype_(std::move(parse)),
      library_of_(std::move(library_of)),
      is_neg_(owned(PyUnicode_InternFromString("is_neg"))),
      is_conj_(owned(PyUnicode_InternFromString("is_conj"))),
      requires_grad_(owned(PyUnicode_InternFromString("requires_grad"))),
      dtype_keyword_(py::make_tuple(owned(PyUnicode_InternFromString("dtype")))) {
  for (const py::handle dtype : dtypes) {
    const py::dtype numpy = dtype.attr("numpy");
    dtypes_.push_back({dtype.attr("name").cast<std::string>(), numpy,
                       dtype.attr("dlpack_code").cast<int>(), int(numpy.itemsize())});
  }
  for (const py::handle each : default_outputs) {
    const py::tuple names = each.cast<py::tuple>();
    products_.push_back({parse_dtype(names[0]), parse_dtype(names[1]), parse_dtype(names[2])});
  }
}

DType Arrays::default_output(DType a, DType b) const {
  for (const auto& product : products_)
    if (product[0] == a && product[1] == b) return product[2];
  return a;
}

DType Arrays::parse_dtype(py::handle spelling) const {
  if (PyUnicode_Check(spelling.ptr()))
    for (const Known& known : dtypes_)
      if (PyUnicode_CompareWithASCIIString(spelling.ptr(), known.name.c_str()) == 0)
        return DType(&known - dtypes_.data());
  const std::string name = parse_dtype_(spelling).cast<std::string>();
  return DType(std::ranges::find(dtypes_, name, &Known::name) - dtypes_.begin());
}

void Arrays::require_same_dtype(const View& view, const View& first) const {
  if (view.dtype != first.dtype)
    fail(kArgumentTypeError, view.name, " has dtype ", name_of(view.dtype), ", but ", first.name,
         " has ", name_of(first.dtype), ".");
}

py::tuple Arrays::hold_list(py::handle arrays, const char* name, long long length,
                            std::vector<py::object>& held) {
  if (!PySequence_Check(arrays.ptr()) && !py::isinstance<py::iterable>(arrays))
    fail(kArgumentTypeError, name, " is a ", Py_TYPE(arrays.ptr())->tp_name,
         ", but must be a list of arrays.");
  const py::tuple tuple = held.emplace_back(owned(PySequence_Tuple(arrays.ptr())));
  if (length >= 0 && tuple.size() != size_t(length))
    fail(kArgumentError, name, " has ", tuple.size(), " groups, but a has ", length, ".");
  return tuple;
}

const Library& Arrays::library_of(py::handle array, Name name) {
  const py::handle type = py::type::handle_of(array);
  if (last_library_ && last_library_->type.is(type)) return *last_library_;
  for (const Library& library : libraries_)
    if (library.type.is(type)) return *(last_library_ = &library);

  std::ostringstream argument;
  argument << name;
  const py::object found = library_of_(type, argument.str());
  Library library;
  library.type = py::reinterpret_borrow<py::object>(type);
  library.is_numpy = found.is_none();
  library.name = library.is_numpy ? "NumPy" : found.attr("name").cast<std::string>();
  if (!library.is_numpy) {
    library.exchange = exchange_api(type);
    library.dtypes = found.attr("dtypes");
    library.describe = found.attr("describe");
    library.empty = found.attr("empty");
    library.stream = found.attr("stream");
    library.grad_enabled = found.attr("grad_enabled");
    library.mark_written = found.attr("mark_written");
  }
  return libraries_.emplace_back(std::move(library));
}

View Arrays::locate(py::handle array, Name name, Ranks ranks) {
  View view;
  view.name = name;
  view.object = array.ptr();
  view.library = &library_of(array, name);
  view.conjugated = false;
  if (view.library->is_numpy)
    read_numpy(array, ranks, view);
  else if (view.library->exchange)
    read_exchanged(array, ranks, view);
  else
    read_described(array, ranks, view);
  return view;
}

View Arrays::read(py::handle array, Name name, Ranks ranks) {
  View view = locate(array, name, ranks);
  if (!view.library->is_numpy && !view.library->grad_enabled.is_none())
    read_torch_flags(array, view);
  if (!platform_name(view.place))
    fail(kArgumentError, name, " is on ", py::str(array.attr("device")),
         ", but must be on the CPU or on an AMD or NVIDIA GPU.");
  if (view.empty()) return view;
  if (!view.data)
    fail(kArgumentError, name, " has no memory of its own. Pass a plain dense array.");
  if (reinterpret_cast<uintptr_t>(view.data) & (view.itemsize - 1))
    fail(kArgumentError, name, " does not start on a multiple of its ", view.itemsize,
         "-byte elements. Pass a copy.");
  return view;
}

View Arrays::read_beside(const View& first, py::handle array, Name name, Ranks ranks) {
  const View view = read(array, name, ranks);
  if (view.library != first.library && view.library->name != first.library->name)
    fail(kArgumentTypeError, name, " is a ", view.library->name, " array, but ", first.name,
         " is a ", first.library->name, " array.");
  if (view.place != first.place)
    fail(kArgumentError, name, " is on ", platform_name(view.place), ":", view.place.index,
         ", but ", first.name, " is on ", platform_name(first.place), ":", first.place.index, ".");
  return view;
}

View Arrays::read_plain(const View& first, py::handle array, Name name, Ranks ranks) {
  const View view = read_beside(first, array, name, ranks);
  if (view.conjugated)
    fail(kArgumentError, name, " is a conjugated view. Pass its resolve_conj().");
  return view;
}

View Arrays::output(const View& first, py::handle out, Name name, DType dtype,
                    std::span<const long long> shape, py::object& result) {
  if (!out) return allocate(first, dtype, shape, result);
  const int rank = shape.size();
  const View view = read_plain(first, out, name, {rank, rank});
  if (view.library->is_numpy && !py::reinterpret_borrow<py::array>(out).writeable())
    fail(kArgumentError, name, " is read-only.");
  if (!std::equal(shape.begin(), shape.end(), view.shape))
    fail(kArgumentError, name, " has shape ", py::str(view.shape_tuple()), ", but the result has ",
         py::str(tuple_of(shape)), ".");
  if (view.dtype != dtype)
    fail(kArgumentTypeError, name, " has dtype ", name_of(view.dtype), ", but the result has ",
         name_of(dtype), ".");
  result = py::reinterpret_borrow<py::object>(out);
  return view;
}

template <class Matches>
bool Arrays::find_dtype(View& view, Matches matches) const {
  const auto found = std::ranges::find_if(dtypes_, matches);
  if (found == dtypes_.end()) return false;
  view.dtype = DType(found - dtypes_.begin());
  view.itemsize = found->itemsize;
  return true;
}

// Neither DLPack nor the buffer protocol carries the dtypes of ml_dtypes.
void Arrays::read_numpy(py::handle object, Ranks ranks, View& view) const {
  const auto array = py::reinterpret_borrow<py::array>(object);
  set_dtype(view, array.dtype());
  view.place = {dlpack::kCpu, 0};
  view.data = static_cast<char*>(const_cast<void*>(array.data()));
  set_axes(view, ranks, array.ndim(), array.shape(), array.strides(), view.itemsize);
}

void Arrays::read_exchanged(py::handle array, Ranks ranks, View& view) const {
  dlpack::Tensor tensor;
  if (view.library->exchange->view(array.ptr(), &tensor) != 0) {
    const std::string cause = py::str(py::error_already_set().value());
    fail(kArgumentTypeError, view.name,
         " is no dense array in memory: ", cause.substr(0, cause.find('\n')));
  }
  const auto matches = [&](const Known& known) {
    return known.dlpack_code == tensor.code && 8 * known.itemsize == tensor.bits &&
           tensor.lanes == 1;
  };
  if (!find_dtype(view, matches)) fail_dtype(view);
  view.place = {tensor.device_type, tensor.device_type == dlpack::kCpu ? 0 : tensor.device_id};
  view.data = static_cast<char*>(tensor.data) + tensor.byte_offset;
  set_axes(view, ranks, tensor.ndim, tensor.shape, tensor.strides, 1);
}

void Arrays::read_described(py::handle array, Ranks ranks, View& view) const {
  const py::tuple fields = view.library->describe(array);
  view.data = reinterpret_cast<char*>(fields[0].cast<uintptr_t>());
  set_dtype(view, fields[1]);
  view.place = {fields[2].cast<int>(), fields[3].cast<int>()};
  const py::tuple shape = fields[4], strides = fields[5];
  long long lengths[View::kMaxRank] = {}, steps[View::kMaxRank] = {};
  for (size_t axis = 0; axis < shape.size() && axis < View::kMaxRank; ++axis) {
    lengths[axis] = shape[axis].cast<long long>();
    steps[axis] = strides[axis].cast<long long>();
  }
  set_axes(view, ranks, shape.size(), lengths, steps, view.itemsize);
}

void Arrays::set_dtype(View& view, py::handle numpy_dtype) const {
  // Nearly always it is the same object, and comparing values is slow.
  const auto same = [&](const Known& known) { return known.numpy.is(numpy_dtype); };
  const auto equal = [&](const Known& known) {
    return !numpy_dtype.is_none() && known.numpy.equal(numpy_dtype);
  };
  if (!find_dtype(view, same) && !find_dtype(view, equal)) fail_dtype(view);
  if (view.dtype == DType::kI4)
    fail(kArgumentTypeError, view.name, " has an i4 in each byte. Pack it with ckreg.pack_int4.");
}

void Arrays::fail_dtype(const View& view) const {
  const py::object dtype = py::handle(view.object).attr("dtype");
  if (py::getattr(dtype, "isnative", py::bool_(true)).is(py::bool_(false)))
    fail(kArgumentTypeError, view.name, " is byte-swapped. Convert it with astype().");
  std::string known;
  for (const Known& each : dtypes_) known += (known.empty() ? "" : ", ") + each.name;
  fail(kArgumentTypeError, view.name, " has dtype ", py::str(dtype), ", which is none of ", known,
       ".");
}

// PyTorch hands over the raw memory of a tensor, whatever it owes to it.
void Arrays::read_torch_flags(py::handle array, View& view) const {
  if (view.dtype == DType::kC64 || view.dtype == DType::kC128)
    view.conjugated =
        owned(PyObject_CallMethodNoArgs(array.ptr(), is_conj_.ptr())).ptr() == Py_True;
  if (owned(PyObject_CallMethodNoArgs(array.ptr(), is_neg_.ptr())).ptr() == Py_True)
    fail(kArgumentError, view.name, " is a lazily negated view. Pass its resolve_neg().");
  if (owned(PyObject_GetAttr(array.ptr(), requires_grad_.ptr())).ptr() == Py_True &&
      view.library->grad_enabled().ptr() == Py_True)
    fail(kArgumentError, view.name,
         " requires gradients, and this function records none. Call it under torch.no_grad(), "
         "pass detach(), or use ckreg.torch.");
}

View Arrays::allocate(const View& like, DType dtype, std::span<const long long> shape,
                      py::object& owner) {
  const Library& library = *like.library;
  if (library.is_numpy) {
    owner =
        py::array(dtypes_[int(dtype)].numpy, std::vector<py::ssize_t>(shape.begin(), shape.end()));
  } else {
    // PyTorch parses separate lengths in two thirds of the time that a tuple takes.
    const py::tuple lengths = tuple_of(shape);
    PyObject* arguments[View::kMaxRank + 2] = {like.object, lengths.ptr()};
    std::copy_n(PySequence_Fast_ITEMS(lengths.ptr()), shape.size(), arguments + 1);
    const size_t count = 1 + std::max<size_t>(shape.size(), 1);
    arguments[count] = PyTuple_GET_ITEM(library.dtypes.ptr(), int(dtype));
    if (arguments[count] == Py_None)
      fail(kArgumentTypeError, library.name, " has no dtype ", name_of(dtype), ".");
    owner = owned(PyObject_Vectorcall(library.empty.ptr(), arguments, count,
                                      dtype == like.dtype ? nullptr : dtype_keyword_.ptr()));
  }
  return locate(owner, {"the new array"}, {0, View::kMaxRank});
}

void* Arrays::current_stream(const View& view) {
  void* stream = nullptr;
  if (!view.library->exchange)
    stream = reinterpret_cast<void*>(view.library->stream(view.place.index).cast<uintptr_t>());
  else if (view.library->exchange->current_stream(view.place.type, view.place.index, &stream) != 0)
    throw py::error_already_set();
  return stream;
}

void Arrays::mark_written(const std::vector<View>& outputs) {
  if (outputs.empty() || outputs[0].library->is_numpy || outputs[0].library->mark_written.is_none())
    return;
  py::tuple arrays(outputs.size());
  for (size_t idx = 0; idx < outputs.size(); ++idx) arrays[idx] = py::handle(outputs[idx].object);
  outputs[0].library->mark_written(arrays);
}

}  // namespace ckreg
