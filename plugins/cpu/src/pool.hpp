// The worker threads that all calls share.
#pragma once

#include <functional>

namespace ckreg::cpu {

// The processors this thread may run on, capped by OMP_NUM_THREADS.
int available_threads();

// Runs `work` on this thread and on up to `num_helpers` workers, and returns when all have left it.
// A worker may come late or never, so `work` must claim its items from a shared counter.
void run_with_helpers(int num_helpers, const std::function<void()>& work);

}  // namespace ckreg::cpu
