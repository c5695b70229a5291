// The baseline: the mean of all ratings, plus an item's bias and a user's, each shrunk towards 0 (Koren, 2008).
// It comes from the sums that the data set keeps, so it needs no fit and is never stale.
#pragma once

#include <atomic>
#include <cmath>

#include "models/predictors/predictor.hpp"

namespace nearkin {

class Baseline : public Predictor {
 public:
  // A bias is the mean of its deviations and of this many zeros.
  static constexpr double shrinkage = 5;
  static constexpr double heavy_user = 256;  // ratings

  explicit Baseline(const Dataset& data) : of_items_(data.ids(items).size()) {
    const auto& profiles = data.profiles(items);
    for (Index item = 0; item < of_items_.size(); ++item) all_.add(profiles[item].of_ratings);
    double count = std::max<double>(data.totals().ratings, 1), sum = all_.sum, squares = all_.squares;
    // One user could move everybody's predictions, so a heavy one counts for at most 5% of what the others have.
    const auto degrees = data.degrees(users);
    for (Index user = 0; user < degrees.size(); ++user) {
      if (degrees[user] <= heavy_user) continue;
      const Profile& profile = data.profiles(users)[user];
      const double most = std::max(heavy_user, 0.05 * (data.totals().ratings - profile.rated));
      if (profile.rated <= most) continue;
      const double excess = 1 - most / profile.rated;
      count -= excess * profile.rated;
      sum -= excess * profile.of_ratings.sum;
      squares -= excess * profile.of_ratings.squares;
    }
    mean_ = sum / count;
    spread_ = all_.low < all_.high ? std::sqrt(std::max(squares / count - mean_ * mean_, 0.0)) : 0;
    for (Index item = 0; item < of_items_.size(); ++item) {
      const Profile& profile = profiles[item];
      of_items_[item] = (profile.of_ratings.sum + shrinkage * mean_) / (profile.rated + shrinkage);
    }
  }

  const Summary& of_all_ratings() const { return all_; }
  double mean() const { return mean_; }
  double spread() const { return spread_; }  // of any size, unlike the data set's own, which is fixed-point

  // The mean and the item's bias.
  double of_item(Index item) const { return item < of_items_.size() ? of_items_[item] : mean_; }

  double user_bias(Row ratings) const {
    double sum = 0;
    for (const Entry& entry : ratings) sum += entry.value - of_items_[entry.index];
    return sum / (ratings.size() + shrinkage);
  }

  void predict(const History& history, std::span<const Index> items, std::span<float> ratings) const override {
    const double bias = user_bias(history.ratings);
    std::ranges::transform(items, ratings.begin(), [&](Index item) { return float(of_item(item) + bias); });
  }

 private:
  Summary all_;
  double mean_, spread_;
  std::vector<double> of_items_;
};

// The biases of stored users, each worked out when it is first needed. Threads may share it.
class UserBiases {
 public:
  UserBiases(const Dataset& data, const Baseline& baseline)
      : data_(data), baseline_(baseline), known_(data.ids(users).size()) {
    for (auto& bias : known_) bias.store(no_rating, std::memory_order_relaxed);
  }

  float operator()(Index user) const {
    float bias = known_[user].load(std::memory_order_relaxed);
    if (!std::isnan(bias)) return bias;
    bias = float(baseline_.user_bias(data_.profiles(users)[user].ratings()));
    known_[user].store(bias, std::memory_order_relaxed);
    return bias;
  }

 private:
  const Dataset& data_;
  const Baseline& baseline_;
  mutable std::vector<std::atomic<float>> known_;
};

}  // namespace nearkin
