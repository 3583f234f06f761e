#include "plan.hpp"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstring>
#include <vector>

namespace ckreg {

namespace {

long long tiles_along(long long size, int tile) { return (size + tile - 1) / tile; }

int checked_tiles(long long tiles) {
  if (tiles > INT_MAX)
    fail(kArgumentError, "The output makes ", tiles, " tiles, and the limit is 2**31 - 1.");
  return tiles;
}

// The host can read these offsets, so a bad one is an error.
std::vector<Group> cut_rows(const Group& whole, const RowOffsets& offsets, int num_groups,
                            const Itemsizes& itemsizes) {
  std::vector<Group> groups;
  int start = 0;
  for (long long idx = 0; idx <= num_groups; ++idx) {
    const int end = idx < num_groups ? offsets.ends[idx * offsets.stride] : whole.m;
    if (end < start || end > whole.m)
      fail(kArgumentError, "offsets[", idx, "] is ", end, ", but must be from ", start,
           " (the start of its group) to ", whole.m, " (the rows of a).");
    if (end > start && whole.n > 0) {
      Group& group = groups.emplace_back(whole);
      group.a.data += start * whole.a.row_stride * itemsizes[0];
      group.c.data += start * whole.c.row_stride * itemsizes[2];
      group.m = end - start;
      if (idx < num_groups)
        group.b.data += idx * offsets.b_group_stride * itemsizes[1];
      else
        group.k = 0;  // This zeroes the rows past the last offset.
    }
    start = end;
  }
  return groups;
}

}  // namespace

// A GemmArgs whose capacity is known only at run time.
class Plan::Arguments {
 public:
  Arguments(int capacity, const GemmOptions& options)
      : capacity_(capacity), size_(sizeof(GemmHeader) + capacity * (sizeof(int) + sizeof(Group))) {
    if (capacity < 2 || capacity % 2 || size_ > sizeof bytes_)
      fail(kDeviceError, "A kernel's table_capacity is ", capacity,
           ", but must be even and fit in ", sizeof bytes_, " bytes.");
    std::memset(bytes_, 0, size_);
    header.options = options;
  }

  bool has_room(int tiles) const {
    return header.num_groups < capacity_ && tiles <= INT_MAX - header.num_tiles;
  }

  void add(const Group& group, int tiles) {
    char* tile_ends = bytes_ + sizeof header;
    char* groups = tile_ends + capacity_ * sizeof(int);
    header.num_tiles += tiles;
    std::memcpy(tile_ends + header.num_groups * sizeof(int), &header.num_tiles, sizeof(int));
    std::memcpy(groups + header.num_groups++ * sizeof group, &group, sizeof group);
  }

  std::span<char> bytes() {
    std::memcpy(bytes_, &header, sizeof header);
    return {bytes_, size_};
  }

  GemmHeader header = {};

 private:
  int capacity_;
  size_t size_;
  alignas(8) char bytes_[gpu::kCuda.max_argument_bytes];
};

void Plan::submit(Arguments& arguments, const Launch& launch) const {
  const int blocks = arguments.header.num_blocks = std::min(arguments.header.num_tiles, max_blocks);
  const std::span<char> bytes = arguments.bytes();
  if (gpu)
    gpu->driver->launch(*gpu, blocks, bytes, launch.stream);
  else
    emulator(blocks, py::bytes(bytes.data(), bytes.size()), launch.regions);
  arguments.header.num_groups = arguments.header.num_tiles = 0;
}

void Plan::run_list(std::span<const Group> groups, const Launch& launch) const {
  if (groups.empty()) return;
  if (cpu) {
    int status;
    {
      const py::gil_scoped_release release;
      status = cpu(groups.data(), groups.size(), &launch.options);
    }
    if (status != 0) fail(kDeviceError, "The CPU kernel failed: ", std::strerror(status));
    return;
  }

  // The deepest tiles start first, so that none is left running alone at the end.
  std::vector<uint64_t> order(groups.size());
  for (size_t idx = 0; idx < groups.size(); ++idx)
    order[idx] = uint64_t(INT_MAX - groups[idx].k) << 32 | idx;
  std::sort(order.begin(), order.end());

  Arguments arguments(table_capacity, launch.options);
  for (const uint64_t key : order) {
    const Group& group = groups[uint32_t(key)];
    const int tiles = checked_tiles(tiles_along(group.m, tile_m) * tiles_along(group.n, tile_n));
    if (!arguments.has_room(tiles)) submit(arguments, launch);
    arguments.add(group, tiles);
  }
  submit(arguments, launch);
}

void Plan::run_rows(const Group& whole, const RowOffsets& offsets, int num_groups,
                    const Itemsizes& itemsizes, const Launch& launch) const {
  if (cpu) return run_list(cut_rows(whole, offsets, num_groups, itemsizes), launch);
  if (whole.m == 0 || whole.n == 0) return;

  // Each group, and the rows past the last, may add one partial tile along M.
  const long long tiles_m = std::min<long long>(whole.m, whole.m / tile_m + 1LL + num_groups);
  Arguments arguments(table_capacity, launch.options);
  arguments.add(whole, checked_tiles(tiles_m * tiles_along(whole.n, tile_n)));
  if (num_groups > 0) {
    arguments.header.offsets = offsets;
    arguments.header.num_groups = num_groups;
  }
  submit(arguments, launch);
}

}  // namespace ckreg
