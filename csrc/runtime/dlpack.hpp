// The part of DLPack's ABI, major version 1, that reads a tensor without a Python call.
#pragma once

#include <Python.h>

#include <cstdint>

namespace ckreg::dlpack {

constexpr int kCpu = 1, kCuda = 2, kRocm = 10;

struct Tensor {
  void* data;
  int32_t device_type, device_id;
  int32_t ndim;
  uint8_t code, bits;
  uint16_t lanes;
  const int64_t *shape, *strides;  // elements
  uint64_t byte_offset;
};

// Its functions return 0, or else leave a Python exception set.
struct ExchangeApi {
  uint32_t major, minor;
  const void* previous;
  void *allocate, *export_managed, *import_managed;
  int (*view)(PyObject* array, Tensor* tensor);
  int (*current_stream)(int device_type, int32_t device_id, void** stream);
};

}  // namespace ckreg::dlpack
