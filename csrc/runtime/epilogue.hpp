// Turns the scales, scalars, tensors and activation of a call into its list of terms.
#pragma once

#include "arrays.hpp"
#include "call.hpp"
#include "keywords.hpp"

namespace ckreg {

// `call` has a group for every output, empty ones included.
void read_epilogue(Arrays& arrays, const Keywords& keywords, Call& call);

}  // namespace ckreg
