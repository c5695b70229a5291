// The signals that score users for an item.
#pragma once

#include "data/taste.hpp"
#include "scoring/signal.hpp"

namespace nearkin {

// The sum over some items of weight(i) * preference(user, i), times each user's scale.
class UsersOfItems : public Signal {
 public:
  UsersOfItems(std::shared_ptr<const Dataset> data, std::vector<Entry> weighted_items, std::span<const double> scales)
      : data_(std::move(data)), items_(std::move(weighted_items)), scales_(scales.begin(), scales.end()) {
    const auto is_unknown = [&](Entry item) { return item.index >= data_->ids(items).size(); };
    if (scales_.size() != data_->ids(users).size() || std::ranges::any_of(items_, is_unknown))
      throw std::invalid_argument("the items or the scales do not fit the data");
  }

  void score(const History&, Evidence& evidence) const override {
    evidence.scales = scales_;
    for (const auto [item, weight] : items_) {
      const Profile& profile = data_->profiles(items)[item];
      evidence.contributions.push_back({profile.ratings(), weight, float(data_->totals().mean())});
      evidence.contributions.push_back({profile.interactions(), weight, {}});
    }
  }

 private:
  std::shared_ptr<const Dataset> data_;
  std::vector<Entry> items_;
  std::vector<double> scales_;
};

// The same score for each user, whatever is asked.
class UserScores : public Signal {
 public:
  UserScores(const Dataset& data, std::span<const double> scores) {
    if (scores.size() != data.ids(users).size()) throw std::invalid_argument("each user needs one score");
    for (Index user = 0; user < scores.size(); ++user) {
      if (scores[user] > 0) scores_.push_back({user, float(scores[user])});
    }
  }

  void score(const History&, Evidence& evidence) const override { evidence.contributions.push_back({scores_, 1, {}}); }

 private:
  std::vector<Entry> scores_;
};

// The users that are never recommended this item: those with a rating, a goal event or a dislike of it.
inline std::vector<Index> users_hidden_from(const Dataset& data, Index item) {
  const auto is_dislike = [&](const Event& event) { return !event.is_removal() && data.role(event) == Role::dislike; };
  std::vector<Index> found;
  for (const auto [user, value] : data.profiles(items)[item].all()) {
    if (data.profiles(users)[user].has_only_goals || has_taste_event(data, data.events_on(user, item), goal_role(data)))
      found.push_back(user);
  }
  for (Index user = 0; data.totals().events(Role::dislike) > 0 && user < data.ids(users).size(); ++user) {
    if (!data.profiles(users)[user].has_dislikes) continue;
    const auto events = data.events_on(user, item);
    if (std::ranges::any_of(events, is_dislike) && data.pair(events).state != Pair::interacted) found.push_back(user);
  }
  return found;
}

}  // namespace nearkin
