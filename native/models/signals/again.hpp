// A user's own items, by how often and how lately they were taken.
#pragma once

#include "scoring/signal.hpp"

namespace nearkin {

class Again : public Signal {
 public:
  // With `goals_only`, only what was bought or rated counts, and not what was viewed or put in the cart.
  Again(std::shared_ptr<const Dataset> data, Preference preference, bool goals_only)
      : data_(std::move(data)), preference_(preference), goals_only_(goals_only) {}

  bool scores_own_items() const override { return true; }

  void score(const History& history, Evidence& evidence) const override {
    constexpr float decay = 0.95f;  // with each later moment, such as an order
    float recency = 1;
    Index back = no_index;
    for (const Step& step : history.steps()) {
      if (goals_only_ && step.role != history.goal_role) continue;
      if (std::exchange(back, step.back) != step.back) recency *= decay;
      evidence.own.push_back({step.item, recency * step.weight(preference_, history.mean)});
    }
    // The strength stands in for events that are old or have no time, and popularity settles ties.
    const float share_of_strength = history.steps().empty() ? 1 : 0.05f;
    for_each_liking(history, preference_, [&](Index item, float liking) {
      if (liking <= 0 || (goals_only_ && !history.has_goal_on(item))) return;
      const float users = data_->degree(items, item);
      evidence.own.push_back({item, share_of_strength * liking + 0.9f * users / (users + popular_users())});
    });
    evidence.contributions.push_back({evidence.own, 1, {}});
  }

  std::vector<Entry> trace(const History&, Index item) const override { return {{item, 1}}; }

 private:
  // Five times the users of the average item.
  float popular_users() const {
    return 5.0f * (data_->totals().ratings + data_->totals().interactions + 1) / data_->ids(items).size();
  }

  std::shared_ptr<const Dataset> data_;
  Preference preference_;
  bool goals_only_;
};

}  // namespace nearkin
