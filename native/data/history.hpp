// What a query knows of its subject: a user's stored pairs, a session's, or both.
#pragma once

#include <optional>
#include <vector>

#include "data/dataset.hpp"
#include "models/preference.hpp"

namespace nearkin {

constexpr std::size_t short_history = 5;
// The most events that a query reads in their order.
constexpr std::size_t step_limit = 256;

struct SessionItem {
  Index item;
  std::optional<float> rating;
};

// A rating or an interaction that is taste, with its place in time.
struct Step {
  Index item;
  float value;  // the rating, or what the interaction's role counts beside a goal
  Role role;
  bool is_rating, is_in_session;
  Index back;  // how many moments came after it; the events of one order or one time share a moment
  float days;  // before the user's latest stored event

  float weight(Preference preference, float mean) const { return is_rating ? preference(value, mean) : value; }
};

// The role that ranking aims at: where the data has no goal events, the strongest that it has.
Role goal_role(const Dataset& data);

class History {
 public:
  // `user` may be no_index. The session is oldest first, and must outlive this.
  History(const Dataset& data, Index user, std::span<const SessionItem> session = {});
  // For finding what is like one user or item. An item is also its own only interaction.
  History(Side side, Index subject);
  History(const History&) = delete;

  Index subject;
  Row ratings, interactions;  // as in a Profile: the strongest come first, and a rating hides an interaction
  float mean = 0;             // of the ratings

  Role goal_role = Role::goal;
  bool has_only_goals = true;
  std::vector<Index> disliked;     // by index; none of them is among the interactions
  std::vector<Entry> passed_over;  // the items that were shown and never taken, with how often

  std::size_t size() const { return ratings.size() + interactions.size(); }
  std::span<const Event> events_on(Index item) const { return on_item(events(), item); }
  // For one of the history's items: whether it was rated, is in the session, or has a goal event.
  bool has_goal_on(Index item) const;

  // Newest first: a session's items, and then the stored events that have a time. `steps` keeps `step_limit` of them.
  std::vector<Step> latest_steps(std::size_t count) const;
  std::span<const Step> steps() const { return steps_ ? *steps_ : steps_.emplace(latest_steps(step_limit)); }

 private:
  void find_dislikes_and_impressions();
  void merge_session();
  std::span<const Event> events() const;

  std::vector<Entry> merged_;
  std::span<const SessionItem> session_;
  const Dataset* data_ = nullptr;
  mutable std::vector<Event> events_;  // unpacked when they are first needed
  mutable std::optional<std::vector<Step>> steps_;
};

inline Row strongest(Row part, std::size_t limit = history_limit) { return part.first(std::min(part.size(), limit)); }

}  // namespace nearkin
