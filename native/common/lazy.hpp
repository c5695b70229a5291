// A value that is derived when it is first asked for, and that copies share.
#pragma once

#include <atomic>
#include <memory>

namespace nearkin {

template <class T>
class Lazy {
 public:
  const T* if_made() const { return slot_->value.load(std::memory_order_acquire); }

  // Threads that come at once may each call `make`. A lock could be left held in a forked process.
  template <class Make>
  const T& get(Make make) const {
    const T* known = if_made();
    if (known) return *known;
    auto made = std::make_unique<const T>(make());
    return slot_->value.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
  }

 private:
  struct Slot {
    ~Slot() { delete value.load(); }
    std::atomic<const T*> value = nullptr;
  };
  std::shared_ptr<Slot> slot_ = std::make_shared<Slot>();
};

}  // namespace nearkin
