// Sparse rows: the form in which every kernel sees ratings and neighbour lists.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <utility>

namespace nearkin {

using Index = std::uint32_t;
constexpr Index no_index = std::numeric_limits<Index>::max();
constexpr float infinity = std::numeric_limits<float>::infinity();

struct Entry {
  Index index;
  float value;

  bool operator==(const Entry&) const = default;
};

using Row = std::span<const Entry>;

inline const Entry* find(Row row, Index index) {
  const auto found = std::ranges::find(row, index, &Entry::index);
  return found == row.end() ? nullptr : &*found;
}

constexpr std::size_t line_bytes = 64;

// GCC takes a function that only prefetches for one with no effect, and drops its calls. The empty asm is an effect.
inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

// How many entries ahead to prefetch, so that they come from main memory in time.
constexpr std::size_t entries_ahead = 512;

// Prefetches the start of a row. The first cache lines take no branch, since most rows are short.
inline void fetch(Row row) {
  const char* start = reinterpret_cast<const char*>(row.data());
  const std::size_t bytes = std::min(row.size(), entries_ahead) * sizeof(Entry), always = 4 * line_bytes;
  for (std::size_t at = 0; at < always; at += line_bytes) prefetch(start + std::min(at, bytes));
  for (std::size_t at = always; at < bytes + line_bytes / 2; at += line_bytes) prefetch(start + at);
}

// An immutable array that versions of a data set or of its lists share. Each user has several, so it keeps its own
// count of owners, in 24 bytes less than std::shared_ptr would.
template <class T>
class Shared {
 public:
  Shared() = default;
  // GCC 12 makes a memmove of std::copy, but a plain loop of std::ranges::copy from constant values.
  explicit Shared(std::span<const T> values)
      : Shared(values.size(), [&](T* first) { return std::copy(values.begin(), values.end(), first); }) {}
  // `fill` gets room for `capacity` values, and gives the end of those that it wrote.
  template <class Fill>
  Shared(std::size_t capacity, Fill fill) : Shared() {
    if (capacity == 0) return;
    owners_ = new (::operator new(sizeof(Count) + capacity * sizeof(T))) Count(1);
    size_ = fill(data()) - data();
  }
  Shared(const Shared& other) : owners_(other.owners_), size_(other.size_) {
    if (owners_) owners_->fetch_add(1, std::memory_order_relaxed);
  }
  Shared(Shared&& other) noexcept
      : owners_(std::exchange(other.owners_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Shared& operator=(Shared other) noexcept {
    std::swap(owners_, other.owners_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Shared() {
    if (owners_ && owners_->fetch_sub(1, std::memory_order_acq_rel) == 1) ::operator delete(owners_);
  }

  std::span<const T> view() const { return {data(), size_}; }

 private:
  using Count = std::atomic<std::size_t>;
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= sizeof(Count));

  T* data() const { return owners_ ? reinterpret_cast<T*>(owners_ + 1) : nullptr; }

  Count* owners_ = nullptr;  // the values follow it
  std::size_t size_ = 0;
};

// What the measures and the choice of kernel need to know of some values.
struct Summary {
  double sum = 0;
  double squares = 0;
  float low = infinity;
  float high = -infinity;
  bool wholes = true;  // all are integers; only meaningful for small values
  bool halves = true;  // all are multiples of a half; likewise

  void add(const Summary& other) {
    sum += other.sum;
    squares += other.squares;
    low = std::min(low, other.low);
    high = std::max(high, other.high);
    wholes &= other.wholes;
    halves &= other.halves;
  }
};

}  // namespace nearkin
