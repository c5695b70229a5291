#include "models/rules/basket_rows.hpp"

#include <numeric>

#include "data/taste.hpp"

namespace nearkin {

BasketRows::BasketRows(Dataset data, const Workers& workers) : data_(std::move(data)) {
  const Totals& totals = data_.totals();
  const bool has_goals = totals.ratings || totals.events(Role::goal);
  const bool has_intents = totals.events(Role::intent), has_views = totals.events(Role::view);
  are_users_ = !data_.has_orders() && has_goals + has_intents + has_views <= 1;
  if (!are_users_) build(has_goals ? Role::goal : has_intents ? Role::intent : Role::view, workers);
  for (Index basket = 0; basket < size(); ++basket) count_ += !items_of(basket).empty();
}

std::vector<Index> BasketRows::sorted() const {
  if (are_users_) return {data_.ids(users).sorted().begin(), data_.ids(users).sorted().end()};
  std::vector<Index> baskets(size());
  std::iota(baskets.begin(), baskets.end(), 0);
  return baskets;
}

void BasketRows::build(Role role, const Workers& workers) {
  std::vector<std::size_t> starts;
  std::vector<std::pair<std::string_view, Index>> lines;  // of one user: an order and an item
  for (const Index user : data_.ids(users).sorted()) {
    const std::vector<Event> events = data_.events_of(user);
    const EventTexts* orders = data_.orders_of(user);
    lines.clear();
    for_each_item(events, [&](std::span<const Event> of_item) {
      for_each_taste_event(data_, of_item, [&](const Event& event) {
        if (data_.role(event) != role) return;
        lines.emplace_back(orders ? orders->name(orders->of_event(&event - events.data())) : "", event.item());
      });
    });
    std::ranges::sort(lines);
    for (std::size_t at = 0; at < lines.size(); ++at) {
      if (at == 0 || lines[at].first != lines[at - 1].first) starts.push_back(contents_.size());
      if (at == 0 || lines[at] != lines[at - 1]) contents_.push_back({lines[at].second, 1});
    }
  }
  starts.push_back(contents_.size());
  for (std::size_t basket = 0; basket + 1 < starts.size(); ++basket)
    by_basket_.push_back(Row(contents_).subspan(starts[basket], starts[basket + 1] - starts[basket]));
  by_item_ = transpose(by_basket_, data_.ids(items).size(), workers);
}

}  // namespace nearkin
