// The ids of one side, numbered in order of arrival and ranked in order of their bytes.
#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

#include "common/lazy.hpp"
#include "common/paged.hpp"
#include "common/rows.hpp"

namespace nearkin {

// FNV-1a and a final mix. std::hash differs between standard libraries.
inline std::uint64_t stable_hash(std::string_view text, std::uint64_t state = 0xcbf29ce484222325) {
  for (const unsigned char byte : text) state = (state ^ byte) * 0x100000001b3;
  state = (state ^ state >> 32) * 0x9e3779b97f4a7c15;
  return state ^ state >> 29;
}

// A copy is cheap, and is not affected by changes to another.
//
// A merged id is an alias: it keeps its name, and is found as its account. An erased id is blank: it has no name. Both
// keep their index and their rank, since the floors of lists break ties by them.
class Ids {
 public:
  std::size_t size() const { return names_.size(); }
  const std::string& name(Index index) const { return names_[index]; }
  Index find(std::string_view name) const;
  // The rank that `name` has, or would have.
  Index place(std::string_view name) const { return order().rank_at(named_before(order(), name)); }

  // The id's index, a new one if need be. An empty name adds a blank. Call `rank_new` after the last.
  Index intern(std::string_view name);
  void rank_new();

  // Makes each an alias of its account or, for no_index, blank. Throws std::invalid_argument if an account is not in
  // use.
  void redirect(std::span<const Index> indexes, std::span<const Index> accounts);
  Index account(Index index) const { return index < accounts_.size() ? accounts_[index] - 1 : no_index; }
  // Names cannot say where the blanks belong. These are their ranks, in order of index.
  std::vector<Index> blank_ranks() const;
  void rank_blanks(std::span<const Index> ranks);

  // After new ids have come, the first call of these two passes over all ids.
  std::span<const Index> ranks() const { return order().ranks.view(); }
  std::span<const Index> sorted() const { return order().sorted.view(); }
  // Compares the ranks of two ids that are not blank, without that cost.
  bool is_before(Index a, Index b) const {
    const auto known = known_.ranks.view();
    return std::max(a, b) < known.size() ? known[a] < known[b] : names_[a] < names_[b];
  }

 private:
  // Open addressing. Copies share a table and only ever add to it, and each checks a hit against its own names.
  struct Table {
    explicit Table(std::size_t capacity) : slots(capacity) {}
    std::vector<std::atomic<Index>> slots;  // an index plus 1, or 0 if free
    std::atomic<std::size_t> used = 0;
  };
  struct Order {
    Shared<Index> ranks, sorted;
    Shared<Index> named;  // `sorted` without the blanks

    static Order of(std::span<const Index> sorted, std::span<const Index> named);
    Index rank_at(std::size_t place) const {
      return place < named.view().size() ? ranks.view()[named.view()[place]] : sorted.view().size();
    }
  };

  void enter(Index index);
  std::size_t unranked() const { return size() - known_.ranks.view().size(); }
  const Order& order() const {
    return unranked() == 0 ? known_ : complete_.get([this] { return extended_order(); });
  }
  Order extended_order() const;
  void set_order(Order order);
  std::size_t named_before(const Order& order, std::string_view name) const;

  Paged<std::string> names_;
  Paged<Index> accounts_;  // an index plus 1, or 0 for an id that is no alias
  Paged<bool> has_aliases_;
  std::shared_ptr<Table> table_ = std::make_shared<Table>(16);
  Order known_;           // of all but the newest ids
  Lazy<Order> complete_;  // of all
  std::size_t size_of_complete_ = 0;
};

}  // namespace nearkin
