#include "models/signals/sessions.hpp"

#include "models/signals/sharing_users.hpp"

namespace nearkin {
namespace {

constexpr std::size_t most_seeds = 8, users_read = 1600, most_neighbours = 100, items_read = 48;
constexpr float seed_decay = 0.75f;

}  // namespace

std::vector<Entry> Sessions::seeds(const History& history) const {
  std::vector<Entry> found;
  for_each_recent(history, preference_, seed_decay, [&](Index item, float weight) {
    if (weight <= 0 || found.size() == most_seeds || find(found, item)) return;
    found.push_back({item, weight * rarity(*data_, item)});
  });
  return found;
}

std::vector<Entry> Sessions::neighbours(const History& history, Row seeds) const {
  const std::size_t per_seed = std::min<std::size_t>(users_read / std::max<std::size_t>(seeds.size(), 1), 400);
  return users_sharing(*data_, preference_, history.subject, seeds, per_seed, most_neighbours);
}

void Sessions::score(const History& history, Evidence& evidence) const {
  const std::vector<Entry> similar = neighbours(history, seeds(history));
  for (const Entry& each : similar) prefetch(&data_->profiles(users)[each.index]);
  evidence.contributions.reserve(similar.size());
  for (const auto [user, weight] : similar) {
    const Profile& profile = data_->profiles(users)[user];
    if (profile.all().size() > neighbour_limit) continue;  // that is no session
    const double share = weight * std::min(1.0, double(items_read) / profile.all().size());
    if (profile.rated) evidence.contributions.push_back({profile.ratings(), share, profile.mean()});
    if (!profile.interactions().empty()) evidence.contributions.push_back({profile.interactions(), share, {}});
  }
}

// A neighbour's part is put down to the items that it shares with the history, so that no other user is named.
std::vector<Entry> Sessions::trace(const History& history, Index item) const {
  const std::vector<Entry> own = seeds(history);
  std::vector<Entry> causes;
  for (const auto [user, weight] : neighbours(history, own)) {
    const auto has = [&](Index wanted) { return !data_->events_on(user, wanted).empty(); };
    for (const Entry& seed : has(item) ? Row(own) : Row()) {
      if (has(seed.index)) causes.push_back({seed.index, weight * seed.value});
    }
  }
  return causes;
}

}  // namespace nearkin
