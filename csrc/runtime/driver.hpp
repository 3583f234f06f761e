// One driver for HIP and CUDA. The vendor's library is opened on first use.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <utility>

#include "gpu_api.hpp"

namespace ckreg {

class Driver;

// A loaded kernel. It is never unloaded, since a captured graph may launch it at any time.
struct GpuFunction {
  const Driver* driver;
  int device;
  void *context, *handle;
  unsigned threads, dynamic_lds_bytes;
};

// Callers hold the GIL.
class Driver {
 public:
  static Driver& open(const std::string& platform);

  int device_count() const;
  // The architecture's name and the number of multiprocessors.
  std::pair<std::string, int> describe(int device) const;
  GpuFunction load(int device, std::string code, const std::string& symbol, unsigned threads,
                   unsigned dynamic_lds_bytes);
  void launch(const GpuFunction& function, unsigned blocks, std::span<char> arguments,
              void* stream) const;

 private:
  class DeviceScope;

  explicit Driver(bool is_hip);
  void check(gpu::Status status, const char* doing) const;
  int attribute(int which, int device) const;

  bool is_hip_;
  const char* name_;
  gpu::Constants constants_;
  gpu::Functions api_;
  std::map<int, void*> contexts_;
  std::deque<std::string> images_;  // HIP may read a code object again after loading it
};

}  // namespace ckreg
