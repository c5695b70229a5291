// The rows that stream past a panel. Neither they nor a large panel fit in the core's own caches, and rows are often
// shorter than the distance by which to fetch ahead. So two cursors run ahead of the sums, across the ends of rows.
#pragma once

#include "kernels/vectors.hpp"

namespace nearkin::NEARKIN_VARIANT {

class Stream {
 public:
  static constexpr std::size_t step = line_bytes / sizeof(Entry);

  // The rows in `order` are not empty. Each is to be read once, in parts that start at multiples of `step`.
  Stream(std::span<const Row> rows, std::span<const Index> order, const void* panel, std::size_t lines)
      : far_(rows, order),
        near_(rows, order),
        panel_(lines > cached_lines ? static_cast<const char*>(panel) : nullptr) {
    for (std::size_t at = 0; at < entries_ahead; at += step) fetch_entries();
    for (std::size_t at = 0; at < lines_ahead; at += step) fetch_lines();
  }

  // Visits the entries of the next part, or if it `is_repeat`, those of a part that was just read.
  template <class Visit>
  [[gnu::always_inline]] void read(Row part, bool is_repeat, Visit visit) {
    const Entry *entry = part.data(), *end = entry + part.size();
    Stream self = *this;  // a copy stays in registers
    for (; end - entry >= std::ptrdiff_t(step); entry += step) {
      if (!is_repeat) self.advance();
#pragma GCC unroll 8
      for (std::size_t at = 0; at < step; ++at) visit(entry[at]);
    }
    if (entry < end && !is_repeat) self.advance();
    for (; entry < end; ++entry) visit(*entry);
    *this = self;
  }

 private:
  static constexpr std::size_t lines_ahead = 48, cached_lines = 8192;

  // Visits up to `step` entries of one row at a time. After the last row it repeats that one.
  class Cursor {
   public:
    Cursor(std::span<const Row> rows, std::span<const Index> order)
        : rows_(rows.data()), next_(order.data()), last_(&order.back()) {
      start_row();
    }

    template <class Whole, class Rest>
    [[gnu::always_inline]] void advance(Whole visit_whole, Rest visit_rest) {
      if (end_ - at_ > std::ptrdiff_t(step)) [[likely]] {
        visit_whole(std::span<const Entry, step>(at_, step));
        at_ += step;
      } else {
        visit_rest(Row(at_, end_));
        start_row();
      }
    }

   private:
    void start_row() {
      at_ = rows_[*next_].data();
      end_ = at_ + rows_[*next_].size();
      next_ += next_ < last_;
      prefetch(rows_ + *next_);
    }

    const Row* rows_;
    const Index *next_, *last_;
    const Entry *at_, *end_;
  };

  [[gnu::always_inline]] void advance() {
    fetch_entries();
    fetch_lines();
  }

  // Fetched as non-temporal data, the entries do not push the panel out of the shared cache.
  static void fetch_once(const Entry& entry) {
    __builtin_prefetch(&entry, 0, 0);
    asm volatile("");  // as in `prefetch`
  }

  [[gnu::always_inline]] void fetch_entries() {
    far_.advance([](Row whole) { fetch_once(whole.front()); },
                 [](Row rest) {
                   fetch_once(rest.front());
                   fetch_once(rest.back());
                 });
  }

  [[gnu::always_inline]] void fetch_lines() {
    if (!panel_) return;
    const auto fetch_all = [panel = panel_](auto entries) {
      for (const Entry& entry : entries) prefetch(panel + entry.index * line_bytes);
    };
    near_.advance(fetch_all, fetch_all);
  }

  Cursor far_, near_;
  const char* panel_;  // null if it is small enough to stay in the core's caches
};

}  // namespace nearkin::NEARKIN_VARIANT
