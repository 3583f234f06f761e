// A call after its arguments have been read and checked. Other operations than the GEMMs keep all
// their inputs in `as`.
#pragma once

#include <optional>
#include <vector>

#include "view.hpp"

namespace ckreg {

constexpr int kChooseKBatch = 0, kStreamK = -1;

struct Call {
  const char* op;
  pybind11::handle instance;
  int k_batch = kChooseKBatch;

  // With several groups in one array, these have one entry, which `source` cuts.
  std::vector<View> as, bs, outputs;
  std::vector<Group> groups;
  std::vector<Matrix> matrices;  // [groups, options.num_matrices]
  GroupSource source = {};
  GemmOptions options = {};
  Gating gating = {};
  std::optional<RowArgs> rows;

  std::vector<View> other_inputs, other_outputs, scratch;
  bool overwrites = false;             // the caller gave the outputs
  std::vector<pybind11::object> held;  // lists of arrays, and scratch arrays
  DType b_dtype;
  unsigned epilogue_dtypes = 0;  // a bit for each DType
  unsigned option_names = 0;     // a bit for each of kOptionNames

  const View& first() const { return as[0]; }
};

}  // namespace ckreg
