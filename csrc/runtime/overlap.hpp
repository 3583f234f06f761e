// Refuses outputs that share memory with an input, with each other or with themselves.
#pragma once

#include <span>

#include "view.hpp"

namespace ckreg {

// Exact: slices that interleave without touching pass. Outputs are matrices.
void refuse_overlap(std::span<const View> inputs, std::span<const View> outputs);

}  // namespace ckreg
