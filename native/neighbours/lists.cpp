// Keeping lists current. A change to row i alters only row i and column i of the similarity matrix, and the two are
// equal. So row i is recomputed, and i's entry is renewed in every other list.
#include "neighbours/lists.hpp"

#include <numeric>
#include <stdexcept>
#include <utility>

#include "common/buffer.hpp"
#include "common/numbering.hpp"
#include "data/renumbering.hpp"
#include "kernels/kernels.hpp"
#include "neighbours/item_updater.hpp"
#include "neighbours/live_kernels.hpp"

namespace nearkin {

// Whether comparing these users with each that they meet takes less than preparing a search of all. In nanoseconds.
static bool are_quicker_to_compare(const Dataset& data, std::span<const Index> rows) {
  const double count = data.ids(users).size(), pairs = data.totals().ratings + data.totals().interactions;
  double met = 0;
  for (const Index user : rows) {
    for (const Entry& entry : data.profiles(users)[user].all()) met += data.degree(items, entry.index);
  }
  return met * (100 + 4 * pairs / count) < 80 * count;
}

class Refresh {
 public:
  Refresh(Lists& lists, const Dataset& data, Workers& workers)
      : lists_(lists),
        workers_(workers),
        ranks_(data.ids(lists.side_).ranks()),
        sorted_(data.ids(lists.side_).sorted()) {
    const bool ratings_only = lists.similarity_.is_centred();
    const auto &own = data.profiles(lists.side_), &other = data.profiles(opposite(lists.side_));
    rows_.resize(own.size());
    summaries_.resize(own.size());
    columns_.resize(other.size());
    std::vector<double> scales(lists.is_scaled() ? own.size() : 0);
    for (std::size_t row = 0; row < own.size(); ++row) {
      rows_[row] = ratings_only ? own[row].ratings() : own[row].all();
      summaries_[row] = ratings_only ? own[row].of_ratings : own[row].of_all;
      if (lists.is_scaled()) scales[row] = cosine_scale(summaries_[row]);
    }
    for (std::size_t row = 0; row < other.size(); ++row)
      columns_[row] = ratings_only ? other[row].ratings() : other[row].all();
    lists.lists_.grow(own.size());
    lists.scales_ = Shared<double>(scales);
  }

  // Builds the lists of `targets` and leaves all others alone.
  void rebuild(std::span<const Index> targets) {
    std::vector<Pool> pools(rows_.size());
    for (Pool& pool : pools) pool.floor.store({infinity, no_index}, std::memory_order_relaxed);
    search(targets, pools);
  }

  void renew(std::span<const Index> changed) {
    std::vector<Pool> pools(rows_.size());
    for (Index row = 0; row < pools.size(); ++row)
      pools[row].floor.store(lists_[row].floor(ranks_), std::memory_order_relaxed);
    search(changed, pools);

    std::vector<std::uint8_t> is_changed(rows_.size());
    for (const Index row : changed) is_changed[row] = true;
    std::vector<Merger> mergers(workers_.threads());
    workers_.run(rows_.size(), directory_size, [&](unsigned worker, std::size_t begin, std::size_t end) {
      for (std::size_t row = begin; row < end; ++row) {
        if (row + lists_ahead < end) fetch(lists_[row + lists_ahead].entries.view());
        if (!is_changed[row]) merge(row, pools[row], is_changed.data(), mergers[worker]);
      }
    });
    std::vector<Index> run_low;
    for (const Merger& each : mergers) run_low.insert(run_low.end(), each.run_low.begin(), each.run_low.end());
    if (!run_low.empty()) rebuild(run_low);
  }

 private:
  struct alignas(line_bytes) Merger {
    std::vector<Candidate> candidates;
    Buffer<Candidate> offered;  // by index; all zero between rows
    // Lists left with fewer than k entries. They are recomputed, since their next best lie below the floor.
    std::vector<Index> run_low;
  };

  void search(std::span<const Index> targets, std::span<Pool> pools) {
    for (const Index row : targets) {
      pools[row].floor.store({}, std::memory_order_relaxed);
      lists_.store(row, {}, {}, sorted_);
    }
    const auto finish = [this](Index row, std::span<const Candidate> found, Floor floor) {
      lists_.store(row, found, floor, sorted_);
    };
    kernels().search({rows_, summaries_, ranks_, columns_.size(), columns_, lists_.similarity_, lists_.keep(), targets,
                      pools, finish},
                     workers_);
  }

  // Swaps the changed rows in an unchanged row's list for those in its pool. A row that stays keeps its place.
  void merge(Index row, const Pool& pool, const std::uint8_t* is_changed, Merger& merger) {
    const Row entries = lists_[row].entries.view();
    unsigned holds_changed = 0;
    for (const Entry& entry : entries) holds_changed |= is_changed[entry.index];
    if (!holds_changed && pool.candidates.empty()) return;

    Candidate* offered = merger.offered.at_least(rows_.size());
    for (const Candidate& candidate : pool.candidates) offered[sorted_[candidate.rank]] = candidate;
    std::vector<Candidate>& candidates = merger.candidates;
    candidates.resize(entries.size() + pool.candidates.size());
    auto next = candidates.begin();
    for (const Entry& entry : entries) {
      *next++ = is_changed[entry.index] ? std::exchange(offered[entry.index], {})
                                        : Candidate{lists_.score(row, entry), ranks_[entry.index], entry.value};
    }
    for (const Candidate& candidate : pool.candidates) *next++ = std::exchange(offered[sorted_[candidate.rank]], {});

    if (!lists_.store_above(row, candidates, pool.floor.load(), sorted_)) merger.run_low.push_back(row);
  }

  Lists& lists_;
  Workers& workers_;
  std::span<const Index> ranks_, sorted_;
  std::vector<Row> rows_, columns_;
  std::vector<Summary> summaries_;
};

// Keeps the order within each tier. So a list in which only scales have moved comes out the same, and stays shared.
void Lists::store(Index row, std::span<const Candidate> candidates, Floor floor, std::span<const Index> sorted) {
  thread_local std::vector<Entry> entries;
  entries.resize(candidates.size());
  const Floor top = candidates.size() > k_ ? kernels().cut(candidates, k_) : Floor{};
  std::size_t neighbours = 0, spares = std::min(k_, candidates.size());
  for (const Candidate& candidate : candidates) {
    const bool is_top = top.admits(candidate);
    entries[is_top ? neighbours : spares] = {sorted[candidate.rank], candidate.weight};
    neighbours += is_top;
    spares += !is_top;
  }
  List& list = lists_.edit(row);
  if (!std::ranges::equal(entries, list.entries.view())) list.entries = Shared<Entry>(entries);
  list.top = neighbours;
  list.floor_score = floor.score;
  list.floor_index = floor.rank == no_index ? no_index : sorted[floor.rank];
}

bool Lists::store_above(Index row, std::vector<Candidate>& candidates, Floor floor, std::span<const Index> sorted) {
  sift(candidates, floor);
  if (candidates.size() > keep()) sift(candidates, floor = kernels().cut(candidates, keep()));
  store(row, candidates, floor, sorted);
  return candidates.size() >= k_ || floor == Floor{};
}

// An updater changes as it works, so it goes to the first refresh of the version that it stands for.
struct Lists::Handover {
  explicit Handover(std::unique_ptr<ItemUpdater> given) : updater(given.release()) {}
  ~Handover() { take(); }
  std::unique_ptr<ItemUpdater> take() { return std::unique_ptr<ItemUpdater>(updater.exchange(nullptr)); }

  std::atomic<ItemUpdater*> updater;
};

Lists Lists::refreshed(const Dataset& data, Workers& workers) const {
  if (data.position() < position_ || data.ids(side_).size() < size())
    throw std::invalid_argument("the lists are ahead of the data");
  Lists next = *this;
  next.position_ = data.position();
  std::unique_ptr<ItemUpdater> updater = handover_ ? handover_->take() : nullptr;
  if (!updater || !updater->update(next, data, workers)) {
    updater = side_ == items && similarity_.is_plain_cosine() ? std::make_unique<ItemUpdater>(data) : nullptr;
    next.search_changed(data, workers, position_);
  }
  next.handover_ = std::make_shared<Handover>(std::move(updater));
  return next;
}

void Lists::drop_cache() const {
  if (std::unique_ptr<ItemUpdater> updater = handover_ ? handover_->take() : nullptr) {
    updater->drop_cache();
    handover_->updater = updater.release();
  }
}

void Lists::search_changed(const Dataset& data, Workers& workers, std::uint64_t since) {
  const auto& profiles = data.profiles(side_);
  std::vector<Index> changed;
  for (Index row = 0; row < profiles.size(); ++row) {
    if (profiles[row].changed > since || !(*this)[row].is_built()) changed.push_back(row);
  }
  if (2 * changed.size() > profiles.size()) {
    changed.resize(profiles.size());
    std::iota(changed.begin(), changed.end(), 0);
    Refresh(*this, data, workers).rebuild(changed);
  } else if (!changed.empty()) {
    Refresh(*this, data, workers).renew(changed);
  }
}

Lists Lists::of_rows(const Dataset& data, std::span<const Index> rows, Workers& workers) const {
  std::vector<Index> distinct(rows.begin(), rows.end());
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  Lists lists(side_, similarity_, k_);
  lists.position_ = data.position();
  if (side_ == users && are_quicker_to_compare(data, distinct)) {
    for (const Index user : distinct) lists.compare_user(data, user);
  } else if (!distinct.empty()) {
    Refresh(lists, data, workers).rebuild(distinct);
  }
  return lists;
}

// Its entries hold whole scores, so these lists have no scales.
void Lists::compare_user(const Dataset& data, Index user) {
  std::vector<Entry> others;
  Numbering met;
  for (const Entry& own : data.profiles(users)[user].all()) {
    for (const auto [other, value] : data.profiles(items)[own.index].all()) {
      if (other != user && met.intern(other) == others.size()) others.push_back({other, 0});
    }
  }
  live_kernels().compare_users(data, similarity_, user, others);
  const Ids& ids = data.ids(users);
  std::vector<Candidate> candidates;
  for (const auto [other, score] : others) candidates.push_back({score, ids.ranks()[other], score});
  lists_.grow(ids.size());
  store_above(user, candidates, Floor{}, ids.sorted());
}

Lists Lists::compacted(std::span<const std::uint8_t> is_kept) const {
  if (is_kept.size() < size()) throw std::invalid_argument("the rows to keep do not fit the lists");
  const Renumbering numbers(is_kept.first(size()));
  Lists next(side_, similarity_, k_);
  next.position_ = position_;
  next.lists_.grow(numbers.kept().size());
  std::vector<double> scales;
  std::vector<Entry> entries;
  for (const Index old : numbers.kept()) {
    const List& before = lists_[old];
    const Row old_entries = before.entries.view();
    List& list = next.lists_.edit(numbers[old]);
    entries.clear();
    for (std::size_t at = 0; at < old_entries.size(); ++at) {
      const Index index = numbers[old_entries[at].index];
      if (index == no_index) continue;
      entries.push_back({index, old_entries[at].value});
      list.top += at < before.top;
    }
    list.entries = Shared<Entry>(entries);
    const bool has_floor = before.floor_index == no_index || numbers[before.floor_index] != no_index;
    if (has_floor && entries.size() == old_entries.size()) {
      list.floor_score = before.floor_score;
      list.floor_index = numbers[before.floor_index];
    }
    if (is_scaled()) scales.push_back(scale(old));
  }
  next.scales_ = Shared<double>(scales);
  return next;
}

std::vector<Index> Lists::differences(const Lists& rebuilt, float tolerance) const {
  std::vector<float> expected(std::max(size(), rebuilt.size()));
  std::vector<Index> rows;
  for (Index row = 0; row < rebuilt.size(); ++row) {
    if (!rebuilt[row].is_built()) continue;
    float weakest = infinity;
    for (const Entry& entry : rebuilt[row].entries.view()) expected[entry.index] = rebuilt.score(row, entry);
    for (const Entry& entry : rebuilt[row].neighbours()) weakest = std::min(weakest, expected[entry.index]);
    bool same = (*this)[row].top == rebuilt[row].top;
    for (const Entry& entry : (*this)[row].neighbours()) {
      same &= std::abs(score(row, entry) - expected[entry.index]) <= tolerance &&
              expected[entry.index] >= weakest - tolerance;
      expected[entry.index] = 0;
    }
    // The remaining rebuilt neighbours are missing here. That is right only if they tie for last place.
    for (const Entry& entry : rebuilt[row].entries.view())
      same &= std::exchange(expected[entry.index], 0) <= weakest + tolerance;
    if (!same) rows.push_back(row);
  }
  return rows;
}

}  // namespace nearkin
