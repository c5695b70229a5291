#include "data/dataset.hpp"

#include <cmath>
#include <stdexcept>

#include "data/editor.hpp"

namespace nearkin {
namespace {

// A product of two smaller values might vanish in a float32. This also turns -0 into 0, so equal values have equal
// bits.
float flushed(float value) { return std::abs(value) < 1e-12f ? 0 : value; }

template <class T>
bool fits(std::span<const T> indexes, std::size_t size, std::size_t name_count) {
  T greatest = 0;
  for (const T index : indexes) greatest = std::max(greatest, index);
  return indexes.size() == size && (size == 0 || greatest < name_count);
}

void check(const Batch& batch) {
  const std::size_t size = batch.kinds.size();
  bool sound = batch.values.size() == size && batch.times.size() == size;
  for (const Side side : {users, items}) sound &= fits(batch.indexes[side], size, batch.ids[side].size());
  sound &= batch.types.empty() || fits(batch.types, size, batch.type_names.size());
  sound &= batch.orders.empty() || fits(batch.orders, size, batch.order_ids.size());
  sound &= batch.recommendations.empty() || fits(batch.recommendations, size, batch.recommendation_ids.size());
  if (!sound) throw std::invalid_argument("the columns of a batch do not fit each other");
  for (std::size_t at = 0; at < size; ++at) {
    const Kind kind{batch.kinds[at]};
    const bool rating = kind == Kind::rating;
    const float value = batch.values[at];
    sound &= (kind <= Kind::one_rating_removal) & (value >= (rating ? -1e9f : 0)) & (value <= (rating ? 1e9f : 1e18f));
  }
  if (!sound) throw std::invalid_argument("a batch has an unknown kind of event or a value out of range");
}

// The data set's numbers for the names in a batch.
struct Numbers {
  std::array<std::vector<Index>, 2> ids;
  std::vector<std::uint32_t> types;
};

Event event_at(const Batch& batch, const Numbers& numbers, std::size_t at) {
  const std::uint32_t of_type = Event::first_type + (batch.types.empty() ? 0 : numbers.types[batch.types[at]]);
  const auto event = [&](std::uint32_t group, float value) {
    return Event{Event::key_of(numbers.ids[items][batch.indexes[items][at]], group), value, batch.times[at]};
  };
  switch (Kind{batch.kinds[at]}) {
    case Kind::rating:
      return event(Event::ratings, flushed(batch.values[at]));
    case Kind::interaction:
      return event(of_type, flushed(batch.values[at]));
    case Kind::rating_removal:
      return event(Event::ratings, Event::removes_until);
    case Kind::interaction_removal:
      return event(Event::all_interactions, Event::removes_until);
    case Kind::type_removal:
      return event(of_type, Event::removes_until);
    case Kind::one_interaction_removal:
      return event(of_type, Event::removes_one);
    default:
      return event(Event::ratings, Event::removes_one);
  }
}

template <class E>
E with_no_texts(const Event& event) {
  E widened{};
  static_cast<Event&>(widened) = event;
  return widened;
}

template <class E>
SparseGroups<E> by_user(std::span<const Batch> batches, std::span<const Numbers> numbers, std::size_t user_count,
                        const Workers& workers) {
  struct Part {
    std::size_t batch, begin, end;
  };
  std::vector<Part> parts;
  for (std::size_t at = 0; at < batches.size(); ++at) {
    const std::size_t size = batches[at].kinds.size(), step = 1 << 16;
    for (std::size_t begin = 0; begin < size; begin += step) parts.push_back({at, begin, std::min(size, begin + step)});
  }
  return {user_count, parts.size(), workers, [&](std::size_t part) { return parts[part].end - parts[part].begin; },
          [&](std::size_t part, auto emit) {
            const Batch& batch = batches[parts[part].batch];
            const Numbers& its_numbers = numbers[parts[part].batch];
            for (std::size_t at = parts[part].begin; at < parts[part].end; ++at) {
              E event = with_no_texts<E>(event_at(batch, its_numbers, at));
              if constexpr (std::is_same_v<E, EventWithTexts>) {
                if (!batch.orders.empty() && event.is_interaction()) event.order = batch.order_ids[batch.orders[at]];
                if (!batch.recommendations.empty() && event.is_interaction())
                  event.recommendation = batch.recommendation_ids[batch.recommendations[at]];
              }
              emit(its_numbers.ids[users][batch.indexes[users][at]], event);
            }
          }};
}

template <class E>
void add(const Dataset& before, Dataset& data, std::span<const Batch> batches, std::span<const Numbers> numbers,
         bool keeps_repeats, const Workers& workers) {
  using Events = std::span<const E>;
  const auto combine = [keeps_repeats](Events stored, Events given, std::vector<E>& all, std::vector<E>& kept) {
    if (stored.empty() && given.size() == 1) return kept.push_back(given.front());
    all.clear();
    std::ranges::merge(stored, given, std::back_inserter(all),
                       [](const E& a, const E& b) { return is_stored_before(a, b); });
    keep_winners<E>(all, keeps_repeats, kept);
  };
  Editor<E>(before, data, workers).run(by_user<E>(batches, numbers, data.ids(users).size(), workers), combine);
}

// Calls `combine` as Editor::run does, for the pairs that `events` are of.
template <class Combine>
void edit_pairs(const Dataset& before, Dataset& data, std::span<const UserEvent> events, const Workers& workers,
                Combine combine) {
  const auto run = [&]<class E>() {
    SparseGroups<E> given(
        data.ids(users).size(), events.size(), workers, [](std::size_t) { return 1; },
        [&](std::size_t at, auto emit) { emit(events[at].user, with_no_texts<E>(events[at].event)); });
    Editor<E>(before, data, workers).run(std::move(given), combine);
  };
  before.has_texts() ? run.template operator()<EventWithTexts>() : run.template operator()<Event>();
}

void take_out(const Dataset& before, Dataset& data, std::span<const UserEvent> events, const Workers& workers) {
  const auto in_order = [](const Event& a, const Event& b) { return is_stored_before(a, b); };
  edit_pairs(before, data, events, workers, [&](auto stored, auto given, auto&, auto& kept) {
    for (const auto& event : stored) {
      if (!std::binary_search(given.begin(), given.end(), event, in_order)) kept.push_back(event);
    }
  });
}

}  // namespace

Dataset Dataset::applied(std::span<const Batch> batches, std::uint64_t position, bool keeps_repeats,
                         const Workers& workers) const {
  Dataset next = *this;
  next.position_ = position;
  std::vector<Numbers> numbers(batches.size());
  bool with_texts = has_texts();
  for (std::size_t at = 0; at < batches.size(); ++at) {
    check(batches[at]);
    for (const Side side : {users, items}) {
      for (const auto name : batches[at].ids[side]) numbers[at].ids[side].push_back(next.ids_[side].intern(name));
    }
    for (const auto name : batches[at].type_names) numbers[at].types.push_back(types().find(name));
    with_texts |= !batches[at].orders.empty() || !batches[at].recommendations.empty();
  }
  if (next.ids_[items].size() > Event::most_items)
    throw std::invalid_argument("there are more than " + std::to_string(Event::most_items) + " items");
  for (const Side side : {users, items}) {
    next.ids_[side].rank_new();
    next.profiles_[side].grow(next.ids_[side].size());
    next.degrees_[side].grow(next.ids_[side].size());
  }
  next.events_.grow(next.ids_[users].size());
  if (with_texts) {
    next.orders_.grow(next.ids_[users].size());
    next.recommendations_.grow(next.ids_[users].size());
  }
  (with_texts ? add<EventWithTexts> : add<Event>)(*this, next, batches, numbers, keeps_repeats, workers);
  return next;
}

Dataset Dataset::with_type(std::string_view name, Role role) const {
  Dataset next = *this;
  next.types_.add(name, role);
  return next;
}

Dataset Dataset::without(std::span<const UserEvent> events, const Workers& workers) const {
  Dataset next = *this;
  take_out(*this, next, events, workers);
  return next;
}

std::vector<std::pair<Index, Pair>> Dataset::outliers() const {
  const UsualRange usual = totals_.usual_range();
  std::vector<std::pair<Index, Pair>> found;
  for (Index user = 0; user < ids(users).size(); ++user) {
    const Profile& profile = profiles(users)[user];
    if (profile.of_ratings.low >= usual.lowest_rating && profile.of_ratings.high <= usual.highest_rating &&
        profile.strongest_interaction <= usual.strongest_interaction)
      continue;
    for_each_item(events_of(user), [&](std::span<const Event> events) {
      const Pair each = pair(events);
      const bool is_off_scale = each.value < usual.lowest_rating || each.value > usual.highest_rating;
      if (each.state == Pair::rated ? is_off_scale : each.value > usual.strongest_interaction)
        found.emplace_back(user, each);
    });
  }
  return found;
}

Dataset Dataset::clipped(const Workers& workers) const {
  const UsualRange usual = totals_.usual_range();
  std::vector<UserEvent> events;
  for (const auto& [user, pair] : outliers()) events.push_back({user, {Event::key_of(pair.item, 0), 0, 0}});
  Dataset next = *this;
  next.strength_limit_ = usual.strongest_interaction;
  edit_pairs(*this, next, events, workers, [&](auto stored, auto, auto&, auto& kept) {
    for (auto event : stored) {
      if (event.is_rating()) event.value = std::clamp(event.value, usual.lowest_rating, usual.highest_rating);
      kept.push_back(event);
    }
  });
  return next;
}

Dataset Dataset::without_users(std::span<const Index> rows, std::span<const Index> accounts, std::uint64_t position,
                               const Workers& workers) const {
  if (rows.size() != accounts.size() || std::ranges::any_of(rows, [this](Index row) { return row >= events_.size(); }))
    throw std::invalid_argument("the users to take out do not fit the data");
  std::vector<UserEvent> events;
  for (const Index user : rows) {
    for (const Event& event : events_of(user)) events.push_back({user, event});
  }
  Dataset next = *this;
  next.position_ = position;
  take_out(*this, next, events, workers);
  next.ids_[users].redirect(rows, accounts);
  return next;
}

Dataset Dataset::with_blank_ranks(std::span<const Index> ranks) const {
  Dataset next = *this;
  next.ids_[users].rank_blanks(ranks);
  return next;
}

Dataset Dataset::restamped(Side side, std::span<const std::uint64_t> changed) const {
  if (changed.size() != ids(side).size()) throw std::invalid_argument("the stamps do not fit the ids");
  Dataset next = *this;
  for (std::size_t row = 0; row < changed.size(); ++row) next.profiles_[side].edit(row).changed = changed[row];
  return next;
}

}  // namespace nearkin
