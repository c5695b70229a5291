// Changes users' events in a private copy of a data set, and keeps its rows and totals in step with them.
#pragma once

#include <type_traits>

#include "common/groups.hpp"
#include "data/dataset.hpp"
#include "data/winners.hpp"
#include "kernels/kernels.hpp"

namespace nearkin {

// E is Event, or EventWithTexts where such texts are stored or given.
template <class E>
class Editor {
 public:
  // `data` began as a copy of `before`.
  Editor(const Dataset& before, Dataset& data, const Workers& workers)
      : before_(before), data_(data), workers_(workers) {}

  // For each pair that `given` has events of, `combine(stored, given, spare, kept)` appends to `kept` what the pair is
  // to hold. All are sorted, and `spare` is a vector for its own use.
  template <class Combine>
  void run(SparseGroups<E> given, Combine combine) {
    // A user's changes are no more than its events, and take the same places.
    Buffer<Change> changes(given.all().size());
    Buffer<Index> change_counts(given.size());
    edit_rows(users, given, [&](Scratch& scratch, std::size_t at) {
      change_counts[at] = edit_user(scratch, given.key(at), given[at], combine, changes.data() + given.start(at));
    });
    const SparseGroups<Change> by_item(
        data_.ids_[items].size(), given.size(), workers_, [&](std::size_t at) { return change_counts[at]; },
        [&](std::size_t at, auto emit) {
          for (const Change& change : std::span(changes.data() + given.start(at), change_counts[at])) {
            emit(change.index, Change{given.key(at), change.value, change.state});
          }
        });
    given = {};
    changes = {};
    edit_rows(items, by_item, [&](Scratch&, std::size_t at) { edit_item(by_item.key(at), by_item[at]); });
  }

 private:
  static constexpr bool has_texts = std::is_same_v<E, EventWithTexts>;

  // The new state of a pair.
  struct Change {
    Index index;  // of the item among a user's changes, of the user among an item's
    float value;
    Pair::State state;
  };

  struct alignas(64) Scratch {
    std::vector<E> stored, spare, kept;
    std::vector<Event> plain;
    std::vector<Pair> ratings, interactions;
    std::vector<Entry> entries;
    Totals totals;
  };

  // Runs `edit` for each of `groups` that has something, and keeps degrees and totals current.
  template <class T, class Edit>
  void edit_rows(Side side, const SparseGroups<T>& groups, Edit edit) {
    const bool is_one_task = groups.all().size() < 2000;
    for (std::size_t at = 0; !is_one_task && at < groups.size(); ++at) {
      if (!groups[at].empty()) unshare(side, groups.key(at));
    }
    std::vector<Scratch> scratches(workers_.threads());
    const std::size_t step = is_one_task ? groups.size() + 1 : page_size;
    workers_.run(groups.size(), step, [&](unsigned worker, std::size_t begin, std::size_t end) {
      for (std::size_t at = begin; at < end; ++at) {
        if (groups[at].empty()) continue;
        edit(scratches[worker], at);
        data_.degrees_[side].edit(groups.key(at)) = data_.profiles_[side][groups.key(at)].all().size();
      }
    });
    data_.flat_degrees_[side] = {};
    for (const Scratch& scratch : scratches) data_.totals_.add(scratch.totals);
  }

  // After this, any thread may edit the row.
  void unshare(Side side, Index row) {
    data_.profiles_[side].edit(row);
    data_.degrees_[side].edit(row);
    if (side == items) return;
    data_.events_.edit(row);
    for (auto* texts : {&data_.orders_, &data_.recommendations_}) {
      if (row < texts->size()) texts->edit(row);
    }
  }

  // Writes the pairs that changed to `changes`, and gives their number.
  template <class Combine>
  std::size_t edit_user(Scratch& scratch, Index user, std::span<E> given, Combine& combine, Change* changes) {
    const auto in_order = [](const E& a, const E& b) { return is_stored_before(a, b); };
    if (!std::is_sorted(given.begin(), given.end(), in_order)) std::sort(given.begin(), given.end(), in_order);

    std::vector<E>& kept = scratch.kept;
    kept.clear();
    const std::span<const E> all_stored = stored_events(scratch, user);
    auto next = all_stored.begin();
    std::size_t change_count = 0;
    bool any_differ = false;
    for_each_item(std::span<const E>(given), [&](std::span<const E> of_item) {
      const Index item = of_item.front().item();
      const auto begin = std::find_if(next, all_stored.end(), [item](const E& each) { return each.item() >= item; });
      kept.insert(kept.end(), next, begin);
      next = std::find_if(begin, all_stored.end(), [item](const E& each) { return each.item() > item; });

      const std::size_t first = kept.size();
      const std::span<const E> stored(begin, next);
      combine(stored, of_item, scratch.spare, kept);
      const std::span<const E> result = std::span(kept).subspan(first);
      const Pair before = stored.empty() ? Pair{item} : before_.pair(plain(scratch, stored));
      const Pair after = result.empty() ? Pair{item} : data_.pair(plain(scratch, result));
      if (after.state != before.state || after.value != before.value)
        changes[change_count++] = {item, after.value, after.state};
      any_differ |= !std::ranges::equal(stored, result);
      count(stored, -1, scratch.totals);
      count(result, 1, scratch.totals);
    });
    if (!any_differ && change_count == 0) return 0;
    kept.insert(kept.end(), next, all_stored.end());
    store(scratch, user);

    // A newer time alone can change which pairs are strongest, but not any similarity.
    Profile& profile = data_.profiles_[users].edit(user);
    scratch.totals.count(profile, -1);
    profile = user_profile(scratch, plain(scratch, kept), change_count ? data_.position_ : profile.changed);
    scratch.totals.count(profile, 1);
    return change_count;
  }

  std::span<const E> stored_events(Scratch& scratch, Index user) const {
    if constexpr (has_texts) {
      const EventTexts *orders = data_.orders_of(user), *recommendations = data_.recommendations_of(user);
      const auto next_of = [&](const EventTexts* texts) {
        return texts ? texts->name(texts->of_event(scratch.stored.size())) : "";
      };
      scratch.stored.clear();
      for (const Event& event : data_.events_of(user))
        scratch.stored.push_back({event, next_of(orders), next_of(recommendations)});
      return scratch.stored;
    } else {
      return scratch.stored = data_.events_of(user);
    }
  }

  // Valid until the next call.
  static std::span<const Event> plain(Scratch& scratch, std::span<const E> events) {
    if constexpr (has_texts) {
      scratch.plain.assign(events.begin(), events.end());
      return scratch.plain;
    } else {
      return events;
    }
  }

  void count(std::span<const E> events, int sign, Totals& totals) const {
    for (const E& event : events) {
      if (!event.is_interaction()) continue;
      totals.events_by_type[event.type()] += sign;
      totals.events_by_role[std::size_t(data_.role(event))] += sign;
      if constexpr (has_texts) {
        totals.events_with_order += event.order.empty() ? 0 : sign;
        totals.events_with_recommendation += event.recommendation.empty() ? 0 : sign;
      }
    }
  }

  void store(Scratch& scratch, Index user) {
    data_.events_.edit(user) = PackedEvents(plain(scratch, scratch.kept));
    if constexpr (has_texts) {
      const auto store_texts = [&](auto& by_user, const EventTexts* old, EventTexts::Field field) {
        const bool has_any =
            std::ranges::any_of(scratch.kept, [field](const E& event) { return !(event.*field).empty(); });
        if (has_any || old)
          by_user.edit(user) = has_any ? std::make_shared<const EventTexts>(scratch.kept, field) : nullptr;
      };
      store_texts(data_.orders_, data_.orders_of(user), &E::order);
      store_texts(data_.recommendations_, data_.recommendations_of(user), &E::recommendation);
    }
  }

  Profile user_profile(Scratch& scratch, std::span<const Event> events, std::uint64_t changed) const {
    scratch.ratings.clear();
    scratch.interactions.clear();
    std::int64_t latest = earliest_time;
    bool has_only_goals = true, has_dislikes = false;
    for_each_item(events, [&](std::span<const Event> of_item) {
      const Pair pair = data_.pair(of_item);
      if (pair.state == Pair::rated) scratch.ratings.push_back(pair);
      if (pair.state == Pair::interacted) scratch.interactions.push_back(pair);
      latest = std::max(latest, pair.time);
      if (of_item.size() == 1 && pair.state == Pair::rated) return;
      for (const Event& event : of_item) {
        if (event.is_removal()) continue;
        if (is_taste(data_.role(event))) latest = std::max(latest, event.time);
        has_only_goals &= data_.role(event) == Role::goal;
        has_dislikes |= data_.role(event) == Role::dislike;
      }
    });
    // Rows without a time differ only in their place in a file, which must not change an answer.
    const auto stronger = [&ids = data_.ids_[items]](const Pair& a, const Pair& b) {
      if (a.value != b.value) return a.value > b.value;
      const auto a_time = std::max<std::int64_t>(a.time, 0), b_time = std::max<std::int64_t>(b.time, 0);
      return a_time != b_time ? a_time > b_time : ids.is_before(a.item, b.item);
    };
    scratch.entries.clear();
    for (auto* part : {&scratch.ratings, &scratch.interactions}) {
      std::size_t size = part->size();
      for (const std::size_t limit : {history_limit, neighbour_limit}) {
        if (size <= limit) continue;
        std::nth_element(part->begin(), part->begin() + limit, part->begin() + std::exchange(size, limit), stronger);
      }
      for (const Pair& pair : *part) scratch.entries.push_back({pair.item, pair.value});
    }
    Profile profile = make_profile(Shared<Entry>(scratch.entries), scratch.ratings.size(), changed);
    profile.latest = latest;
    profile.has_only_goals = has_only_goals;
    profile.has_dislikes = has_dislikes;
    return profile;
  }

  void edit_item(Index item, std::span<const Change> changes) {
    Profile& profile = data_.profiles_[items].edit(item);
    std::size_t rated = 0;
    Shared<Entry> entries(profile.all().size() + changes.size(), [&](Entry* first) {
      rated = splice(profile.ratings(), changes, Pair::rated, first) - first;
      return splice(profile.interactions(), changes, Pair::interacted, first + rated);
    });
    profile = make_profile(std::move(entries), rated, data_.position_);
  }

  // Writes `old` without the changed pairs, and with those of them that are now in `state`. Both are by index.
  static Entry* splice(Row old, std::span<const Change> changes, Pair::State state, Entry* next) {
    auto from = old.begin();
    for (const Change& change : changes) {
      // Where changes are sparse, long runs between them are copied whole.
      auto to = from;
      while (old.end() - to > 64 && to[64].index < change.index) to += 64;
      while (to != old.end() && to->index < change.index) ++to;
      next = std::copy(from, to, next);
      from = to + (to != old.end() && to->index == change.index);
      if (change.state == state) *next++ = {change.index, change.value};
    }
    return std::copy(from, old.end(), next);
  }

  static Profile make_profile(Shared<Entry> entries, std::size_t rated, std::uint64_t position) {
    Profile profile;
    if (rated > 0) profile.of_ratings = kernels().summarise(entries.view().first(rated));
    if (rated < entries.view().size()) profile.of_all = kernels().summarise(entries.view().subspan(rated));
    profile.strongest_interaction = std::max(profile.of_all.high, 0.0f);
    profile.of_all.add(profile.of_ratings);
    profile.entries = std::move(entries);
    profile.rated = rated;
    profile.changed = position;
    return profile;
  }

  const Dataset& before_;
  Dataset& data_;
  const Workers& workers_;
};

}  // namespace nearkin
