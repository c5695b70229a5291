// The ratings and interactions, by user and by item. A data set never changes: applying events gives a new one that
// shares all untouched rows, so queries, checkpoints and builds each read their own version without a lock.
#pragma once

#include <array>
#include <vector>

#include "common/lazy.hpp"
#include "common/paged.hpp"
#include "common/rows.hpp"
#include "common/workers.hpp"
#include "data/event_texts.hpp"
#include "data/ids.hpp"
#include "data/packed_events.hpp"
#include "data/pair.hpp"
#include "data/totals.hpp"

namespace nearkin {

enum Side { users, items };
constexpr Side opposite(Side side) { return side == users ? items : users; }

// The most ratings, and the most interactions, that a query reads of its own user and of each neighbour.
constexpr std::size_t history_limit = 4096;
constexpr std::size_t neighbour_limit = 256;

// One user's or item's pairs: first those with a rating, then those with only interactions.
// An item has each part by index. A user has each so that the strongest come first at both limits above.
struct Profile {
  // In this order, the small fields lie in the padding of the summaries.
  Shared<Entry> entries;
  [[no_unique_address]] Summary of_ratings;
  bool has_only_goals = true;  // of a user: it has nothing but ratings, goal events and removals
  bool has_dislikes = false;   // of a user
  std::uint32_t rated = 0;
  [[no_unique_address]] Summary of_all;
  float strongest_interaction = 0;
  std::uint64_t changed = 0;            // a position at or after the last change
  std::int64_t latest = earliest_time;  // of a user: the time of the newest rating or interaction that is taste

  Row all() const { return entries.view(); }
  Row ratings() const { return all().first(rated); }
  Row interactions() const { return all().subspan(rated); }
  float mean() const { return rated ? float(of_ratings.sum / rated) : 0; }
};

struct UserEvent {
  Index user;
  Event event;
};

// Events in columns, as in nearkin.data.events.Batch.
struct Batch {
  std::array<std::vector<std::string_view>, 2> ids;
  std::array<std::span<const Index>, 2> indexes;
  std::span<const std::uint8_t> kinds;
  std::span<const float> values;
  std::span<const std::int64_t> times;
  std::vector<std::string_view> type_names, order_ids, recommendation_ids;
  std::span<const std::uint8_t> types;             // may be empty
  std::span<const Index> orders, recommendations;  // may be empty
};

class Dataset {
 public:
  // Throws std::invalid_argument, and changes nothing, if a batch is malformed or has a type that was not added.
  // Without `keeps_repeats` a pair keeps only its latest interaction, as in format 1.
  Dataset applied(std::span<const Batch> batches, std::uint64_t position, bool keeps_repeats,
                  const Workers& workers) const;
  Dataset with_type(std::string_view name, Role role) const;
  // Without these stored events, and with the same indexes and position. Nothing keeps them from being added again.
  Dataset without(std::span<const UserEvent> events, const Workers& workers) const;
  // Without anything of these users, whose ids become aliases or blanks as in Ids::redirect.
  Dataset without_users(std::span<const Index> rows, std::span<const Index> accounts, std::uint64_t position,
                        const Workers& workers) const;
  // Without the events of this time or earlier. Rows without a time stay. With `keeps_removals`, so do the removals
  // that keep such rows out.
  Dataset expired(std::int64_t cutoff, bool keeps_removals, std::uint64_t position, const Workers& workers) const;
  // With only these rows, numbered anew in the same order. The others must have nothing but removals.
  Dataset compacted(std::span<const std::uint8_t> kept_users, std::span<const std::uint8_t> kept_items) const;
  // With every rating, and every pair's strength, within the usual range. The weights of interactions stay.
  Dataset clipped(const Workers& workers) const;
  // The pairs beyond the usual range, each with its user.
  std::vector<std::pair<Index, Pair>> outliers() const;
  Dataset with_blank_ranks(std::span<const Index> ranks) const;
  Dataset restamped(Side side, std::span<const std::uint64_t> changed) const;

  std::uint64_t position() const { return position_; }
  const Ids& ids(Side side) const { return ids_[side]; }
  const Paged<Profile>& profiles(Side side) const { return profiles_[side]; }
  // A row's number of pairs. The first call of `degrees` on a version copies them all.
  float degree(Side side, Index row) const { return degrees_[side][row]; }
  std::span<const float> degrees(Side side) const {
    return flat_degrees_[side].get([&] { return copy_of_degrees(side); });
  }
  std::vector<float> copy_of_degrees(Side side) const { return degrees_[side].flat(); }
  const Totals& totals() const { return totals_; }
  const EventTypes& types() const { return types_; }

  // Sorted by item. An item's rating comes first, and then its interactions by type, each type oldest first.
  std::vector<Event> events_of(Index user) const { return events_[user].unpacked(); }
  // For one item of a user. For many, it is quicker to search `events_of`.
  std::vector<Event> events_on(Index user, Index item) const { return events_[user].on_item(item); }
  std::size_t event_count(Index user) const { return events_[user].size(); }
  // A rating counts as a goal. A removal has no role, so ask is_removal() first.
  Role role(const Event& event) const { return types_.role_of_group(event.group()); }
  // `events` are all of one user on one item, and at least one.
  Pair pair(std::span<const Event> events) const { return pair_of(events, types_, strength_limit_); }
  bool has_orders() const { return totals_.events_with_order > 0; }
  bool has_recommendations() const { return totals_.events_with_recommendation > 0; }
  bool has_texts() const { return has_orders() || has_recommendations(); }
  // Each is null if no event of the user has such a text.
  const EventTexts* orders_of(Index user) const { return user < orders_.size() ? orders_[user].get() : nullptr; }
  const EventTexts* recommendations_of(Index user) const {
    return user < recommendations_.size() ? recommendations_[user].get() : nullptr;
  }

 private:
  template <class E>
  friend class Editor;

  std::uint64_t position_ = 0;
  std::array<Ids, 2> ids_;
  std::array<Paged<Profile>, 2> profiles_;
  std::array<Paged<float>, 2> degrees_;
  std::array<Lazy<std::vector<float>>, 2> flat_degrees_;
  Paged<PackedEvents> events_;
  Paged<std::shared_ptr<const EventTexts>> orders_, recommendations_;
  EventTypes types_;
  float strength_limit_ = infinity;
  Totals totals_;
};

}  // namespace nearkin
