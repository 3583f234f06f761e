// An array argument, as the runtime sees it.
#pragma once

#include <pybind11/pybind11.h>

#include <ostream>

#include <ckreg/gemm_args.hpp>

namespace ckreg {

struct Library;

// How errors refer to an argument: "a", or "a[3]".
struct Name {
  const char* text;
  long long index = -1;
};

inline std::ostream& operator<<(std::ostream& out, const Name& name) {
  out << name.text;
  return name.index < 0 ? out : out << '[' << name.index << ']';
}

struct Place {
  int type, index;  // DLPack's device type
  bool operator==(const Place&) const = default;
};

struct View {
  static constexpr int kMaxRank = 3;

  Name name;
  PyObject* object;  // borrowed for the call
  const Library* library;
  Place place;
  int dtype, itemsize, rank;
  char* data;
  long long shape[kMaxRank];
  long long strides[kMaxRank];  // elements; 0 along an axis of length 1

  bool empty() const {
    for (int axis = 0; axis < rank; ++axis)
      if (shape[axis] == 0) return true;
    return false;
  }

  // Of the last two axes.
  Matrix matrix() const { return {data, strides[rank - 2], strides[rank - 1]}; }

  pybind11::tuple shape_tuple() const { return scaled(shape, 1); }
  pybind11::tuple byte_strides() const { return scaled(strides, itemsize); }

 private:
  pybind11::tuple scaled(const long long* values, int factor) const {
    pybind11::tuple result(rank);
    for (int axis = 0; axis < rank; ++axis) result[axis] = values[axis] * factor;
    return result;
  }
};

}  // namespace ckreg
