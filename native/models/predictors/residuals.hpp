// The blend's neighbours. A residual is a rating less its baseline, and an item's is likely to be near the user's
// residuals on items like it. Similarity is computed for each query, from a sample of the item's raters.
#pragma once

#include "common/mask.hpp"
#include "models/predictors/baseline.hpp"
#include "models/predictors/residual_panel.hpp"

namespace nearkin {

// Two weighted means of a user's residuals, which tend to 0 where the weights are small.
struct Residual {
  float by_audience = 0;   // weighted by how many raters the items share, which works best on sparse data
  float by_agreement = 0;  // by how those raters' residuals correlate, which works best on dense data
};

// What is needed of each rater. It is worked out once, when it is first needed, and threads may share it.
class Raters {
 public:
  Raters(const Dataset& data, const Baseline& baseline)
      : bias(data, baseline), ids_(data.ids(users)), hashes_(ids_.size()) {}

  // Sampled by id, so that the sample does not depend on the order of arrival, and changes little as raters come.
  std::uint32_t hash(Index user) const {
    std::uint32_t hash = hashes_[user].load(std::memory_order_relaxed);
    if (hash != 0) return hash;
    hash = std::uint32_t(stable_hash(ids_.name(user))) | 1;
    hashes_[user].store(hash, std::memory_order_relaxed);
    return hash;
  }

  const UserBiases bias;

 private:
  const Ids& ids_;
  mutable std::vector<std::atomic<std::uint32_t>> hashes_;
};

// For one call on one thread.
class Residuals {
 public:
  Residuals(const Dataset& data, const Baseline& baseline, const Raters& raters);

  // About how many ratings `take` reads.
  static double cost(const Dataset& data, Index item);

  // Compares `item` with all others.
  void take(Index item);

  // Of the item that was taken, for the user who has these ratings and this bias.
  Residual predict(Row ratings, float bias) const;
  // What each of those ratings gives to `by_audience`, in proportion.
  std::vector<Entry> trace(Row ratings, float bias) const;

  // The same as `take` and `predict` for each of `asked`, by whichever way is cheaper. Throws TooMuchWork if that
  // would read more than `most_work` ratings.
  std::vector<Residual> predict_each(std::span<const Index> asked, Row ratings, float bias, double most_work);

 private:
  // The dot product, the taken item's squares, the other's, and the number of shared raters.
  using Sums = float __attribute__((vector_size(16)));

  float residual(Entry rating, float bias) const { return (rating.value - bias - centres_[rating.index]) * unit_; }
  Residual means_of(const WeightedSums& sums) const;
  float audience_weight_of(Index other) const;
  Row sample_of(Row raters);
  double cost_by_panels(std::span<const Index> asked, Row ratings) const;
  Mask users_of_panel(std::span<const Index> asked, Row ratings);
  void add_panel(std::span<const Index> asked, Row ratings, float bias, std::span<WeightedSums> sums);

  const Dataset& data_;
  const Raters& raters_;
  float unit_;                  // residuals are in standard deviations, which keeps their squares within a float
  std::vector<float> centres_;  // of each item: the mean and its bias
  std::vector<Entry> sample_;
  Buffer<Entry> of_users_;  // for those in a panel: the row, and the bias
  Buffer<Sums> sums_;
  std::vector<Row> added_;  // the rows that are in the sums
  Index item_ = no_index;
  float overlap_scale_ = 0;
};

}  // namespace nearkin
