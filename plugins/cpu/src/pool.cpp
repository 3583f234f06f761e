#include "pool.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <condition_variable>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace ckreg::cpu {
namespace {

// About the cost of sleeping and being woken: a longer spin cannot win back what it burns.
constexpr std::chrono::microseconds kSpinTime{30};

template <class Condition>
void spin_briefly_until(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!condition() && std::chrono::steady_clock::now() < deadline) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }
}

// OMP_NUM_THREADS may list a count for each nesting level; the first is the outermost.
int read_thread_limit() {
  const char* text = std::getenv("OMP_NUM_THREADS");
  const long limit = text ? std::strtol(text, nullptr, 10) : 0;
  return limit > 0 && limit < INT_MAX ? static_cast<int>(limit) : INT_MAX;
}

class Pool {
 public:
  const int thread_limit = read_thread_limit();

  void run(int num_helpers, const std::function<void()>& work) {
    Job job{work};
    {
      const std::lock_guard lock(mutex_);
      grow(num_helpers);
      invitations_.insert(invitations_.end(), num_helpers, &job);
      num_invitations_ = invitations_.size();
    }
    for (int i = 0; i < num_helpers; ++i) invited_.notify_one();
    work();

    std::unique_lock lock(mutex_);
    std::erase(invitations_, &job);
    num_invitations_ = invitations_.size();
    wait(lock, finished_, [&] { return job.num_active == 0; });
  }

 private:
  struct Job {
    const std::function<void()>& work;
    std::atomic<int> num_active = 0;
  };

  void grow(int num_workers) {
    try {
      for (; num_workers_ < num_workers; ++num_workers_) std::thread(&Pool::serve, this).detach();
    } catch (const std::system_error&) {
      // The system allows no more threads. Those that exist, or the caller alone, do the work.
    }
  }

  void serve() {
    pthread_setname_np(pthread_self(), "ckreg-cpu");
    std::unique_lock lock(mutex_);
    for (;;) {
      wait(lock, invited_, [&] { return num_invitations_ > 0; });
      Job& job = *invitations_.front();
      invitations_.erase(invitations_.begin());
      num_invitations_ = invitations_.size();
      ++job.num_active;
      lock.unlock();
      job.work();
      lock.lock();
      if (--job.num_active == 0) finished_.notify_all();
    }
  }

  template <class Condition>
  static void wait(std::unique_lock<std::mutex>& lock, std::condition_variable& signal,
                   Condition condition) {
    if (condition()) return;
    lock.unlock();
    spin_briefly_until(condition);
    lock.lock();
    signal.wait(lock, condition);
  }

  std::mutex mutex_;  // held for every write; the atomics are also read without it, when spinning
  std::condition_variable invited_, finished_;
  std::vector<Job*> invitations_;  // one entry for each helper that a job still wants
  std::atomic<size_t> num_invitations_ = 0;
  int num_workers_ = 0;
};

// Never destroyed: workers wait on it until the process ends. A forked child has none of the
// workers and may have inherited a held mutex, so it abandons the pool and makes its own.
std::atomic<Pool*> current_pool = nullptr;
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; });

Pool& pool() {
  Pool* existing = current_pool;
  if (existing) return *existing;
  auto fresh = std::make_unique<Pool>();
  return current_pool.compare_exchange_strong(existing, fresh.get()) ? *fresh.release() : *existing;
}

}  // namespace

int available_threads() {
  cpu_set_t allowed[8];  // 8,192 processors, the most that Linux can be built for
  if (sched_getaffinity(0, sizeof allowed, allowed) != 0) return 1;
  return std::min(CPU_COUNT_S(sizeof allowed, allowed), pool().thread_limit);
}

void run_with_helpers(int num_helpers, const std::function<void()>& work) {
  pool().run(num_helpers, work);
}

}  // namespace ckreg::cpu
