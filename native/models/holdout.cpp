#include "models/holdout.hpp"

#include <cmath>

namespace nearkin {
namespace {

Dataset without(const Dataset& data, const Holdout& held, const Workers& workers) {
  std::vector<UserEvent> events;
  std::vector<Event> of_user;
  for (std::size_t at = 0; at < held.users.size(); ++at) {
    if (at == 0 || held.users[at] != held.users[at - 1]) of_user = data.events_of(held.users[at]);
    for (const Event& event : on_item(of_user, held.items[at])) events.push_back({held.users[at], event});
  }
  return data.without(events, workers);
}

struct Pick {
  std::int64_t time;
  std::uint64_t hash;
  std::size_t place;
  auto operator<=>(const Pick&) const = default;
};

// The places in a user's profile.
std::vector<Pick> in_order_of_holding_out(const Dataset& data, Index user, bool latest_first) {
  const Profile& profile = data.profiles(users)[user];
  const std::uint64_t seed = stable_hash(data.ids(users).name(user));
  const std::vector<Event> events = data.events_of(user);
  std::vector<Pick> order;
  for (std::size_t at = 0; at < profile.all().size(); ++at) {
    const Index item = profile.all()[at].index;
    const Pair pair = data.pair(on_item(events, item));
    order.push_back({latest_first ? std::max(pair.time, earliest_time) : earliest_time,
                     stable_hash(data.ids(items).name(item), seed), at});
  }
  std::ranges::sort(order, std::greater());
  return order;
}

}  // namespace

Holdout hold_out(const Dataset& data, HoldoutPlan plan, const Workers& workers) {
  const auto [share, most_users, by_time, newcomers] = plan;
  std::vector<Pick> chosen;  // here a place is a user
  for (Index user = 0; user < data.ids(users).size(); ++user) {
    if (data.degrees(users)[user] >= 2)
      chosen.push_back({data.profiles(users)[user].latest, stable_hash(data.ids(users).name(user)), user});
  }
  const std::size_t count = std::min(chosen.size(), most_users),
                    timed = std::size_t(std::clamp(by_time, 0.0, 1.0) * count);
  std::ranges::sort(chosen, std::greater());
  std::ranges::sort(chosen.begin() + timed, chosen.end(), {}, &Pick::hash);

  Holdout held;
  for (std::size_t nth = 0; nth < count; ++nth) {
    const Index user = chosen[nth].place;
    const Profile& profile = data.profiles(users)[user];
    std::vector<Pick> order = in_order_of_holding_out(data, user, nth < timed);
    const std::uint64_t hash = chosen[nth].hash;
    const bool is_newcomer = hash % 1024 < newcomers * 1024;
    const long size = order.size(),
               wanted = is_newcomer ? size - 1 - long(hash / 1024 % short_history) : std::lround(share * size);
    order.resize(std::clamp(wanted, 1l, size - 1));
    for (const auto& [time, tie, at] : order) {
      held.users.push_back(user);
      held.items.push_back(profile.all()[at].index);
      held.values.push_back(profile.all()[at].value);
      held.is_rating.push_back(at < profile.rated);
    }
  }
  held.rest = without(data, held, workers);
  return held;
}

}  // namespace nearkin
