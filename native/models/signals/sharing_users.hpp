// The users who share the most with a few items, found with bounded work.
#pragma once

#include "common/numbering.hpp"
#include "data/history.hpp"

namespace nearkin {

// The best `most` of those who like any of `seeds`, which have weights. The subject is not among them.
// An item's users are in their order of arrival, so of a much-used item this reads the newest `per_seed`.
inline std::vector<Entry> users_sharing(const Dataset& data, Preference preference, Index subject, Row seeds,
                                        std::size_t per_seed, std::size_t most) {
  const auto newest = [per_seed](Row row) { return row.last(std::min(row.size(), per_seed)); };
  std::size_t expected = 0;
  for (const Entry& seed : seeds) {
    const Profile& profile = data.profiles(items)[seed.index];
    fetch(newest(profile.all()));
    expected += newest(profile.all()).size();
  }
  Numbering places(expected);
  std::vector<Entry> found;
  found.reserve(expected);
  for (const auto [item, weight] : seeds) {
    const Profile& profile = data.profiles(items)[item];
    const auto add = [&](Index user) {
      if (user == subject) return;
      const Index place = places.intern(user);
      (place < found.size() ? found[place] : found.emplace_back(Entry{user, 0})).value += weight;
    };
    for (const auto [user, rating] : newest(profile.ratings())) {
      if (preference.liking(rating) > 0) add(user);
    }
    for (const Entry& entry : newest(profile.interactions())) add(entry.index);
  }
  // A long history shares items with everybody.
  for (auto& [user, overlap] : found) overlap *= overlap / std::sqrt(data.degree(users, user));
  if (found.size() > most) {
    std::nth_element(found.begin(), found.begin() + most, found.end(), [&ids = data.ids(users)](Entry a, Entry b) {
      return a.value != b.value ? a.value > b.value : ids.is_before(b.index, a.index);
    });
    found.resize(most);
  }
  return found;
}

// How much it says of two users that both have this item.
inline float rarity(const Dataset& data, Index item) {
  const float pairs = data.totals().ratings + data.totals().interactions;
  return std::log2(2 + pairs / (data.degree(items, item) + 1));
}

}  // namespace nearkin
