// Reads and allocates NumPy, PyTorch and CuPy arrays.
#pragma once

#include <pybind11/numpy.h>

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
  Arrays(const py::list& dtypes, py::object library_of);

  View read(py::handle array, Name name, int rank);
  // Also refuses another library or device than that of `first`.
  View read_beside(const View& first, py::handle array, Name name, int rank);
  // Also refuses what cannot be written.
  View read_output(const View& first, py::handle array, Name name, int rank);

  // A row-major array on the device of `like`. The caller keeps `owner` while it uses the view.
  View allocate(const View& like, int dtype, long long rows, long long cols, py::object& owner);

  static void* current_stream(const View& view);
  static void mark_written(const View& like, py::handle outputs);

  int dtype_index(const std::string& name) const;
  const std::string& dtype_name(int dtype) const { return dtypes_[dtype].name; }

 private:
  struct DType {
    std::string name;
    py::dtype numpy;
    int dlpack_code, itemsize;
  };

  const Library& library_of(py::handle array, Name name);
  void read_numpy(py::handle array, View& view) const;
  void read_exchanged(py::handle array, View& view) const;
  void read_described(py::handle array, View& view) const;
  void set_dtype(View& view, py::handle numpy_dtype) const;
  void check_torch_flags(py::handle array, const View& view) const;
  [[noreturn]] void fail_dtype(const View& view) const;

  std::vector<DType> dtypes_;
  py::object library_of_;
  std::deque<Library> libraries_;  // grows without moving, as views point into it
  const Library* last_library_ = nullptr;
  py::object is_neg_, requires_grad_, dtype_keyword_;
};

const char* platform_name(Place place);

}  // namespace ckreg
