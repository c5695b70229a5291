#include "models/split.hpp"

#include <cmath>
#include <random>

#include "data/taste.hpp"
#include "models/item_facts.hpp"

namespace nearkin {
namespace {

constexpr double most_held_out = 0.14;  // of all pairs; with more, training would see weaker signals than serving
constexpr double share_for_validation = 0.12;
constexpr std::size_t most_targets = 200, most_prefixes = 8, longest_session = 50;
constexpr std::int64_t longest_visit = 12 * 3'600'000'000ll;  // in microseconds

// A rating or an interaction that is taste.
struct Taken {
  Event event;
  std::uint64_t hash;
  float as_target;  // how much finding it counts
  std::size_t moment = 0;
};

// The queries of one user, and the events that they must not see.
class UserSplit {
 public:
  UserSplit(const Dataset& data, Preference preference, Index user, unsigned round, Split& split,
            std::vector<UserEvent>& held)
      : data_(data), user_(user), round_(round), split_(split), held_(held) {
    const std::uint64_t id = stable_hash(data.ids(users).name(user));
    is_for_validation_ = id % 1000 < 1000 * share_for_validation;
    random_.seed(id / 1000 + round);
    const std::uint64_t seed = random_();
    const Role goal = goal_role(data);
    const float mean = float(data.totals().mean());
    for_each_item(data.events_of(user), [&](std::span<const Event> events) {
      for_each_taste_event(data, events, [&](const Event& event) {
        const float liked = event.value >= mean ? 1 : 0.1f * std::max(preference.liking(event.value), 0.0f);
        taken_.push_back({event, stable_hash(data.ids(items).name(event.item()), seed),
                          event.is_rating() ? liked : data.role(event) == goal});
      });
    });
  }

  // With a `cutoff`, the user loses what came after it. Otherwise its last few moments.
  void by_time(std::optional<std::int64_t> cutoff) {
    const auto key = [](const Taken& each) {
      return std::tuple(std::max(each.event.time, earliest_time - 1), each.hash, each.event.group());
    };
    std::ranges::sort(taken_, {}, key);
    for (std::size_t at = 1; at < taken_.size(); ++at)
      taken_[at].moment = taken_[at - 1].moment + (get<0>(key(taken_[at])) != get<0>(key(taken_[at - 1])));
    if (cutoff) return after_cutoff(*cutoff);
    // Long histories also teach lasting taste, which matters where the times are an accident of loading.
    const bool is_long = taken_.size() >= 4 * short_history, is_rated = taken_.back().event.is_rating();
    if (taken_.back().moment == 0) return by_hash(is_long ? 0.5 : 0.1);
    if (is_long && chance(is_rated ? 0.25 : 0.1)) return by_hash(is_rated ? 0.5 : 1);
    const bool is_one_visit = taken_.front().event.is_timed() && taken_.size() <= longest_session &&
                              taken_.back().event.time - taken_.front().event.time < longest_visit;
    if (is_one_visit && chance(0.7)) return as_session();
    after_a_cut();
  }

  // Only goal events are held out. Without times, an item that was viewed and bought was as a rule viewed first.
  void by_hash(double share_of_newcomers) {
    const auto is_lesser = [&](const Taken& each) { return data_.role(each.event) != goal_role(data_); };
    for (const Taken& each : taken_) {
      if (is_lesser(each)) stored_items_.push_back(each.event.item());
    }
    std::erase_if(taken_, is_lesser);
    if (taken_.empty()) return;
    std::ranges::sort(taken_, {},
                      [](const Taken& each) { return std::tuple(each.hash, each.event.group(), each.event.time); });
    taken_[0].moment = 0;
    for (std::size_t at = 1; at < taken_.size(); ++at)
      taken_[at].moment = taken_[at - 1].moment + (taken_[at].event.item() != taken_[at - 1].event.item());
    const std::size_t pairs = taken_.back().moment + 1, least = stored_items_.empty();
    if (pairs <= least) return;
    const bool is_newcomer = stored_items_.empty() && chance(share_of_newcomers);
    const std::size_t kept = is_newcomer ? 1 + random_() % short_history : std::size_t(0.8 * pairs + fraction());
    const std::size_t cut = start_of(std::clamp(kept, least, pairs - 1));
    const bool is_anonymous = is_newcomer && chance(0.3);
    for (const Taken& each : std::span(taken_).subspan(is_anonymous ? 0 : cut)) held_.push_back({user_, each.event});
    add_query(is_anonymous ? no_index : user_, 0, is_anonymous ? cut : 0, cut, infinity);
  }

 private:
  double fraction() { return random_() / double(random_.max()); }
  bool chance(double share) { return fraction() < share; }

  std::size_t start_of(std::size_t moment) const {
    return std::ranges::lower_bound(taken_, moment, {}, &Taken::moment) - taken_.begin();
  }

  // Nothing of the visit stays stored, and each of its last prefixes is the session of a query.
  void as_session() {
    hold_out_from(0);
    const std::size_t last = taken_.back().moment;
    for (std::size_t moment = last; moment > 0 && moment + most_prefixes > last; --moment)
      add_query(no_index, 0, start_of(moment), start_of(moment), 0.25f);
  }

  // The user loses everything from one of its last goals on.
  void after_a_cut() {
    std::vector<std::size_t> goals;  // the moments that have one
    for (const Taken& each : taken_) {
      if (each.as_target > 0 && each.moment > 0 && (goals.empty() || goals.back() != each.moment))
        goals.push_back(each.moment);
    }
    if (goals.empty()) return;
    // Later rounds cut earlier, so that they ask for other events.
    const auto lost = std::max<std::size_t>(1 + round_ / 2, 0.3 * fraction() * goals.size() + 0.25);
    if (lost > goals.size()) return;
    const bool is_newcomer = taken_.size() > 4 * short_history && goals.size() > short_history && chance(0.04);
    const std::size_t moment = is_newcomer ? goals[random_() % short_history] : goals[goals.size() - lost];
    hold_out_from(start_of(moment));
    // A long history says more of the next many moments than of the very next.
    ask_from(moment, 0.25f + 0.05f * (is_newcomer ? goals.size() : moment));
  }

  // This is what a model meets that was trained some time ago.
  void after_cutoff(std::int64_t cutoff) {
    const auto later = std::ranges::find_if(taken_, [&](const Taken& each) { return each.event.time > cutoff; });
    if (later == taken_.end()) return;
    hold_out_from(later - taken_.begin());
    if (later->moment > 0) ask_from(later->moment, 3 + 0.05f * later->moment);
  }

  void ask_from(std::size_t moment, float horizon) {
    const std::size_t cut = start_of(moment), basket = start_of(moment + 1) - cut;
    add_query(user_, 0, 0, cut, horizon);
    if (basket < 3) return;
    // The first few items of the basket are a cart, and the query must find the rest.
    const std::size_t end = cut + 1 + random_() % std::min(basket - 2, short_history);
    add_query(chance(0.7) ? user_ : no_index, cut, end, end, 0);
  }

  // Events of every role go, from the time of that at `cut` on.
  void hold_out_from(std::size_t cut) {
    for (const Event& event : data_.events_of(user_)) {
      if (cut == 0 || event.time >= taken_[cut].event.time) held_.push_back({user_, event});
    }
    for (const Taken& each : std::span(taken_).first(cut)) stored_items_.push_back(each.event.item());
  }

  // The targets start at `first`. One counts a quarter if it is `horizon` moments later than the first.
  void add_query(Index user, std::size_t session_begin, std::size_t session_end, std::size_t first, float horizon) {
    TrainingQuery query{user, {}, {}, is_for_validation_};
    for (std::size_t at = session_begin; at < session_end; ++at) {
      const Event& event = taken_[at].event;
      query.session.push_back({event.item(), event.is_rating() ? std::optional(event.value) : std::nullopt});
    }
    for (std::size_t at = first; at < taken_.size() && query.targets.size() < most_targets; ++at) {
      const float distance = taken_[at].moment - taken_[first].moment;
      const float nearness = distance == 0 ? 1 : horizon == infinity ? 1 : horizon / (horizon + distance);
      const float weight = taken_[at].as_target * nearness * nearness;
      if (weight > 0.01f && !find(query.targets, taken_[at].event.item()))
        query.targets.push_back({taken_[at].event.item(), weight});
    }
    if (query.targets.empty()) return;
    const Index target = query.targets.front().index;
    split_.share_of_own_targets += (user != no_index && std::ranges::count(stored_items_, target)) ||
                                   std::ranges::count(query.session, target, &SessionItem::item);
    split_.queries.push_back(std::move(query));
  }

  const Dataset& data_;
  Index user_;
  unsigned round_;
  Split& split_;
  std::vector<UserEvent>& held_;
  bool is_for_validation_;
  std::minstd_rand random_;
  std::vector<Taken> taken_;
  std::vector<Index> stored_items_;  // those that a target could repeat
};

}  // namespace

bool is_timed(const Dataset& data) {
  double timed = 0;
  for (Index user = 0; user < data.ids(users).size(); ++user)
    timed += data.profiles(users)[user].latest > earliest_time ? data.degrees(users)[user] : 0;
  return 2 * timed > data.totals().ratings + data.totals().interactions;
}

Split split_for_training(const Dataset& data, Preference preference, std::size_t most_queries, unsigned round,
                         const Workers& workers) {
  const bool by_time = is_timed(data);
  // The users who were active last are the most like those who will ask next.
  std::vector<std::tuple<std::int64_t, std::uint64_t, Index>> order;
  double events = 0;
  for (Index user = 0; user < data.ids(users).size(); ++user) {
    if (data.degrees(users)[user] == 0) continue;
    events += data.event_count(user);
    const std::int64_t latest = by_time && round < 2 ? data.profiles(users)[user].latest : 0;
    order.emplace_back(latest, stable_hash(data.ids(users).name(user), round + 1), user);
  }
  std::ranges::sort(order, std::greater());

  std::optional<std::int64_t> cutoff;
  if (by_time && round == 1) {
    const std::vector<std::int64_t> times = sample_times(data);
    cutoff = times[std::size_t(most_held_out * 0.9 * times.size())];
  }

  Split split;
  std::vector<UserEvent> held;
  for (const auto& [latest, hash, user] : order) {
    if (split.queries.size() >= most_queries || held.size() >= (cutoff ? 2 : 1) * most_held_out * events) break;
    if (data.event_count(user) > 0.02 * events + 200) continue;  // one user must not use up the share
    UserSplit of_user(data, preference, user, round, split, held);
    by_time ? of_user.by_time(cutoff) : of_user.by_hash(0.1);
  }
  split.share_of_own_targets /= std::max<std::size_t>(split.queries.size(), 1);
  split.rest = data.without(held, workers);
  return split;
}

}  // namespace nearkin
