// What a scorer needs to know of every possible result, whatever the query.
#pragma once

#include "data/item_records.hpp"
#include "scoring/features.hpp"

namespace nearkin {

class ResultWeights {
 public:
  // Each result's popularity is its number of pairs.
  ResultWeights(const Dataset& data, Side side, const ItemRecords& records);
  // For the default blend. `models` may be null. With `earlier`, only the items that have changed are weighed again.
  ResultWeights(const Dataset& data, std::shared_ptr<const ItemRecords> records, Preference preference,
                std::shared_ptr<const FeatureModels> models, const ResultWeights* earlier);

  std::vector<float> multipliers, popularity;  // as in ScoringInput
  float top_popularity = 1;
  // Those with more than twice the users that they had at the training, which therefore underrates them. May be null.
  std::shared_ptr<Mask> cold_items;

 private:
  // All else that an item's weights depend on.
  struct Basis {
    std::shared_ptr<const ItemRecords> records;
    std::shared_ptr<const FeatureModels> models;
    float slope = 0, offset = 1;  // of the liking; the default if no rating is a dislike
    float mean = 0;               // of all ratings

    bool operator==(const Basis&) const = default;
  };

  void weigh(Index item);
  void find_top();

  Basis basis_;
  Paged<Profile> profiles_;
  std::size_t cold_count_ = 0;
};

}  // namespace nearkin
