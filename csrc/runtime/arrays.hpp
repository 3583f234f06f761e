// Reads and allocates NumPy, PyTorch and CuPy arrays.
#pragma once

#include <pybind11/numpy.h>

#include <array>
#include <deque>
#include <string>
#include <vector>

#include "dlpack.hpp"
#include "errors.hpp"
#include "view.hpp"

namespace ckreg {

// An array type, with its ckreg.arrays.Library.
struct Library {
  py::object type;
  std::string name;
  bool is_numpy = false;
  const dlpack::ExchangeApi* exchange = nullptr;
  py::object dtypes, describe, empty, stream, grad_enabled, mark_written;
};

class Arrays {
 public:
  Arrays(const py::list& dtypes, const py::list& default_outputs, py::object parse_dtype,
         py::object library_of);

  View read(py::handle array, Name name, Ranks ranks);
  // Also refuses another library or device than that of `first`.
  View read_beside(const View& first, py::handle array, Name name, Ranks ranks);
  // Also refuses a conjugated view.
  View read_plain(const View& first, py::handle array, Name name, Ranks ranks);
  // Checks `out`, or allocates an array if it is null. `result` is then the one or the other.
  View output(const View& first, py::handle out, Name name, DType dtype,
              std::span<const long long> shape, py::object& result);

  // A tuple, kept in `held`, so that the arrays live whatever another thread does to the list.
  static py::tuple hold_list(py::handle arrays, const char* name, long long length,
                             std::vector<py::object>& held);

  // A row-major array on the device of `like`. The caller keeps `owner` while it uses the view.
  View allocate(const View& like, DType dtype, std::span<const long long> shape, py::object& owner);

  static void* current_stream(const View& view);
  static void mark_written(const std::vector<View>& outputs);

  DType parse_dtype(py::handle spelling) const;
  const std::string& name_of(DType dtype) const { return dtypes_[int(dtype)].name; }
  int itemsize(DType dtype) const { return dtypes_[int(dtype)].itemsize; }
  // A's dtype if no product has these two, which the factory will then refuse.
  DType default_output(DType a, DType b) const;
  void require_same_dtype(const View& view, const View& first) const;

 private:
  struct Known {
    std::string name;
    py::dtype numpy;
    int dlpack_code, itemsize;
  };

  const Library& library_of(py::handle array, Name name);
  View locate(py::handle array, Name name, Ranks ranks);
  void read_numpy(py::handle array, Ranks ranks, View& view) const;
  void read_exchanged(py::handle array, Ranks ranks, View& view) const;
  void read_described(py::handle array, Ranks ranks, View& view) const;
  template <class Matches>
  bool find_dtype(View& view, Matches matches) const;
  void set_dtype(View& view, py::handle numpy_dtype) const;
  void read_torch_flags(py::handle array, View& view) const;
  [[noreturn]] void fail_dtype(const View& view) const;

  std::vector<Known> dtypes_;  // by DType
  std::vector<std::array<DType, 3>> products_;
  py::object parse_dtype_, library_of_;
  std::deque<Library> libraries_;  // grows without moving, as views point into it
  const Library* last_library_ = nullptr;
  py::object is_neg_, is_conj_, requires_grad_, dtype_keyword_;
};

const char* platform_name(Place place);

}  // namespace ckreg
