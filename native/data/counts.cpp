#include "data/counts.hpp"

#include <tuple>
#include <unordered_map>

namespace nearkin {
namespace {

constexpr std::uint64_t day_micros = 86'400'000'000;
constexpr std::int64_t latest_time = std::int64_t{1} << 54;  // in the year 2540; it bounds the number of days
constexpr std::int64_t no_day = -1;

std::int64_t day_of(const Event& event) {
  return event.time < 0 || event.time > latest_time ? no_day : std::int64_t(std::uint64_t(event.time) / day_micros);
}

// What a recommendation id names.
struct Source {
  Index scenario = no_index, variant = no_index;
  bool is_current = false;
};

struct CountedEvent {
  Source source;
  Role role;
  std::int64_t day, time;
};

// The text before the first colon, which is taken off `text` with it.
std::string_view take_part(std::string_view& text) {
  const std::string_view part = text.substr(0, text.find(':'));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

class Sources {
 public:
  explicit Sources(std::span<const CountedScenario> scenarios) : scenarios_(scenarios) {
    for (Index at = 0; at < scenarios.size(); ++at) by_name_.emplace(scenarios[at].name, at);
  }

  Source of(std::string_view id) const {
    const auto found = by_name_.find(take_part(id));
    if (found == by_name_.end()) return {};
    const CountedScenario& scenario = scenarios_[found->second];
    const auto variant = std::ranges::find(scenario.variants, take_part(id));
    if (variant == scenario.variants.end()) return {found->second};
    return {found->second, Index(variant - scenario.variants.begin()), id == scenario.revision};
  }

 private:
  std::span<const CountedScenario> scenarios_;
  std::unordered_map<std::string_view, Index> by_name_;
};

// One user's counts.
struct Counts {
  std::int64_t impressions = 0, clicks = 0, purchases = 0;

  void add(Role role) { ++(role == Role::impression ? impressions : role == Role::view ? clicks : purchases); }

  void add_to(UserSums& sums) const {
    sums.users += 1;
    sums.buyers += purchases > 0;
    sums.impressions += impressions;
    sums.clicks += clicks;
    sums.purchases += purchases;
    sums.impressions_squared += double(impressions) * impressions;
    sums.clicks_squared += double(clicks) * clicks;
    sums.impressions_times_clicks += double(impressions) * clicks;
  }
};

// Calls `visit` with each run of events that have the same `key`.
template <class Key, class Visit>
void for_each_run(std::span<const CountedEvent> events, Key key, Visit visit) {
  for (std::size_t begin = 0, end = 0; begin < events.size(); begin = end) {
    while (++end < events.size() && key(events[end]) == key(events[begin])) continue;
    visit(events.subspan(begin, end - begin));
  }
}

Counts counts_of(std::span<const CountedEvent> events) {
  Counts counts;
  for (const CountedEvent& event : events) counts.add(event.role);
  return counts;
}

// `events` are one user's in one scenario, sorted by variant and day.
void add_user(std::span<const CountedEvent> events, bool with_days, ScenarioSums& sums) {
  const auto variant_of = [](const CountedEvent& event) { return event.source.variant; };
  const auto its_day = [](const CountedEvent& event) { return event.day; };
  for_each_run(events, variant_of, [&](std::span<const CountedEvent> of_variant) {
    VariantSums& variant = sums.variants[of_variant.front().source.variant];
    counts_of(of_variant).add_to(variant.total);
    if (!with_days) return;
    for_each_run(of_variant, its_day, [&](std::span<const CountedEvent> of_day) {
      if (of_day.front().day != no_day) counts_of(of_day).add_to(variant.by_day[of_day.front().day]);
    });
  });

  const CountedEvent* first = nullptr;
  Counts current;
  for (const CountedEvent& event : events) {
    if (!event.source.is_current) continue;
    current.add(event.role);
    if (!first || event.time < first->time) first = &event;
  }
  if (first) current.add_to(sums.variants[first->source.variant].compared);
}

}  // namespace

DailyCounts count_by_day(const Dataset& data) {
  DailyCounts counts;
  for (Index user = 0; user < data.ids(users).size(); ++user) {
    for (const Event& event : data.events_of(user)) {
      if (event.is_removal()) continue;
      const std::int64_t day = day_of(event);
      if (day == no_day) {
        ++counts.without_time[event.group()];
        continue;
      }
      std::vector<std::int64_t>& days = counts.by_day[event.group()];
      if (std::size_t(day) >= days.size()) days.resize(day + 1);
      ++days[day];
    }
  }
  return counts;
}

std::vector<ScenarioSums> count_by_variant(const Dataset& data, std::span<const CountedScenario> scenarios,
                                           std::int64_t since, bool with_days) {
  std::vector<ScenarioSums> sums;
  for (const CountedScenario& scenario : scenarios)
    sums.push_back({std::vector<VariantSums>(scenario.variants.size())});
  const Sources all_sources(scenarios);
  std::vector<Source> sources;
  std::vector<CountedEvent> counted;
  for (Index user = 0; user < data.ids(users).size(); ++user) {
    const EventTexts* ids = data.recommendations_of(user);
    if (!ids) continue;
    sources.clear();
    for (Index id = 0; id < ids->size(); ++id) sources.push_back(all_sources.of(ids->name(id)));

    counted.clear();
    const std::vector<Event> events = data.events_of(user);
    for (std::size_t at = 0; at < events.size(); ++at) {
      if (ids->of_event(at) == no_index || events[at].time < since) continue;
      const Source source = sources[ids->of_event(at)];
      const Role role = data.role(events[at]);
      if (source.scenario == no_index || (role != Role::impression && role != Role::view && role != Role::goal))
        continue;
      if (source.variant == no_index) {
        ++sums[source.scenario].other_events;
      } else {
        counted.push_back({source, role, with_days ? day_of(events[at]) : no_day, events[at].time});
      }
    }
    const auto in_order = [](const CountedEvent& a, const CountedEvent& b) {
      return std::tie(a.source.scenario, a.source.variant, a.day) <
             std::tie(b.source.scenario, b.source.variant, b.day);
    };
    if (!std::ranges::is_sorted(counted, in_order)) std::ranges::sort(counted, in_order);
    const auto scenario_of = [](const CountedEvent& event) { return event.source.scenario; };
    for_each_run(counted, scenario_of, [&](std::span<const CountedEvent> of_scenario) {
      add_user(of_scenario, with_days, sums[of_scenario.front().source.scenario]);
    });
  }
  return sums;
}

}  // namespace nearkin
