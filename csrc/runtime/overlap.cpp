#include "overlap.hpp"

#include <pybind11/numpy.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "errors.hpp"

namespace ckreg {

namespace {

struct Footprint {
  long long low, high;  // bytes; either addresses, or addresses modulo a common pitch
  const View* view;
  bool is_output;
};

void measure_addresses(Footprint& print) {
  const View& view = *print.view;
  print.low = reinterpret_cast<intptr_t>(view.data);
  print.high = print.low + view.itemsize;
  for (int axis = 0; axis < view.rank; ++axis) {
    const long long reach = (view.shape[axis] - 1) * view.strides[axis] * view.itemsize;
    (reach < 0 ? print.low : print.high) += reach;
  }
}

// Slices of columns of one buffer overlap as ranges of addresses, but not modulo its row pitch.
void measure_columns(std::span<Footprint> prints) {
  long long pitch = 0, origin = prints[0].low;
  for (const Footprint& print : prints)
    for (int axis = 0; axis < print.view->rank; ++axis)
      if (const long long stride = print.view->strides[axis]; std::abs(stride) != 1)
        pitch = std::gcd(pitch, stride * print.view->itemsize);
  if (pitch == 0) return;
  for (Footprint& print : prints) {
    long long run = 1;
    for (int axis = 0; axis < print.view->rank; ++axis)
      if (std::abs(print.view->strides[axis]) == 1) run += print.view->shape[axis] - 1;
    print.low = (print.low - origin) % pitch;
    print.high = print.low + run * print.view->itemsize;
    if (print.high > pitch) print.low = 0;  // It wraps around, so it may touch any column.
  }
}

// NumPy solves this from the addresses alone, so they may be a GPU's.
bool shares_memory(const View& first, const View& second) {
  const auto stand_in = [](const View& view) {
    std::vector<py::ssize_t> shape(view.shape, view.shape + view.rank), strides;
    for (int axis = 0; axis < view.rank; ++axis)
      strides.push_back(view.strides[axis] * view.itemsize);
    return py::array(py::dtype("V" + std::to_string(view.itemsize)), shape, strides, view.data,
                     py::none());
  };
  const py::object solve = py::module_::import("numpy").attr("shares_memory");
  return solve(stand_in(first), stand_in(second)).cast<bool>();
}

// Calls `visit` on each chain of overlapping ranges that holds an output and something else.
template <class Visit>
void for_each_cluster(std::span<Footprint> prints, Visit visit) {
  std::sort(prints.begin(), prints.end(),
            [](const auto& x, const auto& y) { return x.low < y.low; });
  for (size_t first = 0, end; first < prints.size(); first = end) {
    long long high = prints[first].high;
    bool has_output = prints[first].is_output;
    for (end = first + 1; end < prints.size() && prints[end].low < high; ++end) {
      high = std::max(high, prints[end].high);
      has_output |= prints[end].is_output;
    }
    if (has_output && end - first > 1) visit(prints.subspan(first, end - first));
  }
}

// The footprints are sorted by address.
void check_pairs(std::span<Footprint> prints) {
  for (auto first = prints.begin(); first != prints.end(); ++first)
    for (auto second = first + 1; second != prints.end() && second->low < first->high; ++second)
      if ((first->is_output || second->is_output) && shares_memory(*first->view, *second->view)) {
        const auto [output, other] =
            first->is_output ? std::pair(first, second) : std::pair(second, first);
        fail(kArgumentError, output->view->name, " overlaps ", other->view->name, " in memory.");
      }
}

// Two elements differ first along some axis. Moving both to the start of it, and of those before,
// leaves the question whether its first slice meets the others.
bool overlaps_itself(View view) {
  std::array<std::pair<long long, long long>, View::kMaxRank> axes;  // |stride|, length
  for (int axis = 0; axis < view.rank; ++axis) {
    axes[axis] = {std::abs(view.strides[axis]), view.shape[axis]};
    for (int at = axis; at > 0 && axes[at] < axes[at - 1]; --at) axes[at].swap(axes[at - 1]);
  }
  long long reach = 0;
  bool nested = true;
  for (const auto& [stride, length] : std::span(axes).first(view.rank)) {
    nested &= length <= 1 || stride > reach;
    reach += (length - 1) * stride;
  }
  if (nested) return false;

  for (int axis = 0; axis < view.rank; ++axis) {
    View rest = view;
    rest.data += view.strides[axis] * view.itemsize;
    rest.shape[axis] -= 1;
    view.shape[axis] = 1;
    if (!rest.empty() && shares_memory(view, rest)) return true;
  }
  return false;
}

}  // namespace

void refuse_overlap(const std::vector<const View*>& inputs,
                    const std::vector<const View*>& outputs) {
  std::vector<Footprint> prints;
  prints.reserve(inputs.size() + outputs.size());
  for (const bool is_output : {false, true})
    for (const View* each : is_output ? outputs : inputs) {
      const View& view = *each;
      if (view.empty()) continue;
      if (is_output && overlaps_itself(view))
        fail(kArgumentError, view.name, " overlaps itself: its shape is ",
             py::str(view.shape_tuple()), " and its strides in bytes are ",
             py::str(view.byte_strides()), ".");
      measure_addresses(prints.emplace_back(Footprint{0, 0, &view, is_output}));
    }

  // Each step leaves fewer pairs for the exact test, which takes microseconds.
  for_each_cluster(prints, [](std::span<Footprint> near) {
    measure_columns(near);
    for_each_cluster(near, [](std::span<Footprint> same_columns) {
      std::for_each(same_columns.begin(), same_columns.end(), measure_addresses);
      for_each_cluster(same_columns, check_pairs);
    });
  });
}

}  // namespace ckreg
