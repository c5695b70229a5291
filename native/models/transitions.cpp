#include "models/transitions.hpp"

#include "common/groups.hpp"
#include "data/history.hpp"
#include "models/item_facts.hpp"

namespace nearkin {
namespace {

constexpr std::size_t window = 10, basket_window = 40;
constexpr std::size_t most_steps = 1024;        // of a user
constexpr std::size_t most_repeats = 4;         // of an item by a user
constexpr std::size_t most_occurrences = 6000;  // of an item; beyond that, a sample
constexpr std::size_t two_step_width = 32;
constexpr float oldest_weight = 0.4f;  // of an event, beside 1 for the newest
constexpr float damping = 3;           // added to each total, so that one observation gives no share of 1

// An event in the sequence of all users, one after another and each oldest first.
struct Occurrence {
  Index item, user, moment;  // events of one order or one time share a moment
  float weight;
};

// Items go by the rank of their id and users in the order of theirs, so no sum depends on the order of arrival.
std::vector<Occurrence> all_sequences(const Dataset& data, Preference preference) {
  std::vector<Occurrence> all;
  std::vector<std::uint8_t> repeats(data.ids(items).size());
  const std::vector<std::int64_t> times = sample_times(data);
  for (const Index user : data.ids(users).sorted()) {
    if (data.event_count(user) < 2) continue;
    const History history(data, user);
    const std::vector<Step> steps = history.latest_steps(most_steps);
    const float user_weight = std::min(1.0f, std::sqrt(std::sqrt(20.0f / steps.size())));
    const std::size_t first = all.size();
    for (const Step& step : steps) {
      // The share of all pairs that came later.
      const auto time = data.profiles(users)[user].latest - std::int64_t(step.days * 86'400e6);
      const float age =
          float(std::ranges::lower_bound(times, time, std::greater()) - times.begin()) / (times.size() + 1);
      const float weight = std::min(step.weight(preference, history.mean), 1.5f) *
                           (oldest_weight + (1 - oldest_weight) * (1 - age) * (1 - age));
      if (weight <= 0 || repeats[step.item] == most_repeats) continue;
      ++repeats[step.item];
      all.push_back({data.ids(items).ranks()[step.item], user, step.back, weight * user_weight});
    }
    for (const Step& step : steps) repeats[step.item] = 0;
    std::reverse(all.begin() + first, all.end());
  }
  return all;
}

struct Neighbour {
  Index item;
  std::array<float, link_count> links{};

  float score() const { return links[follows] + 0.3f * links[precedes] + 0.3f * links[near] + links[two_steps]; }
};

// The neighbours of one item while they are being summed.
class RowSums {
 public:
  explicit RowSums(std::size_t size) : places_(size, no_index) {}

  std::array<float, link_count>& operator[](Index item) {
    if (places_[item] == no_index) {
      places_[item] = row_.size();
      row_.push_back({item});
    }
    return row_[places_[item]].links;
  }

  std::span<Neighbour> all() { return row_; }

  // The best `most`, best first. It starts the next row.
  template <class Key>
  std::vector<Neighbour> take_best(std::size_t most, Key key) {
    for (const Neighbour& each : row_) places_[each.item] = no_index;
    const auto is_better = [&](const Neighbour& a, const Neighbour& b) {
      return key(a) != key(b) ? key(a) > key(b) : a.item < b.item;
    };
    const auto end = row_.begin() + std::min(most, row_.size());
    std::nth_element(row_.begin(), end, row_.end(), is_better);
    std::sort(row_.begin(), end, is_better);
    std::vector<Neighbour> best(row_.begin(), end);
    row_.clear();
    return best;
  }

 private:
  std::vector<Index> places_;
  std::vector<Neighbour> row_;
};

class Counter {
 public:
  Counter(std::vector<Occurrence> all, std::size_t size, const Workers& workers)
      : all_(std::move(all)),
        by_item_(
            size, all_.size(), workers, [](std::size_t) { return 1; },
            [&](std::size_t at, auto emit) { emit(all_[at].item, Index(at)); }),
        uses_(size) {
    for (const Occurrence& each : all_) uses_[each.item] += each.weight * each.weight;
  }

  // All links but `two_steps`.
  void count(Index item, RowSums& sums) const {
    const std::span<const Index> places = by_item_[item];
    const std::size_t stride = places.size() / most_occurrences + 1;
    for (std::size_t at = 0; at < places.size(); at += stride) {
      for (const int direction : {1, -1}) count_from(places[at], direction, stride, sums);
    }
    std::array<float, link_count> totals{};
    for (const Neighbour& each : sums.all()) {
      for (const Link link : {follows, is_next, precedes}) totals[link] += each.links[link];
    }
    for (auto& [other, links] : sums.all()) {
      const float both_uses = std::sqrt((uses_[item] + damping) * (uses_[other] + damping));
      links[near] = (links[follows] + links[precedes] + 0.5f * links[together]) / both_uses;
      links[together] /= both_uses;
      for (const Link link : {follows, is_next, precedes}) links[link] /= totals[link] + damping;
    }
  }

 private:
  void count_from(std::size_t place, int direction, float factor, RowSums& sums) const {
    const Occurrence& own = all_[place];
    std::size_t distance = 0, in_basket = 0;
    for (std::size_t at = place + direction; at < all_.size() && all_[at].user == own.user; at += direction) {
      const Occurrence& other = all_[at];
      const bool is_together = other.moment == own.moment;
      if (is_together ? ++in_basket > basket_window : ++distance > window) return;
      if (other.item == own.item) continue;
      const float weight = factor * own.weight * other.weight;
      auto& links = sums[other.item];
      if (is_together) {
        links[together] += weight;
        continue;
      }
      // The items of one basket are equally far.
      const Index moments = std::max(own.moment, other.moment) - std::min(own.moment, other.moment);
      links[direction > 0 ? follows : precedes] += weight / moments;
      if (direction > 0 && moments == 1) links[is_next] += weight;
    }
  }

  std::vector<Occurrence> all_;
  Groups<Index> by_item_;
  std::vector<float> uses_;
};

// The first of a row that is sorted by `near`, as shares of their sum.
std::vector<Entry> nearest_shares(std::span<const Neighbour> row) {
  std::vector<Entry> shares;
  float total = 0.05f;
  for (const Neighbour& each : row.first(std::min(row.size(), two_step_width))) {
    shares.push_back({each.item, each.links[near]});
    total += each.links[near];
  }
  for (Entry& share : shares) share.value /= total;
  return shares;
}

}  // namespace

TransitionTable count_transitions(const Dataset& data, Preference preference, std::size_t most, Workers& workers) {
  const std::size_t size = data.ids(items).size();
  std::vector<RowSums> sums(workers.threads(), RowSums(size));
  std::vector<std::vector<Neighbour>> rows(size);
  std::vector<std::vector<Entry>> nearest(size);
  {
    const Counter counter(all_sequences(data, preference), size, workers);
    workers.run(size, 64, [&](unsigned worker, std::size_t item, std::size_t end) {
      for (workers.report(worker, 0.6 * item / size); item < end; ++item) {
        counter.count(item, sums[worker]);
        rows[item] = sums[worker].take_best(most, [](const Neighbour& each) { return each.score(); });
        std::ranges::stable_sort(rows[item], std::greater(), [](const Neighbour& each) { return each.links[near]; });
        nearest[item] = nearest_shares(rows[item]);
      }
    });
  }

  struct Encoded {
    Entry entry;
    std::array<std::uint8_t, link_count> links;
  };
  std::vector<std::vector<Encoded>> encoded(size);
  workers.run(size, 64, [&](unsigned worker, std::size_t item, std::size_t end) {
    RowSums& row = sums[worker];
    for (workers.report(worker, 0.6 + 0.4 * item / size); item < end; ++item) {
      for (const Neighbour& each : std::exchange(rows[item], {})) row[each.item] = each.links;
      for (const auto [middle, first_share] : nearest[item]) {
        for (const auto [other, share] : nearest[middle]) {
          if (other != item) row[other][two_steps] += first_share * share;
        }
      }
      for (const Neighbour& each : row.take_best(most, [](const Neighbour& each) { return each.score(); })) {
        Encoded& kept = encoded[item].emplace_back(Encoded{{data.ids(items).sorted()[each.item], each.score()}, {}});
        std::ranges::transform(each.links, kept.links.begin(), encode_link);
      }
    }
  });

  TransitionTable table;
  for (const Index rank : data.ids(items).ranks()) {
    for (const auto& [entry, links] : std::exchange(encoded[rank], {})) {
      table.items.push_back(entry.index);
      table.scores.push_back(entry.value);
      table.links.insert(table.links.end(), links.begin(), links.end());
    }
    table.starts.push_back(table.items.size());
  }
  return table;
}

}  // namespace nearkin
