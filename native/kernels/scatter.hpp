// The kernel for light rows. Each entry of a row adds its column into one sum for each other row.
#pragma once

#include "kernels/sums.hpp"

namespace nearkin::NEARKIN_VARIANT {

template <class Sums>
class Scatter {
 public:
  using Sum = typename Sums::Sum;

  template <class M>
  Scatter(const Measured<M>& job, const OtherRows& others)
      : rows_(job.search.rows),
        others_(others),
        method_(job, others),
        sums_(others.rows.size() + block),
        touched_(others.rows.size() * Sums::sparse_share),
        touched_sums_(touched_.size() + block),
        passed_(others.is_triangular ? job.search.width : 0) {}

  // Looks up the columns of the next `rows`, skipping those without a place. A short column takes longer to
  // fetch than to add, so they are fetched ahead, across the ends of rows.
  void expect(std::span<const Index> rows, std::span<const Index> places) {
    columns_.clear();
    for (const Index row : rows) {
      if (places[row] == no_index) continue;
      const Row entries = rows_[row];
      columns_.resize(columns_.size() + entries.size());
      const auto columns = std::span(columns_).last(entries.size());
      for (std::size_t at = 0; at < entries.size(); ++at) columns[at] = others_.column(entries[at].index);
      if (!others_.is_triangular) continue;
      pass(places[row]);
      for (std::size_t at = 0; at < entries.size(); ++at) columns[at] = columns[at].first(passed_[entries[at].index]);
    }
    columns_.resize(columns_.size() + lookahead);
    for (std::size_t at = 0; at < lookahead; ++at) fetch(columns_[at]);
    next_ = columns_.data();
  }

  // Adds the best neighbours of the row at `place` to `found`, and offers the row to those that want it.
  void compare(Index place, Shortlist& found, Floor& floor) {
    const Row row = rows_[others_.rows[place]];
    std::size_t work = 0;
    for (const Row column : std::span(next_, row.size())) work += column.size();
    Sum* sums = sums_.data();
    const std::size_t count = others_.is_triangular ? place : others_.rows.size();
    if (work < std::size_t(count * Sums::sparse_share)) {
      accumulate<true>(place, row);
      // A place that was touched twice has its sum read and cleared the first time, and scores 0 the second.
      Sum* taken = touched_sums_.data();
      const Index* touched = touched_.data();
#pragma GCC unroll 4
      for (std::size_t at = 0; at < work; ++at) taken[at] = std::exchange(sums[touched[at]], Sum{});
      std::fill_n(taken + work, block, Sum{});
      method_.select(place, {taken, work}, touched, found, floor);
    } else {
      accumulate<false>(place, row);
      method_.select(place, {sums, count}, nullptr, found, floor);
      std::fill_n(sums, count, Sum{});
    }
  }

 private:
  static constexpr std::size_t lookahead = 12;

  // Counts the entries that each column has before `place`. A thread meets its places in rising order.
  void pass(Index place) {
    for (; passed_places_ < place; ++passed_places_) {
      for (const Entry& entry : rows_[others_.rows[passed_places_]]) ++passed_[entry.index];
    }
  }

  template <bool sparse>
  void accumulate(Index place, Row row) {
    Sum* sums = sums_.data();
    Index* touched = touched_.data();
    const Row* next = next_;
    for (const Entry& entry : row) {
      const auto add = method_.adder(place, entry.value);
      fetch(next[lookahead]);
      for (const Entry& other : *next++) {
        const Index index = other.index;
        add(sums[index], other);
        if (sparse) *touched++ = index;
      }
    }
    next_ = next;
    sums[place] = {};
  }

  std::span<const Row> rows_;
  const OtherRows& others_;
  Sums method_;
  std::vector<Row> columns_;
  const Row* next_ = nullptr;
  Buffer<Sum> sums_;  // all zero between rows
  Buffer<Index> touched_;
  Buffer<Sum> touched_sums_;
  Buffer<Index> passed_;
  Index passed_places_ = 0;
};

}  // namespace nearkin::NEARKIN_VARIANT
