#include "data/ids.hpp"

#include <bit>
#include <stdexcept>

namespace nearkin {

// The first 8 bytes as a number, which orders names as they do unless it is equal.
static std::uint64_t prefix_of(std::string_view name) {
  std::uint64_t prefix = 0;
  for (std::size_t at = 0; at < 8; ++at) prefix = prefix << 8 | (at < name.size() ? std::uint8_t(name[at]) : 0);
  return prefix;
}

Index Ids::find(std::string_view name) const {
  if (name.empty()) return no_index;
  const auto& slots = table_->slots;
  for (std::size_t probe = std::hash<std::string_view>{}(name);; ++probe) {
    const Index index = slots[probe & (slots.size() - 1)].load(std::memory_order_relaxed) - 1;
    if (index == no_index) return index;
    if (index < size() && names_[index] == name) return account(index) == no_index ? index : account(index);
  }
}

Index Ids::intern(std::string_view name) {
  if (const Index known = find(name); known != no_index) return known;
  if (const Order* complete = complete_.if_made()) set_order(*complete);
  const Index index = size();
  if (2 * table_->used >= table_->slots.size()) {
    table_ = std::make_shared<Table>(std::bit_ceil(3 * size() + 16));
    for (Index earlier = 0; earlier < index; ++earlier) enter(earlier);
  }
  names_.grow(index + 1);
  names_.edit(index) = name;
  enter(index);
  return index;
}

void Ids::enter(Index index) {
  if (names_[index].empty()) return;
  auto& slots = table_->slots;
  ++table_->used;
  for (std::size_t probe = std::hash<std::string_view>{}(names_[index]);; ++probe) {
    Index free = 0;
    if (slots[probe & (slots.size() - 1)].compare_exchange_strong(free, index + 1, std::memory_order_relaxed)) return;
  }
}

std::size_t Ids::named_before(const Order& order, std::string_view name) const {
  const auto name_of = [this](Index index) -> std::string_view { return names_[index]; };
  return std::ranges::lower_bound(order.named.view(), name, {}, name_of) - order.named.view().begin();
}

void Ids::rank_new() {
  if (size() == size_of_complete_) return;
  complete_ = {};
  size_of_complete_ = size();
  if (256 * unranked() > size()) set_order(extended_order());
}

// A new id goes right before the next named one, so its place among blanks does not depend on what arrives with it.
Ids::Order Ids::extended_order() const {
  const auto old = known_.sorted.view(), old_named = known_.named.view();
  std::vector<std::pair<std::uint64_t, Index>> added;
  for (Index index = old.size(); index < size(); ++index) added.emplace_back(prefix_of(names_[index]), index);
  std::ranges::sort(added, [this](const auto& a, const auto& b) {
    if (a.first != b.first) return a.first < b.first;
    const int comparison = names_[a.second].compare(names_[b.second]);
    return comparison ? comparison < 0 : a.second < b.second;
  });

  std::vector<Index> all, named;
  all.reserve(size());
  named.reserve(size());
  std::size_t done = 0, named_done = 0;
  const auto copy_up_to = [&](std::size_t end) {
    all.insert(all.end(), old.begin() + done, old.begin() + known_.rank_at(end));
    named.insert(named.end(), old_named.begin() + named_done, old_named.begin() + end);
    done = known_.rank_at(named_done = end);
  };
  for (const auto& [prefix, index] : added) {
    const std::string& name = names_[index];
    copy_up_to(named_before(known_, name));
    all.push_back(index);
    if (!name.empty()) named.push_back(index);
  }
  copy_up_to(old_named.size());
  return Order::of(all, named);
}

Ids::Order Ids::Order::of(std::span<const Index> sorted, std::span<const Index> named) {
  const auto invert = [&](Index* ranks) {
    for (Index rank = 0; rank < sorted.size(); ++rank) ranks[sorted[rank]] = rank;
    return ranks + sorted.size();
  };
  Order order{Shared<Index>(sorted.size(), invert), Shared<Index>(sorted), {}};
  order.named = named.size() == sorted.size() ? order.sorted : Shared<Index>(named);
  return order;
}

void Ids::set_order(Order order) {
  known_ = std::move(order);
  complete_ = {};
}

void Ids::redirect(std::span<const Index> indexes, std::span<const Index> accounts) {
  const bool blanks_any = std::ranges::find(accounts, no_index) != accounts.end();
  if (blanks_any) set_order(order());  // while the names are there
  accounts_.grow(size());
  has_aliases_.grow(size());
  for (std::size_t at = 0; at < indexes.size(); ++at) {
    accounts_.edit(indexes[at]) = accounts[at] + 1;
    if (accounts[at] == no_index) names_.edit(indexes[at]) = {};
  }
  for (const Index account : accounts) {
    if (account == no_index) continue;
    if (account >= size() || this->account(account) != no_index || names_[account].empty())
      throw std::invalid_argument("an account is not an id in use");
    has_aliases_.edit(account) = true;
  }
  if (!blanks_any && std::ranges::none_of(indexes, [this](Index index) { return has_aliases_[index]; })) return;

  // Earlier aliases follow their account, so that `find` takes one step.
  std::vector<bool> is_retiring(size()), is_blanked(size());
  for (std::size_t at = 0; at < indexes.size(); ++at) {
    is_retiring[indexes[at]] = true;
    is_blanked[indexes[at]] = accounts[at] == no_index;
  }
  for (Index index = 0; index < size(); ++index) {
    if (account(index) != no_index && is_retiring[account(index)]) accounts_.edit(index) = accounts_[account(index)];
  }
  if (!blanks_any) return;
  std::vector<Index> named;
  std::ranges::copy_if(known_.named.view(), std::back_inserter(named), [&](Index index) { return !is_blanked[index]; });
  known_.named = Shared<Index>(named);
}

std::vector<Index> Ids::blank_ranks() const {
  std::vector<Index> found;
  for (Index index = 0; index < size(); ++index) {
    if (names_[index].empty()) found.push_back(ranks()[index]);
  }
  return found;
}

void Ids::rank_blanks(std::span<const Index> ranks) {
  const auto in_order = order().named.view();
  if (ranks.size() + in_order.size() != size()) throw std::invalid_argument("the ranks do not fit the blank ids");
  std::vector<Index> all(size(), no_index);
  auto rank = ranks.begin();
  for (Index index = 0; index < size(); ++index) {
    if (!names_[index].empty()) continue;
    if (*rank >= size() || all[*rank] != no_index) throw std::invalid_argument("a blank id has an impossible rank");
    all[*rank++] = index;
  }
  auto named = in_order.begin();
  for (Index& index : all) {
    if (index == no_index) index = *named++;
  }
  set_order(Order::of(all, in_order));
}

}  // namespace nearkin
