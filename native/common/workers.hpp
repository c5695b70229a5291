// The threads that a long job may use, and its way to report progress and be cancelled.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>

namespace nearkin {

class Workers {
 public:
  // Gets the share done, on the calling thread, a few times a second. Throwing cancels the job.
  // The other threads start no new range meanwhile, so sleeping pauses the whole job.
  using Poll = std::function<void(double)>;
  using Body = std::function<void(unsigned worker, std::size_t begin, std::size_t end)>;

  explicit Workers(unsigned threads, Poll poll = {});

  unsigned threads() const { return threads_; }

  // Gives each range of `step` in [0, count) to the next free thread, and polls between them. Rethrows an exception.
  void run(std::size_t count, std::size_t step, const Body& body) const;

  void report(unsigned worker, double share);

 private:
  void poll_if_due() const;

  unsigned threads_;
  Poll poll_;
  double share_ = 0;
  mutable std::chrono::steady_clock::time_point polled_;
  mutable std::atomic<bool> is_polling_ = false;
};

// Lowers the priority of this thread, and of those it starts, so that any thread that wakes gets the core at once.
// Does nothing where the system cannot do that for a single thread.
void run_in_background(int niceness);

}  // namespace nearkin
