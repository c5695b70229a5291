// A parallel, stable counting sort. Transposing a matrix and sorting events by user are both this.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "common/buffer.hpp"
#include "common/rows.hpp"
#include "common/workers.hpp"

namespace nearkin {

template <class T>
class Groups {
 public:
  Groups() = default;

  // `produce(part, emit)` calls `emit(key, value)` for each value of a part, the same way each time.
  // `weigh(part)` estimates their number. Values keep the order of their parts.
  template <class Weigh, class Produce>
  Groups(std::size_t keys, std::size_t parts, const Workers& workers, Weigh weigh, Produce produce)
      : starts_(keys + 1) {
    const std::vector<std::size_t> bounds = split_parts(keys, parts, workers.threads(), weigh);
    std::vector<Buffer<std::uint32_t>> places(bounds.size() - 1);
    workers.run(places.size(), 1, [&](unsigned, std::size_t share, std::size_t) {
      std::uint32_t* counts = (places[share] = Buffer<std::uint32_t>(keys)).data();
      for (std::size_t part = bounds[share]; part < bounds[share + 1]; ++part) {
        produce(part, [counts](Index key, const T&) { ++counts[key]; });
      }
    });
    std::size_t total = 0;
    for (std::size_t key = 0; key < keys; ++key) {
      for (auto& place : places) total += std::exchange(place[key], std::uint32_t(total));
      starts_[key + 1] = std::uint32_t(total);
    }
    if (total > no_index) throw std::length_error("more than 4 billion entries");
    values_ = Buffer<T>(total);
    workers.run(places.size(), 1, [&](unsigned, std::size_t share, std::size_t) {
      std::uint32_t* next = places[share].data();
      T* values = values_.data();
      for (std::size_t part = bounds[share]; part < bounds[share + 1]; ++part) {
        produce(part, [next, values](Index key, const T& value) { values[next[key]++] = value; });
      }
    });
  }

  std::size_t size() const { return starts_.size() - 1; }
  std::size_t start(std::size_t key) const { return starts_[key]; }
  std::span<T> operator[](std::size_t key) const {
    return all().subspan(starts_[key], starts_[key + 1] - starts_[key]);
  }
  std::span<T> all() const { return {values_.data(), values_.size()}; }

 private:
  // Splits the parts among threads. Each thread needs a counter for every key, so few values get few threads.
  template <class Weigh>
  static std::vector<std::size_t> split_parts(std::size_t keys, std::size_t parts, unsigned threads, Weigh weigh) {
    std::size_t total = 0;
    for (std::size_t part = 0; part < parts; ++part) total += weigh(part);
    const std::size_t shares = std::clamp<std::size_t>(total / (keys + 20'000), 1, threads);
    std::vector<std::size_t> bounds{0};
    for (std::size_t part = 0, seen = 0; bounds.size() < shares; seen += weigh(part++)) {
      if (part == parts) break;
      if (seen * shares >= total * bounds.size()) bounds.push_back(part);
    }
    bounds.push_back(parts);
    return bounds;
  }

  Buffer<std::uint32_t> starts_;
  Buffer<T> values_;
};

// The same, at a cost that does not grow with the keys that have no values. Groups are in the order of their keys.
template <class T>
class SparseGroups {
 public:
  SparseGroups() = default;

  template <class Weigh, class Produce>
  SparseGroups(std::size_t keys, std::size_t parts, const Workers& workers, Weigh weigh, Produce produce) {
    std::size_t total = 0;
    for (std::size_t part = 0; part < parts; ++part) total += weigh(part);
    if (32 * total >= keys) {
      groups_ = {keys, parts, workers, weigh, produce};
      return;
    }
    for (std::size_t part = 0; part < parts; ++part) produce(part, [&](Index key, const T&) { keys_.push_back(key); });
    std::ranges::sort(keys_);
    keys_.erase(std::ranges::unique(keys_).begin(), keys_.end());
    groups_ = {keys_.size(), parts, workers, weigh, [&](std::size_t part, auto emit) {
                 produce(part, [&](Index key, const T& value) {
                   emit(Index(std::ranges::lower_bound(keys_, key) - keys_.begin()), value);
                 });
               }};
  }

  std::size_t size() const { return groups_.size(); }
  Index key(std::size_t at) const { return keys_.empty() ? at : keys_[at]; }
  std::size_t start(std::size_t at) const { return groups_.start(at); }
  std::span<T> operator[](std::size_t at) const { return groups_[at]; }  // may be empty
  std::span<T> all() const { return groups_.all(); }

 private:
  std::vector<Index> keys_;  // empty if every key has a group
  Groups<T> groups_;
};

// The columns of `rows`. An entry's index there is its row's place in `rows`.
inline Groups<Entry> transpose(std::span<const Row> rows, std::size_t width, const Workers& workers) {
  return {width, rows.size(), workers, [&](std::size_t row) { return rows[row].size(); },
          [&](std::size_t row, auto emit) {
            for (const Entry& entry : rows[row]) emit(entry.index, Entry{Index(row), entry.value});
          }};
}

}  // namespace nearkin
