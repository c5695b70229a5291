// The rows that stream past a panel. Neither they nor a large panel fit in the core's own caches, and rows are often
// shorter than the distance by which to fetch ahead. So two cursors run ahead of the sums, across the ends of rows.
#pragma once

#include "kernels/vectors.hpp"

namespace nearkin::NEARKIN_VARIANT {

class Stream {
 public:
  static constexpr std::size_t step = line_bytes / sizeof(Entry);

  // No row is empty. Each is to be read once, in this order, in parts that start at multiples of `step`.
  Stream(std::span<const Row> rows, const void* panel, std::size_t lines)
      : far_{rows}, near_{rows}, panel_(lines > cached_lines ? static_cast<const char*>(panel) : nullptr) {
    for (std::size_t at = 0; at < entries_ahead; at += step) fetch_entries();
    for (std::size_t at = 0; at < lines_ahead; at += step) fetch_lines();
  }

  // Visits the entries of the next part, or if it `is_repeat`, those of a part that was just read.
  template <class Visit>
  [[gnu::always_inline]] void read(Row part, bool is_repeat, Visit visit) {
    const Entry *entry = part.data(), *end = entry + part.size();
    Stream self = *this;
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

  // Gives up to `step` entries of one row at a time. After the last row it repeats that one.
  struct Cursor {
    std::span<const Row> rows;
    Row rest{};

    Row next() {
      if (rest.empty()) {
        rest = rows.front();
        rows = rows.subspan(rows.size() > 1);
      }
      const Row entries = rest.first(std::min(step, rest.size()));
      rest = rest.subspan(entries.size());
      return entries;
    }
  };

  [[gnu::always_inline]] void advance() {
    fetch_entries();
    fetch_lines();
  }

  // Entries are read once for each panel. As non-temporal data they do not push the panel out of the shared cache.
  [[gnu::always_inline]] void fetch_entries() {
    const Row entries = far_.next();
    __builtin_prefetch(&entries.front(), 0, 0);
    __builtin_prefetch(&entries.back(), 0, 0);
  }

  [[gnu::always_inline]] void fetch_lines() {
    if (!panel_) return;
    const Row entries = near_.next();
    if (entries.size() == step) {
      for (const Entry& entry : entries.first<step>()) prefetch(panel_ + entry.index * line_bytes);
    } else {
      for (const Entry& entry : entries) prefetch(panel_ + entry.index * line_bytes);
    }
  }

  Cursor far_, near_;
  const char* panel_;  // null if it is small enough to stay in the core's caches
};

}  // namespace nearkin::NEARKIN_VARIANT
