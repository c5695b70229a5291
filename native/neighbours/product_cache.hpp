// The dot products of the items that cost the most to compute, each with all other items.
#pragma once

#include <chrono>
#include <unordered_map>

#include "common/buffer.hpp"
#include "data/dataset.hpp"

namespace nearkin {

// How much the value of a pair has changed. A pair that is absent counts as 0.
struct PairChange {
  Index user, item;
  double amount;
};

inline Row row_of(const Dataset& data, Side side, Index row) {
  return row < data.ids(side).size() ? data.profiles(side)[row].all() : Row();
}

class ProductCache {
 public:
  // Starts again, empty, if the data has outgrown it or has shrunk much, or if a heavy stream has long ended.
  void fit(const Dataset& data);
  // How many costly items of one update were held, and how many were not. Under a heavy stream it takes more memory.
  void note_update(std::size_t hits, std::size_t misses);
  std::size_t capacity() const { return slots_.size(); }

  // Null if the item is not held.
  double* find(Index item) const {
    return item < slot_of_.size() && slot_of_[item] ? products_.data() + (slot_of_[item] - 1) * width_ : nullptr;
  }
  // For an item that is held and has changed, which makes it more worth keeping.
  void note_use(Index item);
  // Gives each of at most `capacity` items room for its products, which the caller must write. `costs` are theirs.
  std::vector<double*> admit(std::span<const Index> items, std::span<const double> costs);

  // `changes` lead from `before` to `after`, and are grouped by user.
  void apply(std::span<const PairChange> changes, const Dataset& before, const Dataset& after);

 private:
  // As in the GreedyDual policy, a use sets the priority to the costs saved plus the priority that was last evicted.
  struct Slot {
    Index item = no_index;
    double cost = 0, saved = 0, priority = 0;
  };

  std::size_t width_ = 0, usual_capacity_ = 0;
  std::chrono::steady_clock::time_point shrinks_at_;
  std::vector<Slot> slots_;
  std::vector<Index> slot_of_;  // for each item, 1 + its slot, or 0
  Buffer<double> products_;
  double evicted_ = 0;
  std::unordered_map<Index, double> peaks_;  // the greatest sum of squares of each item whose sum has fallen
};

}  // namespace nearkin
