#include "ids.hpp"

#include <bit>
#include <numeric>

namespace nearkin {

Index Ids::find(std::string_view name) const {
  const auto& slots = table_->slots;
  for (std::size_t probe = std::hash<std::string_view>{}(name);; ++probe) {
    const Index index = slots[probe & (slots.size() - 1)].load(std::memory_order_relaxed) - 1;
    if (index == no_index || (index < size() && names_[index] == name)) return index;
  }
}

Index Ids::intern(std::string_view name) {
  if (const Index known = find(name); known != no_index) return known;
  const Index index = size();
  if (2 * table_->used >= table_->slots.size()) {
    table_ = std::make_shared<Table>(std::bit_ceil(4 * size() + 16));
    for (Index earlier = 0; earlier < index; ++earlier) enter(earlier);
  }
  names_.grow(index + 1);
  names_.edit(index) = name;
  enter(index);
  return index;
}

void Ids::enter(Index index) {
  auto& slots = table_->slots;
  ++table_->used;
  for (std::size_t probe = std::hash<std::string_view>{}(names_[index]);; ++probe) {
    Index free = 0;
    if (slots[probe & (slots.size() - 1)].compare_exchange_strong(free, index + 1, std::memory_order_relaxed)) return;
  }
}

void Ids::rank_new() {
  const auto old = sorted();
  if (old.size() == size()) return;
  std::vector<std::pair<std::string_view, Index>> added;
  for (Index index = old.size(); index < size(); ++index) added.emplace_back(names_[index], index);
  std::sort(added.begin(), added.end());

  std::vector<Index> merged, ranks(size());
  merged.reserve(size());
  auto from = old.begin();
  for (const auto& [name, index] : added) {
    const auto to =
        std::lower_bound(from, old.end(), name, [&](Index known, auto text) { return names_[known] < text; });
    merged.insert(merged.end(), from, to);
    merged.push_back(index);
    from = to;
  }
  merged.insert(merged.end(), from, old.end());
  for (Index rank = 0; rank < size(); ++rank) ranks[merged[rank]] = rank;
  sorted_ = Shared<Index>(merged);
  ranks_ = Shared<Index>(ranks);
}

}  // namespace nearkin
