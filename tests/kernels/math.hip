// One kernel for each function of <ckreg/math.hpp> and each type.
#ifdef ROUGH
// The emulator rounds these two instructions correctly. This moves their inexact results up or down
// by as much as hardware may.
__attribute__((device)) inline float roughen(float value, int ulp) {
  const unsigned bits = __builtin_bit_cast(unsigned, value);
  if (value != value || (bits & 0x7FFFFF) == 0) return value;
  return __builtin_bit_cast(float, bits * 0x9E3779B1 >> 31 ? bits + ulp : bits - ulp);
}
#define __builtin_amdgcn_exp2f(x) roughen(__builtin_amdgcn_exp2f(x), 2)
#define __builtin_amdgcn_rcpf(x) roughen(__builtin_amdgcn_rcpf(x), 1)
#endif

#include <ckreg/math.hpp>

constexpr int kThreads = 256;

#define APPLY(function, T)                                                  \
  CKREG_KERNEL(kThreads, 1) function##_##T(const T* in, T* out) {           \
    const unsigned i = ckreg::block_idx() * kThreads + ckreg::thread_idx(); \
    out[i] = ckreg::math::function(in[i]);                                  \
  }
#define APPLY_TO_BOTH(function) APPLY(function, float) APPLY(function, double)

APPLY_TO_BOTH(sqrt)
APPLY_TO_BOTH(exp)
APPLY_TO_BOTH(log)
APPLY_TO_BOTH(tanh)
APPLY_TO_BOTH(erf)
APPLY_TO_BOTH(relu)
APPLY_TO_BOTH(gelu)
APPLY_TO_BOTH(fastgelu)
APPLY_TO_BOTH(silu)
