#include "schedule.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cfenv>
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "pool.hpp"

namespace ckreg::cpu {
namespace {

// Work is counted in multiply-adds, of which an AVX2 core does about 50,000 in a microsecond.
constexpr double kMinThreadWork = 2e6;  // less is over before a sleeping thread has woken
constexpr double kMinTaskWork = 5e5;    // less no longer hides the claim and the repeated packing
// A task takes at most this part of a thread's share of what is left, so that an estimate that is
// out by this factor still leaves the other threads something to balance with.
constexpr double kTasksPerShare = 2;

// Moving an element of A, B or C costs about as much as 8 multiply-adds.
double estimate_work(const Group& group) {
  return (group.m + 8.0) * (group.n + 8.0) * (group.k + 8.0);
}

Region whole(const Group& group) { return {0, 0, group.m, group.n}; }

// One region of one group, or a run of whole groups.
struct Task {
  Index first, num_groups;
  Region region;  // read only when there is one group
};

// Makes tasks that shrink towards the end: large ones pack least, and small ones end together.
class TaskCutter {
 public:
  TaskCutter(double total_work, int num_threads) : left_(total_work), num_threads_(num_threads) {}

  std::vector<Task> cut(const Group* groups, Index num_groups) && {
    for (Index first = 0, end; first < num_groups; first = end) {
      const double limit = work_limit();
      double work = estimate_work(groups[first]);
      for (end = first + 1; end < num_groups; ++end) {
        const double with_next = work + estimate_work(groups[end]);
        if (with_next > limit) break;
        work = with_next;
      }
      add({first, end - first, whole(groups[first])}, work);
    }
    return std::move(tasks_);
  }

 private:
  double work_limit() const {
    return std::max(kMinTaskWork, left_ / (kTasksPerShare * num_threads_));
  }

  void add(Task task, double work) {
    const bool cut_rows = task.region.rows > task.region.cols;
    const auto start = cut_rows ? &Region::row : &Region::col;
    const auto size = cut_rows ? &Region::rows : &Region::cols;
    const Index length = task.region.*size;
    if (work <= work_limit() || length <= kCutMultiple) {
      tasks_.push_back(task);
      left_ -= work;
      return;
    }
    const Index half = (length + kCutMultiple) / (2 * kCutMultiple) * kCutMultiple;
    task.region.*size = half;
    add(task, work * half / length);
    task.region.*start += half;
    task.region.*size = length - half;
    add(task, work * (length - half) / length);
  }

  std::vector<Task> tasks_;
  double left_;
  int num_threads_;
};

// Round to nearest and keep subnormals, whatever mode the caller set or a worker inherited.
class DefaultFloatMode {
 public:
#if defined(__x86_64__)
  // fegetenv would also save the unused x87 state, which takes as long as a tiny group.
  DefaultFloatMode() : saved_(_mm_getcsr()) { _mm_setcsr(_MM_MASK_MASK); }
  ~DefaultFloatMode() { _mm_setcsr(saved_); }

 private:
  unsigned saved_;
#else
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
#endif
};

// Null when memory is exhausted. Freed when the thread ends.
void* thread_scratch() {
  thread_local std::unique_ptr<void, decltype(&std::free)> scratch(nullptr, &std::free);
  if (!scratch) scratch.reset(std::aligned_alloc(kCacheLineBytes, kScratchBytes));
  return scratch.get();
}

void run_task(RegionKernel kernel, const Group* groups, const Task& task, void* scratch) {
  const DefaultFloatMode mode;
  for (Index idx = task.first; idx < task.first + task.num_groups; ++idx) {
    kernel.run(kernel.context, idx, task.num_groups == 1 ? task.region : whole(groups[idx]),
               scratch);
  }
}

void run_on_threads(RegionKernel kernel, const Group* groups, const std::vector<Task>& tasks,
                    int num_threads) {
  std::atomic<size_t> next = 0;
  run_with_helpers(static_cast<int>(std::min<size_t>(num_threads, tasks.size())) - 1, [&] {
    void* scratch = thread_scratch();
    if (!scratch) return;  // the caller has its scratch, and takes this worker's share
    for (size_t i; (i = next++) < tasks.size();) run_task(kernel, groups, tasks[i], scratch);
  });
}

}  // namespace

int run_groups(RegionKernel kernel, const Group* groups, Index num_groups) try {
  if (num_groups == 0) return 0;
  void* scratch = thread_scratch();
  if (!scratch) return ENOMEM;

  double work = 0;
  for (Index i = 0; i < num_groups; ++i) work += estimate_work(groups[i]);
  const double useful_threads = work / kMinThreadWork;
  const int num_threads =
      useful_threads < 2 ? 1
                         : static_cast<int>(std::min<double>(useful_threads, available_threads()));

  if (num_threads == 1) {
    run_task(kernel, groups, {0, num_groups, whole(groups[0])}, scratch);
  } else {
    run_on_threads(kernel, groups, TaskCutter(work, num_threads).cut(groups, num_groups),
                   num_threads);
  }
  return 0;
} catch (const std::bad_alloc&) {
  return ENOMEM;
}

}  // namespace ckreg::cpu
