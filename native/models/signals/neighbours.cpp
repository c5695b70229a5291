#include "models/signals/neighbours.hpp"

#include <stdexcept>

#include "models/signals/sharing_users.hpp"
#include "neighbours/live_kernels.hpp"

namespace nearkin {

constexpr std::size_t users_read = 1000;  // to find the neighbours of a user without a list

static void put_best_first(std::vector<Entry>& entries, std::size_t count, std::span<const Index> ranks) {
  if (entries.size() <= count) return;
  std::nth_element(entries.begin(), entries.begin() + count, entries.end(), [&](Entry a, Entry b) {
    return a.value != b.value ? a.value > b.value : ranks[a.index] < ranks[b.index];
  });
}

static void keep_best(std::vector<Entry>& entries, std::size_t count, std::span<const Index> ranks) {
  put_best_first(entries, count, ranks);
  entries.resize(std::min(entries.size(), count));
}

static void check_fit(const Dataset& data, const Lists& lists, Side side) {
  if (lists.side() != side || lists.size() > data.ids(side).size())
    throw std::invalid_argument("the lists do not fit the signal or the data");
}

// A row's best neighbours with their scores, by index, so that sums over them have one order in every process.
static std::vector<Entry> scored_neighbours(const Dataset& data, const Lists& lists, Index row,
                                            std::size_t limit = SIZE_MAX) {
  std::vector<Entry> scored;
  scored.reserve(lists[row].top);
  for (const Entry& entry : lists[row].neighbours()) scored.push_back({entry.index, lists.score(row, entry)});
  if (scored.size() > limit) keep_best(scored, limit, data.ids(lists.side()).ranks());
  std::ranges::sort(scored, {}, &Entry::index);
  return scored;
}

ListSignal::ListSignal(std::shared_ptr<const Dataset> data, std::shared_ptr<const Lists> lists, Side side,
                       Preference preference)
    : data_(std::move(data)), lists_(std::move(lists)), preference_(preference) {
  check_fit(*data_, *lists_, side);
}

ItemNeighbours::ItemNeighbours(std::shared_ptr<const Dataset> data, std::shared_ptr<const Lists> lists,
                               Preference preference, const std::vector<Index>& distorted, std::size_t limit)
    : ListSignal(std::move(data), std::move(lists), items, preference), limit_(limit) {
  // Items that arrived after the lists were made get no scores, but the kernel reads a scale for each.
  const auto known = lists_->scales();
  if (known.empty() || (known.size() == data_->ids(items).size() && distorted.empty())) return;
  own_scales_.assign(known.begin(), known.end());
  own_scales_.resize(data_->ids(items).size());
  for (const Index item : distorted) {
    own_scales_.at(item) = 0;
    distorted_.set(item);
  }
}

std::vector<Entry> ItemNeighbours::inputs(const History& history) const {
  const bool is_cut = limit_ < neighbour_limit && history.size() > limit_;
  std::vector<Entry> found;
  found.reserve(std::min(history.size(), is_cut ? 2 * neighbour_limit : 2 * history_limit));
  const auto add = [&](Index item, float liking) {
    if (!distorted_[item]) found.push_back({item, liking});
  };
  for_each_liking(history, preference_, add, is_cut ? neighbour_limit : history_limit);
  if (!is_cut) return found;

  const std::span<const Step> latest = history.steps().first(std::min(history.steps().size(), limit_ / 3));
  keep_best(found, limit_ - latest.size(), data_->ids(items).ranks());
  for (const Step& step : latest) add(step.item, step.weight(preference_, history.mean));
  return found;
}

void ItemNeighbours::score(const History& history, Evidence& evidence) const {
  const Lists& lists = *lists_;
  const std::vector<Entry> likings = inputs(history);
  evidence.scales = own_scales_.empty() ? lists.scales() : own_scales_;
  evidence.contributions.reserve(likings.size());
  for (const Entry& entry : likings) prefetch(&lists[entry.index]);
  for (const auto [item, liking] : likings) {
    Contribution& contribution = evidence.contributions.emplace_back();
    contribution.entries = lists[item].neighbours();
    contribution.factor = liking * lists.scale(item);
  }
}

std::vector<Entry> ItemNeighbours::trace(const History& history, Index item) const {
  std::vector<Entry> causes;
  for (const auto [own, liking] : inputs(history)) {
    if (const Entry* entry = find((*lists_)[own].neighbours(), item))
      causes.push_back({own, liking * lists_->score(own, *entry)});
  }
  return causes;
}

UserNeighbours::UserNeighbours(std::shared_ptr<const Dataset> data, std::shared_ptr<const Lists> lists,
                               Preference preference, std::size_t limit)
    : data_(std::move(data)), lists_(std::move(lists)), preference_(preference), limit_(limit) {
  check_fit(*data_, *lists_, users);
}

// As many of the liked ones as have `users_read` together. If even the rarest has more, the rarest few.
std::vector<Entry> UserNeighbours::rarest_items(Index user) const {
  constexpr std::size_t most_items = 32, most_common_items = 4;
  const Profile& profile = data_->profiles(users)[user];
  std::vector<Entry> found;
  const auto add = [&](Index item) {
    if (const float degree = data_->degree(items, item); degree > 1) found.push_back({item, degree});
  };
  for (const auto [item, rating] : strongest(profile.ratings(), neighbour_limit)) {
    if (preference_.liking(rating) > 0) add(item);
  }
  for (const Entry& entry : strongest(profile.interactions(), neighbour_limit)) add(entry.index);

  const auto is_rarer = [&ids = data_->ids(items)](Entry a, Entry b) {
    return a.value != b.value ? a.value < b.value : ids.is_before(a.index, b.index);
  };
  const std::size_t sorted = std::min(found.size(), most_items);
  std::nth_element(found.begin(), found.begin() + sorted, found.end(), is_rarer);
  std::sort(found.begin(), found.begin() + sorted, is_rarer);
  std::size_t count = 0;
  for (float read = 0; count < sorted && (read += found[count].value) <= users_read;) ++count;
  found.resize(count ? count : std::min(sorted, most_common_items));
  for (auto& [item, weight] : found) weight = rarity(*data_, item);
  return found;
}

std::vector<Entry> UserNeighbours::neighbours(Index user) const {
  if (lists_) return scored_neighbours(*data_, *lists_, user, limit_);
  if (user == no_index) return {};
  const std::vector<Entry> seeds = rarest_items(user);
  const bool are_common = !seeds.empty() && data_->degree(items, seeds.front().index) > users_read;
  const std::size_t per_seed = are_common ? users_read / seeds.size() : users_read;
  std::vector<Entry> found = users_sharing(*data_, preference_, user, seeds, per_seed, limit_);
  std::erase_if(found, [&](Entry other) { return data_->degree(users, other.index) > history_limit; });
  live_kernels().compare_users(*data_, similarity_, user, found);
  std::erase_if(found, [](Entry other) { return other.value <= 0; });
  std::ranges::sort(found, {}, &Entry::index);
  return found;
}

void UserNeighbours::score(const History& history, Evidence& evidence) const {
  const std::vector<Entry> neighbours = this->neighbours(history.subject);
  double total = 0;
  // A list that trails may still name a user who is gone.
  for (const Entry& neighbour : neighbours) total += data_->degree(users, neighbour.index) > 0 ? neighbour.value : 0;
  if (total == 0) return;
  evidence.contributions.reserve(2 * neighbours.size());
  for (const Entry& neighbour : neighbours) {
    const Profile& profile = data_->profiles(users)[neighbour.index];
    const double share = neighbour.value / total;
    if (profile.rated)
      evidence.contributions.push_back({strongest(profile.ratings(), neighbour_limit), share, profile.mean()});
    if (!profile.interactions().empty())
      evidence.contributions.push_back({strongest(profile.interactions(), neighbour_limit), share, {}});
  }
}

// A neighbour's contribution is put down to the items that it shares with the user, so that no other user is named.
std::vector<Entry> UserNeighbours::trace(const History& history, Index item) const {
  std::vector<float> likings(data_->ids(items).size());
  for_each_liking(history, preference_, [&](Index own, float liking) { likings[own] = std::max(liking, 0.0f); });
  std::vector<Entry> causes;
  for (const Entry& neighbour : neighbours(history.subject)) {
    const Profile& profile = data_->profiles(users)[neighbour.index];
    const Entry* rating = find(strongest(profile.ratings(), neighbour_limit), item);
    const Entry* interaction = find(strongest(profile.interactions(), neighbour_limit), item);
    if (!rating && !interaction) continue;
    const float contribution =
        neighbour.value * (rating ? preference_(rating->value, profile.mean()) : interaction->value);
    float shared = 0;
    for (const Entry& entry : profile.all()) shared += likings[entry.index];
    for (const Entry& entry : profile.all()) {
      if (likings[entry.index] > 0) causes.push_back({entry.index, contribution * likings[entry.index] / shared});
    }
  }
  return causes;
}

void Similar::score(const History& history, Evidence& evidence) const {
  const List& list = (*lists_)[history.subject];
  evidence.has_more = !list.is_built() || list.top < list.entries.view().size() || list.floor_score != Floor{}.score;
  evidence.own = scored_neighbours(*data_, *lists_, history.subject);
  evidence.contributions.push_back({evidence.own, 1, {}});
}

void TrustedSimilar::score(const History& history, Evidence& evidence) const {
  Similar::score(history, evidence);
  const std::span<const float> users = data_->degrees(items);
  put_best_first(evidence.own, k_, data_->ids(items).ranks());
  for (std::size_t at = 0; auto& [other, cosine] : evidence.own) {
    const float shared = cosine * std::sqrt(users[history.subject] * users[other]);  // exact if all values are equal
    cosine *= shared / (shared + thin_evidence) * (at++ < k_ ? 1 : 1e-15f);
  }
}

void ForThinItems::score(const History& history, Evidence& evidence) const {
  signal_->score(history, evidence);
  for (Contribution& each : evidence.contributions)
    each.factor *= thin_evidence / (thin_evidence + data_->degrees(items)[history.subject]);
}

}  // namespace nearkin
