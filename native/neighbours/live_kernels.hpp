// The kernels that work on a few rows of a data set, with no preparation for all of its rows.
#pragma once

#include "data/dataset.hpp"
#include "kernels/kernels.hpp"

namespace nearkin {

// An item whose cosines have changed. The arrays have a value for every item.
struct ChangedItem {
  Index item;
  double old_scale;
  const double* products;
  std::optional<std::span<const Index>> nonzero;  // if given, all other products are 0
  std::span<const double> scales;
  std::span<const Index> ranks;
  // For each list: the score of its floor, and one between its neighbours and its spares. Infinite where there is none.
  const float *floors, *cuts;
};

// Rounding leaves a score that is computed again this close to the one that a list holds.
constexpr double score_margin = 1e-6;

struct LiveKernels {
  // How many items one call of `dot_products` takes.
  std::size_t (*panel_width)(const Dataset&);
  // Writes each member's dot products with `others`, at the indexes of those.
  void (*dot_products)(const Dataset&, std::span<const Index> members, std::span<const Index> others,
                       std::span<double* const> products, Workers&);
  // Finds the item's best `keep`, and the lists in which its new scale may take it across the floor or the cut.
  Floor (*rescore)(const ChangedItem&, std::size_t keep, std::vector<Candidate>& best, std::vector<Index>& crossed);
  // Sets each value to the similarity of that user to `user`.
  void (*compare_users)(const Dataset&, Similarity, Index user, std::span<Entry> others);
};

NEARKIN_DISPATCH(LiveKernels, live_kernels)

}  // namespace nearkin
