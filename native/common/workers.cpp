#include "common/workers.hpp"

#ifdef __linux__
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <future>
#include <vector>

namespace nearkin {

Workers::Workers(unsigned threads, Poll poll)
    : threads_(std::max(threads, 1u)), poll_(std::move(poll)), polled_(std::chrono::steady_clock::now()) {}

void Workers::run(std::size_t count, std::size_t step, const Body& body) const {
  std::atomic<std::size_t> next = 0;
  const auto work = [&](unsigned worker) {
    try {
      for (std::size_t begin; (begin = next.fetch_add(step)) < count;) {
        body(worker, begin, std::min(count, begin + step));
        if (worker == 0) poll_if_due();
        is_polling_.wait(true);
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  // The future of std::async joins its thread when it is dropped, so an exception leaves none running.
  std::vector<std::future<void>> others;
  for (unsigned worker = 1; worker < threads_ && worker * step < count; ++worker) {
    others.push_back(std::async(std::launch::async, work, worker));
  }
  work(0);
  for (auto& other : others) other.get();
}

void Workers::report(unsigned worker, double share) {
  if (worker != 0) return;
  share_ = share;
  poll_if_due();
}

void Workers::poll_if_due() const {
  if (!poll_ || std::chrono::steady_clock::now() - polled_ < std::chrono::milliseconds(100)) return;
  struct Resume {
    std::atomic<bool>& is_polling;
    ~Resume() {
      is_polling = false;
      is_polling.notify_all();
    }
  };
  const Resume at_exit{is_polling_};
  is_polling_ = true;
  poll_(share_);
  polled_ = std::chrono::steady_clock::now();  // after any pause, so that work is done between two
}

void run_in_background([[maybe_unused]] int niceness) {
#ifdef __linux__
  // Niceness alone lets a thread finish its time slice first. Since Linux 6.12 one with a shorter slice preempts it.
  struct {
    std::uint32_t size = sizeof(*this), policy = 0;
    std::uint64_t flags = 0;
    std::int32_t nice = 0;
    std::uint32_t priority = 0;
    std::uint64_t slice_nanoseconds = 10'000'000, deadline = 0, period = 0;
  } attributes;
  attributes.nice = std::min(19, getpriority(PRIO_PROCESS, 0) + niceness);
  syscall(SYS_sched_setattr, 0, &attributes, 0);
#endif
}

}  // namespace nearkin
