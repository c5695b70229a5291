#include "data/history.hpp"

#include <unordered_map>

#include "data/taste.hpp"

namespace nearkin {

History::History(Side side, Index subject) : subject(subject) {
  if (side == items && subject != no_index) interactions = merged_ = {{subject, 1}};
}

Role goal_role(const Dataset& data) {
  const Totals& totals = data.totals();
  if (totals.ratings > 0 || totals.events(Role::goal) > 0) return Role::goal;
  return totals.events(Role::intent) > 0 ? Role::intent : Role::view;
}

History::History(const Dataset& data, Index user, std::span<const SessionItem> session)
    : subject(user), goal_role(nearkin::goal_role(data)), session_(session), data_(&data) {
  if (user != no_index) {
    const Profile& profile = data.profiles(users)[user];
    ratings = profile.ratings();
    interactions = profile.interactions();
    mean = profile.mean();
    has_only_goals = profile.has_only_goals;
  }
  if (!has_only_goals) find_dislikes_and_impressions();
  if (!session.empty()) merge_session();
}

std::span<const Event> History::events() const {
  if (events_.empty() && data_ && subject != no_index) events_ = data_->events_of(subject);
  return events_;
}

void History::find_dislikes_and_impressions() {
  for_each_item(events(), [&](std::span<const Event> events) {
    std::array<float, role_count> counts{};
    for (const Event& event : events) counts[std::size_t(data_->role(event))] += event.is_interaction();
    const float dislikes = counts[std::size_t(Role::dislike)], impressions = counts[std::size_t(Role::impression)];
    const Index item = events.front().item();
    if (dislikes + impressions == 0 || std::ranges::count(session_, item, &SessionItem::item)) return;
    const Pair::State state = data_->pair(events).state;
    if (dislikes > 0 && state != Pair::interacted) {
      disliked.push_back(item);
    } else if (state == Pair::absent) {
      passed_over.push_back({item, impressions});
    }
  });
}

void History::merge_session() {
  std::vector<SessionItem> distinct;  // newest first
  // As in the stored data, an item's last rating wins, and any rating wins over an interaction.
  std::unordered_map<Index, std::size_t> places;
  for (auto each = session_.rbegin(); each != session_.rend(); ++each) {
    const auto [place, is_new] = places.emplace(each->item, distinct.size());
    if (is_new) distinct.push_back(*each);
    if (!distinct[place->second].rating) distinct[place->second].rating = each->rating;
  }
  for (const Entry& entry : ratings) {
    const auto place = places.find(entry.index);
    if (place != places.end() && !distinct[place->second].rating) distinct[place->second].rating = entry.value;
  }
  const auto add_stored = [&](Row part) {
    std::ranges::copy_if(part, std::back_inserter(merged_), [&](Entry entry) { return !places.contains(entry.index); });
  };
  for (const auto& [item, rating] : distinct) {
    if (rating) merged_.push_back({item, *rating});
  }
  add_stored(ratings);
  const std::size_t rated = merged_.size();
  for (const Entry& entry : interactions) {
    const auto place = places.find(entry.index);
    if (place == places.end() || !distinct[place->second].rating) merged_.push_back({entry.index, entry.value});
  }
  const std::size_t stored = merged_.size();
  for (std::size_t at = rated; at < stored; ++at) places.erase(merged_[at].index);
  for (const auto& [item, rating] : distinct) {
    if (!rating && places.contains(item)) merged_.push_back({item, 1});
  }
  std::rotate(merged_.begin() + rated, merged_.begin() + stored, merged_.end());

  ratings = Row(merged_).first(rated);
  interactions = Row(merged_).subspan(rated);
  double sum = 0;
  for (const Entry& entry : ratings) sum += entry.value;
  mean = rated ? float(sum / rated) : 0;
}

bool History::has_goal_on(Index item) const {
  return has_only_goals || has_taste_event(*data_, events_on(item), goal_role) ||
         std::ranges::count(session_, item, &SessionItem::item);
}

std::vector<Step> History::latest_steps(std::size_t count) const {
  constexpr float role_weights[] = {1, 0.6f, 0.35f};
  std::vector<Step> steps;
  for (auto each = session_.rbegin(); each != session_.rend() && steps.size() < count; ++each)
    steps.push_back(
        {each->item, each->rating.value_or(1), goal_role, each->rating.has_value(), true, Index(steps.size()), 0});
  if (!data_ || subject == no_index || data_->profiles(users)[subject].latest <= earliest_time) return steps;

  struct Timed {
    std::int64_t time;
    Index rank, place;
  };
  const std::span<const Index> ranks = data_->ids(items).ranks();
  std::vector<Timed> timed;
  timed.reserve(events().size());
  const auto add = [&](const Event& event) {
    if (event.is_timed() && !event.is_removal())
      timed.push_back({event.time, ranks[event.item()], Index(&event - events_.data())});
  };
  if (has_only_goals) {
    std::ranges::for_each(events_, add);
  } else {
    for_each_item(events_, [&](std::span<const Event> events) { for_each_taste_event(*data_, events, add); });
  }
  const auto end = timed.begin() + std::min(count - steps.size(), timed.size());
  const auto is_later = [&](const Timed& a, const Timed& b) {
    if (a.time != b.time) return a.time > b.time;
    return a.rank != b.rank ? a.rank < b.rank : data_->role(events_[a.place]) < data_->role(events_[b.place]);
  };
  std::nth_element(timed.begin(), end, timed.end(), is_later);
  std::sort(timed.begin(), end, is_later);

  const EventTexts* orders = data_->orders_of(subject);
  const auto share_an_order = [&](Index a, Index b) {
    return orders && orders->of_event(a) != no_index && orders->of_event(a) == orders->of_event(b);
  };
  steps.reserve(steps.size() + (end - timed.begin()));
  Index back = steps.size();
  for (auto each = timed.begin(); each != end; ++each) {
    if (each != timed.begin()) back += each->time != each[-1].time && !share_an_order(each->place, each[-1].place);
    const Event& event = events_[each->place];
    const Role role = data_->role(event);
    const float value = event.is_rating() ? event.value : role_weights[int(role)] / role_weights[int(goal_role)];
    steps.push_back(
        {event.item(), value, role, event.is_rating(), false, back, float((timed[0].time - each->time) / 86'400e6)});
  }
  return steps;
}

}  // namespace nearkin
