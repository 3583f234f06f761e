// The keyword arguments of ckreg.ops.GemmOptions.
#pragma once

#include <array>

#include "errors.hpp"

namespace ckreg {

// Those that make the result other than a @ b.
#define CKREG_OPTIONS(X) \
  X(conj_a)              \
  X(conj_b)              \
  X(alpha)               \
  X(beta)                \
  X(activation) X(scale_a) X(scale_b) X(multiply) X(c) X(bias) X(add) X(post_multiply) X(post_add)
#define CKREG_KEYWORDS(X) X(out) X(out_dtype) X(instance) X(k_batch) X(b_dtype) CKREG_OPTIONS(X)

#define CKREG_TEXT(name) #name,
constexpr const char* kOptionNames[] = {CKREG_OPTIONS(CKREG_TEXT)};
#undef CKREG_TEXT

// Each is null if it is absent or None.
struct Keywords {
#define CKREG_MEMBER(name) py::handle name;
  CKREG_KEYWORDS(CKREG_MEMBER)
#undef CKREG_MEMBER

  Keywords(const char* op, const py::dict& given) {
    for (const auto [key, value] : given) member(op, key) = value.is_none() ? py::handle() : value;
  }

  // A bit for each of kOptionNames.
  unsigned options() const {
    unsigned bits = 0, idx = 0;
#define CKREG_BIT(name) bits |= unsigned(bool(name)) << idx++;
    CKREG_OPTIONS(CKREG_BIT)
#undef CKREG_BIT
    return bits;
  }

 private:
  py::handle& member(const char* op, py::handle key) {
#define CKREG_MATCH(name) \
  if (PyUnicode_CompareWithASCIIString(key.ptr(), #name) == 0) return name;
    CKREG_KEYWORDS(CKREG_MATCH)
#undef CKREG_MATCH
#define CKREG_NAME(name) " " #name
    fail(kArgumentTypeError, op, " has no option ", py::repr(key),
         ". It has:" CKREG_KEYWORDS(CKREG_NAME));
#undef CKREG_NAME
  }
};

}  // namespace ckreg
