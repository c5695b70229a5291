// One stored event, and the types that interactions can have.
#pragma once

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "common/rows.hpp"

namespace nearkin {

// Rows without a time rank below this, which is before the year 1.
constexpr std::int64_t earliest_time = -(std::int64_t{1} << 56);

// What a type of interaction means. The first three are taste, the strongest first.
enum class Role : std::uint8_t { goal, intent, view, impression, dislike, undo, ignore };
constexpr std::size_t role_count = 7;
constexpr bool is_taste(Role role) { return role <= Role::view; }

// As in nearkin.data.events.Kind.
enum class Kind : std::uint8_t {
  rating,
  interaction,
  rating_removal,
  interaction_removal,
  type_removal,
  one_interaction_removal,
  one_rating_removal,
};

// A rating, an interaction or a removal of a user. Removals are kept, so that what they took out stays out.
struct Event {
  // An event's group within its pair. Interactions of type t are in the group `first_type + t`.
  enum Group : std::uint32_t { ratings, all_interactions, first_type };
  static constexpr unsigned group_bits = 6, group_count = 1 << group_bits;
  static constexpr std::size_t most_items = std::size_t{1} << (32 - group_bits);
  // The values of removals, which are above all others and so win at an equal time.
  static constexpr float removes_one = std::numeric_limits<float>::max(), removes_until = infinity;

  std::uint32_t key;  // the item, and in the low bits the group
  float value;        // the rating, or the interaction's weight
  std::int64_t time;

  static std::uint32_t key_of(Index item, std::uint32_t group) { return item << group_bits | group; }
  Index item() const { return key >> group_bits; }
  std::uint32_t group() const { return key % group_count; }
  std::uint32_t type() const { return group() < first_type ? 0 : group() - first_type; }
  bool is_removal() const { return value >= removes_one; }
  bool is_rating() const { return group() == ratings && !is_removal(); }
  bool is_interaction() const { return group() != ratings && !is_removal(); }
  bool is_timed() const { return time >= earliest_time; }

  Kind kind() const {
    if (!is_removal()) return group() == ratings ? Kind::rating : Kind::interaction;
    if (value == removes_one) return group() == ratings ? Kind::one_rating_removal : Kind::one_interaction_removal;
    if (group() == ratings) return Kind::rating_removal;
    return group() == all_interactions ? Kind::interaction_removal : Kind::type_removal;
  }

  bool operator==(const Event&) const = default;
};

// The types of a data set, numbered in order of arrival. Type 0 is that of interactions that name none.
class EventTypes {
 public:
  EventTypes() { roles_.fill(Role::goal); }

  const std::vector<std::string>& names() const { return names_; }
  Role role_of_group(std::uint32_t group) const { return roles_[group]; }

  std::uint32_t find(std::string_view name) const {
    const auto found = std::ranges::find(names_, name);
    if (found == names_.end()) throw std::invalid_argument("a batch has a type of event that has no role");
    return found - names_.begin();
  }

  void add(std::string_view name, Role role) {
    const std::size_t group = Event::first_type + names_.size();
    if (group == Event::group_count) throw std::invalid_argument("there are too many types of event");
    roles_[group] = role;
    names_.emplace_back(name);
  }

 private:
  std::vector<std::string> names_{""};
  std::array<Role, Event::group_count> roles_;
};

// Calls `visit` with the events of each item in turn. They must be sorted by item.
template <class Events, class Visit>
void for_each_item(const Events& all, Visit visit) {
  const std::span events(all);
  for (std::size_t begin = 0, end = 0; begin < events.size(); begin = end) {
    while (++end < events.size() && events[end].item() == events[begin].item()) continue;
    visit(events.subspan(begin, end - begin));
  }
}

// Those of a user's events that are on one item.
inline std::span<const Event> on_item(std::span<const Event> events, Index item) {
  const auto found = std::ranges::equal_range(events, item, {}, &Event::item);
  return {found.begin(), found.end()};
}
void on_item(std::vector<Event>&&, Index) = delete;  // the result would dangle

}  // namespace nearkin
