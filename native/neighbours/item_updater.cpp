#include "neighbours/item_updater.hpp"

#include <numeric>

#include "common/groups.hpp"
#include "neighbours/live_kernels.hpp"

namespace nearkin {

// One call of ItemUpdater::update. Costs are in additions of one product.
class ItemUpdate {
 public:
  ItemUpdate(ItemUpdater& updater, Lists& lists, const Dataset& data, Workers& workers)
      : updater_(updater),
        cache_(updater.cache_),
        before_(updater.data_),
        old_lists_(lists),
        lists_(lists),
        data_(data),
        workers_(workers),
        size_(data.ids(items).size()),
        pairs_(data.totals().ratings + data.totals().interactions) {
    updater.scratches_.resize(std::max<std::size_t>(updater.scratches_.size(), workers.threads()));
  }

  bool run() {
    if (!find_changes()) return false;
    std::vector<Index> changed;
    data_.profiles(items).for_each_unshared(before_.profiles(items), [&](Index item) {
      if (item >= lists_.size() || lists_.scale(item) != cosine_scale(data_.profiles(items)[item].of_all))
        changed.push_back(item);
    });
    for (const PairChange& change : changes_) changed.push_back(change.item);
    std::ranges::sort(changed);
    changed.erase(std::ranges::unique(changed).begin(), changed.end());
    cache_.fit(data_);
    if (2 * std::size_t(std::ranges::count(changed, nullptr, [&](Index item) { return cache_.find(item); })) > size_)
      return false;
    if (changed.empty()) return true;

    cache_.apply(changes_, before_, data_);
    std::ranges::sort(changes_, {}, &PairChange::item);
    prepare_lists(changed);
    recompute(changed);
    const std::vector<Index> run_low = merge_offers();
    changes_.clear();
    recompute(run_low);
    for (Scratch& scratch : updater_.scratches_) scratch.offers = std::vector<Offer>();
    return true;
  }

 private:
  using Offer = ItemUpdater::Offer;
  using Scratch = ItemUpdater::Scratch;

  // False if applying them would cost more than several passes over the data.
  bool find_changes() {
    double* amounts = updater_.scratches_[0].amounts.at_least(size_);
    double cost = 0;
    const double limit = 8.0 * pairs_ + 1e5;
    data_.profiles(users).for_each_unshared(before_.profiles(users), [&](Index user) {
      const Row old = row_of(before_, users, user), now = row_of(data_, users, user);
      if (old.data() == now.data() || cost > limit) return;
      for (const auto [item, value] : now) amounts[item] = value;
      for (const auto [item, value] : old) amounts[item] -= value;
      for (const Row row : {now, old}) {
        for (const auto [item, value] : row) {
          if (amounts[item] == 0) continue;
          changes_.push_back({user, item, std::exchange(amounts[item], 0)});
          cost += 40 + old.size() + now.size();
        }
      }
    });
    return cost <= limit;
  }

  void prepare_lists(std::span<const Index> changed) {
    const bool is_first = updater_.floors_.empty();
    updater_.floors_.resize(size_, infinity);
    updater_.cuts_.resize(size_, infinity);
    for (Index item = 0; is_first && item < lists_.size(); ++item) note_bounds(item);

    lists_.lists_.grow(size_);
    lists_.scales_ = Shared<double>(size_, [&](double* scales) {
      std::copy(old_lists_.scales().begin(), old_lists_.scales().end(), scales);
      for (const Index item : changed) scales[item] = cosine_scale(data_.profiles(items)[item].of_all);
      return scales + size_;
    });
  }

  void note_bounds(Index item) {
    const List& list = lists_[item];
    float weakest = infinity, best_spare = 0;
    for (const Entry entry : list.entries.view().subspan(list.top))
      best_spare = std::max(best_spare, lists_.score(item, entry));
    for (const Entry entry : best_spare > 0 ? list.neighbours() : Row())
      weakest = std::min(weakest, lists_.score(item, entry));
    updater_.floors_[item] = list.floor_score;
    updater_.cuts_[item] = (weakest + best_spare) / 2;
  }

  // Makes the lists of `targets` anew, and collects their offers to the others.
  void recompute(std::span<const Index> targets) {
    std::vector<Index> held, light;
    std::vector<std::pair<double, Index>> heavy;
    double light_cost = 0;
    for (const Index item : targets) {
      lists_.lists_.edit(item);  // so that any thread may
      updater_.floors_[item] = updater_.cuts_[item] = infinity;
      if (cache_.find(item)) {
        cache_.note_use(item);
        held.push_back(item);
      } else if (const double cost = cost_of(item); cost > 4.0 * size_ && cache_.capacity() > 0) {
        heavy.emplace_back(cost, item);
      } else {
        light.push_back(item);
        light_cost += 1000 + cost;
      }
    }
    if (!changes_.empty()) cache_.note_update(held.size(), heavy.size());
    renew_held(held);
    admit(heavy);
    for_each(light.size(), light_cost, [&](Scratch& scratch, std::size_t at) { renew_light(scratch, light[at]); });
    for_each(targets.size(), 300.0 * targets.size(), [&](Scratch&, std::size_t at) { note_bounds(targets[at]); });
  }

  double cost_of(Index item) const {
    double cost = 0;
    for (const Entry& entry : data_.profiles(items)[item].all()) cost += 16 + data_.degree(users, entry.index);
    return cost;
  }

  // Computes the products of these items into the cache: a panel at a time while that is cheaper than one by one.
  void admit(std::vector<std::pair<double, Index>>& heavy) {
    std::ranges::sort(heavy, std::greater());
    const double cost_of_pass = 0.6 * pairs_ + 8.0 * data_.ids(users).size() + 100.0 * size_;
    double total = 0;
    for (const auto& [cost, item] : heavy) total += cost;
    const std::size_t width =
        std::min(total > cost_of_pass ? live_kernels().panel_width(data_) : 16, cache_.capacity());
    for (std::size_t first = 0; first < heavy.size(); first += width) {
      std::vector<Index> members;
      std::vector<double> costs;
      for (const auto& [cost, item] : std::span(heavy).subspan(first, std::min(width, heavy.size() - first))) {
        members.push_back(item);
        costs.push_back(cost);
      }
      const std::vector<double*> products = cache_.admit(members, costs);
      const double cost = std::accumulate(costs.begin(), costs.end(), 0.0);
      if (total > cost_of_pass && cost > cost_of_pass) {
        compute_panel(members, products);
      } else {
        for_each(members.size(), cost, [&](Scratch&, std::size_t at) {
          double* sums = products[at];
          std::fill_n(sums, size_, 0.0);
          for_each_term(members[at], [sums](Index other, double term) { sums[other] += term; });
        });
      }
      renew_held(members);
    }
  }

  // The products with the items that were in the cache before are copied from there.
  void compute_panel(std::span<const Index> members, std::span<double* const> products) {
    std::vector<Index> others;
    for (Index other = 0; other < size_; ++other) {
      const double* known = cache_.find(other);
      if (!known || std::ranges::count(members, other)) {
        others.push_back(other);
        continue;
      }
      for (std::size_t at = 0; at < members.size(); ++at) products[at][other] = known[members[at]];
    }
    live_kernels().dot_products(data_, members, others, products, workers_);
  }

  template <class Add>
  void for_each_term(Index item, Add add) const {
    const Row raters = data_.profiles(items)[item].all();
    const Paged<Profile>& profiles = data_.profiles(users);
    for (std::size_t at = 0; at < raters.size(); ++at) {
      if (at + 6 < raters.size()) prefetch(&profiles[raters[at + 6].index]);
      if (at + 2 < raters.size()) fetch(profiles[raters[at + 2].index].all());
      const double own = raters[at].value;
      for (const auto [other, value] : profiles[raters[at].index].all()) add(other, own * value);
    }
  }

  void renew_held(std::span<const Index> held) {
    for_each(held.size(), 0.5 * size_ * held.size(),
             [&](Scratch& scratch, std::size_t at) { renew(scratch, held[at], cache_.find(held[at]), {}); });
  }

  void renew_light(Scratch& scratch, Index item) {
    double* products = scratch.products.at_least(size_);
    if (4 * cost_of(item) > size_) {
      for_each_term(item, [products](Index other, double term) { products[other] += term; });
      renew(scratch, item, products, {});
      std::fill_n(products, size_, 0.0);
      return;
    }
    bool* marks = scratch.marks.at_least(size_);
    Index* nonzero = scratch.places.at_least(size_ + 1);
    std::size_t count = 0;
    for_each_term(item, [&](Index other, double term) {
      products[other] += term;
      nonzero[count] = other;
      count += !std::exchange(marks[other], true);
    });
    renew(scratch, item, products, std::span(nonzero, count));
    for (const Index other : std::span(nonzero, count)) products[other] = marks[other] = false;
  }

  void renew(Scratch& scratch, Index item, const double* products, std::optional<std::span<const Index>> nonzero) {
    const double old_scale = item < old_lists_.size() ? old_lists_.scale(item) : 0;
    const Ids& ids = data_.ids(items);
    const ChangedItem changed{item,
                              old_scale,
                              products,
                              nonzero,
                              lists_.scales(),
                              ids.ranks(),
                              updater_.floors_.data(),
                              updater_.cuts_.data()};
    scratch.candidates.clear();
    scratch.crossed.clear();
    const Floor floor = live_kernels().rescore(changed, lists_.keep(), scratch.candidates, scratch.crossed);
    lists_.store(item, scratch.candidates, floor, ids.sorted());
    for (const Index other : scratch.crossed) scratch.offers.push_back({other, {item, float(products[other])}});
    offer_changed_products(scratch, changed);
  }

  // To the lists that hold the item, or are to. The other item of each product is unchanged, or its floor is infinite.
  void offer_changed_products(Scratch& scratch, const ChangedItem& changed) {
    double* amounts = scratch.amounts.at_least(size_);
    const auto its_changes = std::ranges::equal_range(changes_, changed.item, {}, &PairChange::item);
    for (const PairChange& change : its_changes) {
      for (const auto [other, value] : row_of(data_, users, change.user)) amounts[other] += change.amount * value;
    }
    for (const PairChange& change : its_changes) {
      for (const auto [other, value] : row_of(data_, users, change.user)) {
        const double amount = std::exchange(amounts[other], 0), product = changed.products[other];
        const double old_product = product - amount + score_margin * std::abs(amount);
        const double best = std::max(old_product * changed.old_scale, product * changed.scales[changed.item]);
        if (amount != 0 && best * changed.scales[other] * (1 + score_margin) >= changed.floors[other])
          scratch.offers.push_back({other, {changed.item, float(product)}});
      }
    }
  }

  // Gives the lists that are left with too few entries.
  std::vector<Index> merge_offers() {
    std::vector<Scratch>& scratches = updater_.scratches_;
    const SparseGroups<Entry> offers(
        size_, scratches.size(), Workers(1), [&](std::size_t at) { return scratches[at].offers.size(); },
        [&](std::size_t at, auto emit) {
          for (const Offer& offer : scratches[at].offers) emit(offer.list, offer.entry);
        });
    std::vector<Index> offered;  // places in `offers`
    for (std::size_t at = 0; at < offers.size(); ++at) {
      if (offers[at].empty()) continue;
      lists_.lists_.edit(offers.key(at));
      offered.push_back(at);
    }
    for_each(offered.size(), 1000.0 * offered.size(), [&](Scratch& scratch, std::size_t at) {
      if (at + lists_ahead < offered.size()) fetch(old_lists_[offers.key(offered[at + lists_ahead])].entries.view());
      merge(scratch, offers.key(offered[at]), offers[offered[at]]);
    });
    std::vector<Index> run_low;
    for (Scratch& scratch : scratches) std::ranges::copy(std::exchange(scratch.run_low, {}), back_inserter(run_low));
    return run_low;
  }

  void merge(Scratch& scratch, Index item, Row offers) {
    std::vector<Entry>& entries = scratch.entries;
    const Row old = lists_[item].entries.view();
    entries.assign(old.begin(), old.end());
    Index* places = scratch.places.at_least(size_ + 1);  // stale where another item is now in that place
    for (std::size_t at = 0; at < entries.size(); ++at) places[entries[at].index] = at;
    for (const Entry offer : offers) {
      Index& place = places[offer.index];
      if (place < entries.size() && entries[place].index == offer.index) {
        entries[place] = offer;
      } else {
        place = entries.size();
        entries.push_back(offer);
      }
    }
    const Ids& ids = data_.ids(items);
    const std::span<const Index> ranks = ids.ranks();
    scratch.candidates.resize(entries.size());
    for (std::size_t at = 0; at < entries.size(); ++at)
      scratch.candidates[at] = {lists_.score(item, entries[at]), ranks[entries[at].index], entries[at].value};
    if (!lists_.store_above(item, scratch.candidates, lists_[item].floor(ranks), ids.sorted()))
      scratch.run_low.push_back(item);
    note_bounds(item);
  }

  // On the calling thread alone if `cost` is less than that of starting another.
  template <class Visit>
  void for_each(std::size_t count, double cost, Visit visit) {
    const std::size_t step = cost < 5e5 ? count + 1 : 1 + count / 256;
    workers_.run(count, step, [&](unsigned worker, std::size_t begin, std::size_t end) {
      for (std::size_t at = begin; at < end; ++at) visit(updater_.scratches_[worker], at);
    });
  }

  ItemUpdater& updater_;
  ProductCache& cache_;
  const Dataset& before_;
  const Lists old_lists_;
  Lists& lists_;
  const Dataset& data_;
  Workers& workers_;
  std::size_t size_, pairs_;
  std::vector<PairChange> changes_;
};

bool ItemUpdater::update(Lists& lists, const Dataset& data, Workers& workers) {
  if (!ItemUpdate(*this, lists, data, workers).run()) return false;
  data_ = data;
  return true;
}

}  // namespace nearkin
