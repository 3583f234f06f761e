#include "arrays.hpp"

#include <climits>

namespace ckreg {

namespace {

template <class Integer>
void set_axes(View& view, int rank, const Integer* shape, const Integer* strides, int stride_unit) {
  if (rank != view.rank)
    fail(kArgumentError, view.name, " has ", rank, " dimensions, but must have ", view.rank, ".");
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

Arrays::Arrays(const py::list& dtypes, py::object library_of)
    : library_of_(std::move(library_of)),
      is_neg_(owned(PyUnicode_InternFromString("is_neg"))),
      requires_grad_(owned(PyUnicode_InternFromString("requires_grad"))),
      dtype_keyword_(py::make_tuple(owned(PyUnicode_InternFromString("dtype")))) {
  for (const py::handle dtype : dtypes) {
    const py::dtype numpy = dtype.attr("numpy");
    dtypes_.push_back({dtype.attr("name").cast<std::string>(), numpy,
                       dtype.attr("dlpack_code").cast<int>(), int(numpy.itemsize())});
  }
}

int Arrays::dtype_index(const std::string& name) const {
  for (size_t idx = 0; idx < dtypes_.size(); ++idx)
    if (dtypes_[idx].name == name) return idx;
  throw std::logic_error("no dtype is named " + name);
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

View Arrays::read(py::handle array, Name name, int rank) {
  View view;
  view.name = name;
  view.object = array.ptr();
  view.library = &library_of(array, name);
  view.rank = rank;
  if (view.library->is_numpy) {
    read_numpy(array, view);
  } else {
    view.library->exchange ? read_exchanged(array, view) : read_described(array, view);
    if (!view.library->grad_enabled.is_none()) check_torch_flags(array, view);
  }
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

View Arrays::read_beside(const View& first, py::handle array, Name name, int rank) {
  const View view = read(array, name, rank);
  if (view.library != first.library && view.library->name != first.library->name)
    fail(kArgumentTypeError, name, " is a ", view.library->name, " array, but ", first.name,
         " is a ", first.library->name, " array.");
  if (view.place != first.place)
    fail(kArgumentError, name, " is on ", platform_name(view.place), ":", view.place.index,
         ", but ", first.name, " is on ", platform_name(first.place), ":", first.place.index, ".");
  return view;
}

View Arrays::read_output(const View& first, py::handle array, Name name, int rank) {
  const View view = read_beside(first, array, name, rank);
  if (view.library->is_numpy && !py::reinterpret_borrow<py::array>(array).writeable())
    fail(kArgumentError, name, " is read-only.");
  return view;
}

// Neither DLPack nor the buffer protocol carries the dtypes of ml_dtypes.
void Arrays::read_numpy(py::handle object, View& view) const {
  const auto array = py::reinterpret_borrow<py::array>(object);
  set_dtype(view, array.dtype());
  view.place = {dlpack::kCpu, 0};
  view.data = static_cast<char*>(const_cast<void*>(array.data()));
  set_axes(view, array.ndim(), array.shape(), array.strides(), view.itemsize);
}

void Arrays::read_exchanged(py::handle array, View& view) const {
  dlpack::Tensor tensor;
  if (view.library->exchange->view(array.ptr(), &tensor) != 0) {
    const std::string cause = py::str(py::error_already_set().value());
    fail(kArgumentTypeError, view.name,
         " is no dense array in memory: ", cause.substr(0, cause.find('\n')));
  }
  view.itemsize = tensor.bits / 8;
  for (view.dtype = 0; view.dtype < int(dtypes_.size()); ++view.dtype)
    if (dtypes_[view.dtype].dlpack_code == tensor.code &&
        dtypes_[view.dtype].itemsize == view.itemsize)
      break;
  if (view.dtype == int(dtypes_.size()) || tensor.lanes != 1) fail_dtype(view);
  view.place = {tensor.device_type, tensor.device_type == dlpack::kCpu ? 0 : tensor.device_id};
  view.data = static_cast<char*>(tensor.data) + tensor.byte_offset;
  set_axes(view, tensor.ndim, tensor.shape, tensor.strides, 1);
}

void Arrays::read_described(py::handle array, View& view) const {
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
  set_axes(view, shape.size(), lengths, steps, view.itemsize);
}

void Arrays::set_dtype(View& view, py::handle numpy_dtype) const {
  // Nearly always it is the same object, and comparing values is slow.
  for (const bool by_value : {false, true})
    for (view.dtype = 0; view.dtype < int(dtypes_.size()); ++view.dtype) {
      const DType& dtype = dtypes_[view.dtype];
      view.itemsize = dtype.itemsize;
      if (by_value ? !numpy_dtype.is_none() && dtype.numpy.equal(numpy_dtype)
                   : dtype.numpy.is(numpy_dtype))
        return;
    }
  fail_dtype(view);
}

void Arrays::fail_dtype(const View& view) const {
  const py::object dtype = py::handle(view.object).attr("dtype");
  if (py::getattr(dtype, "isnative", py::bool_(true)).is(py::bool_(false)))
    fail(kArgumentTypeError, view.name, " is byte-swapped. Convert it with astype().");
  std::string known;
  for (const DType& each : dtypes_) known += (known.empty() ? "" : ", ") + each.name;
  fail(kArgumentTypeError, view.name, " has dtype ", py::str(dtype), ", which is none of ", known,
       ".");
}

// PyTorch hands over the raw memory of a tensor, whatever it owes to it.
void Arrays::check_torch_flags(py::handle array, const View& view) const {
  if (owned(PyObject_CallMethodNoArgs(array.ptr(), is_neg_.ptr())).ptr() == Py_True)
    fail(kArgumentError, view.name, " is a lazily negated view. Pass its resolve_neg().");
  if (owned(PyObject_GetAttr(array.ptr(), requires_grad_.ptr())).ptr() == Py_True &&
      view.library->grad_enabled().ptr() == Py_True)
    fail(kArgumentError, view.name,
         " requires gradients, and this function records none. Call it under torch.no_grad(), "
         "or pass detach().");
}

View Arrays::allocate(const View& like, int dtype, long long rows, long long cols,
                      py::object& owner) {
  const Library& library = *like.library;
  if (library.is_numpy) {
    owner = py::array(dtypes_[dtype].numpy, {py::ssize_t(rows), py::ssize_t(cols)});
  } else {
    const py::tuple shape = py::make_tuple(rows, cols);
    PyObject* arguments[] = {like.object, shape.ptr(),
                             PyTuple_GET_ITEM(library.dtypes.ptr(), dtype)};
    owner = owned(PyObject_Vectorcall(library.empty.ptr(), arguments, 2, dtype_keyword_.ptr()));
  }
  return read_beside(like, owner, {"the new output"}, 2);
}

void* Arrays::current_stream(const View& view) {
  void* stream = nullptr;
  if (!view.library->exchange)
    stream = reinterpret_cast<void*>(view.library->stream(view.place.index).cast<uintptr_t>());
  else if (view.library->exchange->current_stream(view.place.type, view.place.index, &stream) != 0)
    throw py::error_already_set();
  return stream;
}

void Arrays::mark_written(const View& like, py::handle outputs) {
  if (!like.library->is_numpy && !like.library->mark_written.is_none())
    like.library->mark_written(outputs);
}

}  // namespace ckreg
