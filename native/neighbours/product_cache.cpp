#include "neighbours/product_cache.hpp"

#include <cmath>

namespace nearkin {
namespace {

constexpr double products_per_pair = 0.5;
// A full cache grows when an update misses many items, and stays larger until no update has asked for that many for a
// while. It grows in steps, since the system takes longer to supply new memory than the kernels take to fill it.
constexpr std::size_t many_items = 64, heavy_stream_factor = 5, growth_steps = 24;
constexpr std::chrono::seconds heavy_stream_grace{60};

// A sum that is this much smaller than the term just added has too few correct digits left.
constexpr double cancellation = 1e-4;

double dot_product(const Profile& shorter, const Profile& longer) {
  if (shorter.all().size() > longer.all().size()) return dot_product(longer, shorter);
  double sum = 0;
  for (const auto [user, value] : shorter.all()) {
    for (const Row part : {longer.ratings(), longer.interactions()}) {
      const auto found = std::ranges::lower_bound(part, user, {}, &Entry::index);
      if (found != part.end() && found->index == user) sum += double(value) * found->value;
    }
  }
  return sum;
}

}  // namespace

void ProductCache::fit(const Dataset& data) {
  const std::size_t size = data.ids(items).size(), width = size + size / 16 + 16;
  const double products = products_per_pair * (data.totals().ratings + data.totals().interactions);
  const std::size_t wanted = std::min(std::size_t(products / width), width);
  const bool is_too_large = capacity() > usual_capacity_ && std::chrono::steady_clock::now() > shrinks_at_;
  if (size <= width_ && wanted <= 2 * usual_capacity_ && 2 * wanted >= usual_capacity_ && !is_too_large) return;
  *this = {};
  width_ = width;
  slots_.resize(usual_capacity_ = wanted);
  slot_of_.resize(width);
}

void ProductCache::note_update(std::size_t hits, std::size_t misses) {
  const std::size_t largest = heavy_stream_factor * usual_capacity_;
  const std::size_t step = 1 + (largest - usual_capacity_) / growth_steps;
  const bool is_full = !slots_.empty() && slots_.back().item != no_index;  // slots are taken in order
  if (is_full && misses >= many_items) slots_.resize(std::min(capacity() + step, largest));
  if (hits + misses >= many_items) shrinks_at_ = std::chrono::steady_clock::now() + heavy_stream_grace;
}

void ProductCache::note_use(Index item) {
  Slot& slot = slots_[slot_of_[item] - 1];
  slot.priority = evicted_ + (slot.saved += slot.cost);
}

std::vector<double*> ProductCache::admit(std::span<const Index> items, std::span<const double> costs) {
  // Pages take memory only once they are written.
  if (products_.size() == 0) products_ = Buffer<double>(heavy_stream_factor * usual_capacity_ * width_);
  std::vector<double*> rows;
  for (std::size_t at = 0; at < items.size(); ++at) {
    const auto slot = std::ranges::min_element(slots_, {}, &Slot::priority);
    if (slot->item != no_index) slot_of_[slot->item] = 0;
    evicted_ = std::max(evicted_, slot->priority);
    *slot = {items[at], costs[at], 0, infinity};  // so that none of `items` evicts another
    slot_of_[items[at]] = 1 + (slot - slots_.begin());
    rows.push_back(find(items[at]));
  }
  for (const Index item : items) note_use(item);
  return rows;
}

// For one user, a product changes by (change of i) * (new j) + (old i) * (change of j).
void ProductCache::apply(std::span<const PairChange> changes, const Dataset& before, const Dataset& after) {
  if (products_.size() == 0) return;
  // Many falls in a row can lose as many digits as one great one. Then all products are computed again.
  for (const PairChange& change : changes) {
    if (change.item >= before.ids(items).size()) continue;
    const double old = before.profiles(items)[change.item].of_all.squares;
    const double now = after.profiles(items)[change.item].of_all.squares;
    if (now >= old || now == 0) continue;
    double& peak = peaks_[change.item];
    peak = std::max(peak, old);
    if (now < cancellation * cancellation * peak) {
      *this = {};
      return fit(after);
    }
  }
  std::vector<std::pair<Index, Index>> inexact;
  const auto add = [&](double* products, Index item, Index other, double term) {
    if (std::abs(products[other] += term) < cancellation * std::abs(term)) inexact.emplace_back(item, other);
  };
  for (auto first = changes.begin(), last = first; first != changes.end(); first = last) {
    const Index user = first->user;
    last = std::find_if(first, changes.end(), [user](const PairChange& change) { return change.user != user; });
    for (const PairChange& change : std::span(first, last)) {
      double* products = find(change.item);
      for (const auto [other, value] : products ? row_of(after, users, user) : Row())
        add(products, change.item, other, change.amount * value);
    }
    for (const auto [item, value] : row_of(before, users, user)) {
      double* products = find(item);
      for (const PairChange& change : std::span(first, products ? last : first))
        add(products, item, change.item, value * change.amount);
    }
  }
  for (const auto& [item, other] : inexact)
    find(item)[other] = dot_product(after.profiles(items)[item], after.profiles(items)[other]);
}

}  // namespace nearkin
