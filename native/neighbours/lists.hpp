// The neighbour lists of one side under one measure. Like a data set, they are immutable and share what is unchanged.
#pragma once

#include "data/dataset.hpp"
#include "neighbours/search.hpp"

namespace nearkin {

// A row's best k neighbours, in no order, and then its spares. Together they are all that are above its floor.
//
// An entry holds a weight, not a score: the score is the weight times the scales of both rows. A rating changes its
// item's norm, and so its cosine in thousands of lists, but only a few weights and one scale. Patches stay small.
struct List {
  Shared<Entry> entries;
  Index top = 0;
  // The floor holds an index, since ranks change as ids arrive. Its score is infinite until the list is built.
  float floor_score = infinity;
  Index floor_index = no_index;

  Row neighbours() const { return entries.view().first(top); }
  bool is_built() const { return floor_score != infinity; }
  Floor floor(std::span<const Index> ranks) const {
    return {floor_score, floor_index == no_index ? no_index : ranks[floor_index]};
  }
};

// Lists lie all over the heap, so a pass over them prefetches this many rows ahead.
constexpr std::size_t lists_ahead = 4;

// How some rows differ between two versions of the lists, in columns.
struct Patch {
  enum Tier : std::uint8_t { gone, spare, top };

  // One for each row.
  std::vector<Index> rows, counts, floor_indexes;
  std::vector<float> floor_scores;
  std::vector<double> scales;
  // `counts[r]` for each row.
  std::vector<Index> indexes;
  std::vector<float> weights;
  std::vector<std::uint8_t> tiers;
};

class Lists {
 public:
  Lists(Side side, Similarity similarity, std::size_t k) : side_(side), similarity_(similarity), k_(k) {}

  // Lists equal to a rebuild from `data`, computing only what has changed since these were made.
  Lists refreshed(const Dataset& data, Workers& workers) const;
  // Frees what is kept only to make the next refresh quicker.
  void drop_cache() const;
  // Lists of this kind with only `rows` built, for answering on demand. They cannot be refreshed.
  Lists of_rows(const Dataset& data, std::span<const Index> rows, Workers& workers) const;
  // For a data set that was compacted to these rows. A list that loses an entry or its floor still gives neighbours,
  // but counts as not built, so the next refresh computes it again.
  Lists compacted(std::span<const std::uint8_t> is_kept) const;

  // The changes since `base` from row `next` on, up to about `limit` entries. Advances `next`.
  Patch patch_since(const Lists& base, Index& next, std::size_t limit) const;
  // Throws std::invalid_argument if a patch is malformed.
  Lists patched(std::span<const Patch> patches, std::size_t size, std::uint64_t position) const;

  // The rows whose neighbours differ from those in `rebuilt` by more than `tolerance`, ties aside.
  std::vector<Index> differences(const Lists& rebuilt, float tolerance) const;

  Side side() const { return side_; }
  std::uint64_t position() const { return position_; }
  std::size_t size() const { return lists_.size(); }
  const List& operator[](Index row) const { return row < size() ? lists_[row] : unbuilt_; }
  std::span<const double> scales() const { return scales_.view(); }  // empty where all are 1
  double scale(Index row) const { return row < scales().size() ? scales()[row] : 1; }
  float score(Index row, Entry entry) const { return scaled_score(entry.value, scale(row), scale(entry.index)); }

 private:
  friend class Refresh;
  friend class ItemUpdate;
  struct Handover;

  // Spares let a list lose a few entries before it has to be recomputed.
  std::size_t keep() const { return k_ + std::max<std::size_t>(4, k_ / 5); }
  // `sorted` gives the index of each rank.
  void store(Index row, std::span<const Candidate> candidates, Floor floor, std::span<const Index> sorted);
  // Stores the best of those that `floor` admits. False if fewer than k are left, and the next best lie below it.
  bool store_above(Index row, std::vector<Candidate>& candidates, Floor floor, std::span<const Index> sorted);
  void compare_user(const Dataset& data, Index user);
  void search_changed(const Dataset& data, Workers& workers, std::uint64_t since);
  void apply(const Patch& patch, std::vector<double>& scales);
  bool is_scaled() const { return similarity_.measure == Measure::cosine; }

  static inline const List unbuilt_;
  Side side_;
  Similarity similarity_;
  std::size_t k_;
  std::uint64_t position_ = 0;
  Paged<List> lists_;
  Shared<double> scales_;
  std::shared_ptr<Handover> handover_;
};

}  // namespace nearkin
