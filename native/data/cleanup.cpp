// Expiring old events, and dropping the rows that are no longer needed.
#include <stdexcept>

#include "data/dataset.hpp"
#include "data/renumbering.hpp"

namespace nearkin {
namespace {

Ids kept_ids(const Ids& ids, const Renumbering& numbers) {
  Ids kept;
  std::vector<Index> aliases, accounts;
  for (const Index old : numbers.kept()) {
    kept.intern(ids.name(old));
    if (ids.account(old) == no_index) continue;
    aliases.push_back(numbers[old]);
    accounts.push_back(numbers.of_kept(ids.account(old)));
  }
  kept.rank_new();
  if (!aliases.empty()) kept.redirect(aliases, accounts);
  return kept;
}

Shared<Entry> renumbered(Row row, const Renumbering& numbers) {
  std::vector<Entry> entries(row.begin(), row.end());
  for (Entry& entry : entries) entry.index = numbers.of_kept(entry.index);
  return Shared<Entry>(entries);
}

PackedEvents renumbered(std::vector<Event> events, const Renumbering& numbers) {
  for (Event& event : events) event.key = Event::key_of(numbers.of_kept(event.item()), event.group());
  return PackedEvents(events);
}

}  // namespace

Dataset Dataset::expired(std::int64_t cutoff, bool keeps_removals, std::uint64_t position,
                         const Workers& workers) const {
  std::vector<UserEvent> old;
  for (Index user = 0; user < ids(users).size(); ++user) {
    for (const Event& event : events_of(user)) {
      const bool is_kept = keeps_removals && event.value == Event::removes_until;
      if (event.is_timed() && event.time <= cutoff && !is_kept) old.push_back({user, event});
    }
  }
  Dataset next = *this;
  next.position_ = position;
  return old.empty() ? next : next.without(old, workers);
}

Dataset Dataset::compacted(std::span<const std::uint8_t> kept_users, std::span<const std::uint8_t> kept_items) const {
  if (kept_users.size() != ids(users).size() || kept_items.size() != ids(items).size())
    throw std::invalid_argument("the rows to keep do not fit the data");
  const std::array numbers{Renumbering(kept_users), Renumbering(kept_items)};
  Dataset next = *this;
  for (const Side side : {users, items}) {
    const Renumbering &own = numbers[side], &other = numbers[opposite(side)];
    if (own.drops_any()) next.ids_[side] = kept_ids(ids(side), own);
    next.profiles_[side] = {};
    next.profiles_[side].grow(own.kept().size());
    next.degrees_[side] = {};
    next.degrees_[side].grow(own.kept().size());
    next.flat_degrees_[side] = {};
    for (const Index old : own.kept()) {
      Profile& profile = next.profiles_[side].edit(own[old]) = profiles(side)[old];
      if (other.drops_any()) profile.entries = renumbered(profile.all(), other);
      next.degrees_[side].edit(own[old]) = profile.all().size();
    }
  }

  next.events_ = {};
  next.orders_ = next.recommendations_ = {};
  next.events_.grow(next.ids(users).size());
  if (has_orders()) next.orders_.grow(next.ids(users).size());
  if (has_recommendations()) next.recommendations_.grow(next.ids(users).size());
  for (const Index old : numbers[users].kept()) {
    const Index user = numbers[users][old];
    next.events_.edit(user) = numbers[items].drops_any() ? renumbered(events_of(old), numbers[items]) : events_[old];
    if (orders_of(old)) next.orders_.edit(user) = orders_[old];
    if (recommendations_of(old)) next.recommendations_.edit(user) = recommendations_[old];
  }
  return next;
}

}  // namespace nearkin
