#include "workers.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace nearkin {

Workers::Workers(unsigned threads, Poll poll)
    : threads_(std::max(threads, 1u)), poll_(std::move(poll)), polled_(std::chrono::steady_clock::now()) {}

void Workers::run(std::size_t count, std::size_t step, const Body& body) const {
  std::atomic<std::size_t> next = 0;
  const auto work = [&](unsigned worker) {
    try {
      for (std::size_t begin; (begin = next.fetch_add(step)) < count;)
        body(worker, begin, std::min(count, begin + step));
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
  if (worker != 0 || !poll_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - polled_ < std::chrono::milliseconds(100)) return;
  polled_ = now;
  poll_(share);
}

}  // namespace nearkin
