// A hash table that numbers indexes from 0, in the order in which they are first added.
#pragma once

#include <bit>
#include <vector>

#include "common/rows.hpp"

namespace nearkin {

class Numbering {
 public:
  explicit Numbering(std::size_t expected = 0) : table_(std::bit_ceil(2 * expected + 2), no_index) {
    keys_.reserve(expected);
  }

  std::size_t size() const { return keys_.size(); }
  Index key(Index place) const { return keys_[place]; }
  Index find(Index key) const { return table_[probe(key)]; }  // or no_index

  // The key's place, which is new if the key is.
  Index intern(Index key) {
    if (2 * size() >= table_.size()) {
      table_.assign(2 * table_.size(), no_index);
      for (Index place = 0; place < size(); ++place) table_[probe(keys_[place])] = place;
    }
    Index& place = table_[probe(key)];
    if (place == no_index) {
      keys_.push_back(key);
      place = size() - 1;
    }
    return place;
  }

 private:
  std::size_t probe(Index key) const {
    std::size_t at = key * 0x9e3779b97f4a7c15 >> std::countl_zero(std::uint64_t(table_.size() - 1));
    while (table_[at] != no_index && keys_[table_[at]] != key) at = (at + 1) & (table_.size() - 1);
    return at;
  }

  std::vector<Index> keys_, table_;
};

}  // namespace nearkin
