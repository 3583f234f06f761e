// One kernel for each function of <ckreg/math.hpp> and each type.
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
