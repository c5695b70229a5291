// The difference between two versions of the lists: how the worker's lists reach recommend.
#include <numeric>
#include <stdexcept>
#include <utility>

#include "buffer.hpp"
#include "lists.hpp"

namespace nearkin {
namespace {

struct Mark {
  float weight;
  Patch::Tier tier;
};

Patch::Tier tier_at(const List& list, std::size_t at) { return at < list.top ? Patch::top : Patch::spare; }

void mark(const List& list, Mark* marks) {
  const Row entries = list.entries.view();
  for (std::size_t at = 0; at < entries.size(); ++at) marks[entries[at].index] = {entries[at].value, tier_at(list, at)};
}

void check(const Patch& patch, std::size_t size) {
  const std::size_t rows = patch.rows.size(), changes = patch.indexes.size();
  bool sound = patch.counts.size() == rows && patch.floor_indexes.size() == rows && patch.floor_scores.size() == rows &&
               patch.scales.size() == rows && patch.weights.size() == changes && patch.tiers.size() == changes &&
               std::accumulate(patch.counts.begin(), patch.counts.end(), std::size_t{0}) == changes;
  for (std::size_t at = 0; sound && at < rows; ++at) {
    sound = patch.rows[at] < size && (patch.floor_indexes[at] < size || patch.floor_indexes[at] == no_index) &&
            patch.floor_scores[at] >= Floor{}.score && patch.scales[at] >= 0 && std::isfinite(patch.scales[at]);
  }
  for (std::size_t at = 0; sound && at < changes; ++at) {
    sound = patch.indexes[at] < size && patch.weights[at] >= 0 && patch.weights[at] < infinity &&
            patch.tiers[at] <= Patch::top;
  }
  if (!sound) throw std::invalid_argument("a patch does not fit its lists");
}

}  // namespace

Patch Lists::patch_since(const Lists& base, Index& next, std::size_t limit) const {
  Patch patch;
  const auto note = [&](Index index, float weight, Patch::Tier tier) {
    patch.indexes.push_back(index);
    patch.weights.push_back(weight);
    patch.tiers.push_back(tier);
  };
  Buffer<Mark> marks(std::max(size(), base.size()));
  for (; next < size() && patch.indexes.size() + 3 * patch.rows.size() < limit; ++next) {
    const List &before = base[next], &after = lists_[next];
    const Row entries = after.entries.view();
    const std::size_t start = patch.indexes.size();
    if (entries.data() != before.entries.view().data()) {
      mark(before, marks.data());
      for (std::size_t at = 0; at < entries.size(); ++at) {
        const Mark was = std::exchange(marks[entries[at].index], {});
        if (was.weight != entries[at].value || was.tier != tier_at(after, at)) {
          note(entries[at].index, entries[at].value, tier_at(after, at));
        }
      }
      for (const Entry& entry : before.entries.view()) {
        if (std::exchange(marks[entry.index], {}).tier != Patch::gone) note(entry.index, 0, Patch::gone);
      }
    }
    if (patch.indexes.size() == start && after.floor_score == before.floor_score &&
        after.floor_index == before.floor_index && scale(next) == base.scale(next)) {
      continue;
    }
    patch.rows.push_back(next);
    patch.counts.push_back(patch.indexes.size() - start);
    patch.floor_scores.push_back(after.floor_score);
    patch.floor_indexes.push_back(after.floor_index);
    patch.scales.push_back(scale(next));
  }
  return patch;
}

Lists Lists::patched(std::span<const Patch> patches, std::size_t size, std::uint64_t position) const {
  if (size < this->size()) throw std::invalid_argument("a patch is older than its lists");
  Lists next = *this;
  next.position_ = position;
  next.lists_.grow(size);
  std::vector<double> scales(this->scales().begin(), this->scales().end());
  scales.resize(is_scaled() ? size : 0);
  for (const Patch& patch : patches) next.apply(patch, scales);
  next.scales_ = Shared<double>(scales);
  return next;
}

void Lists::apply(const Patch& patch, std::vector<double>& scales) {
  check(patch, size());
  Buffer<Mark> marks(size());
  std::vector<Entry> entries, spares;
  const auto collect = [&](Index index) {
    const Mark found = std::exchange(marks[index], {});
    if (found.tier != Patch::gone) (found.tier == Patch::top ? entries : spares).push_back({index, found.weight});
  };
  for (std::size_t at = 0, start = 0; at < patch.rows.size(); start += patch.counts[at++]) {
    List& list = lists_.edit(patch.rows[at]);
    list.floor_score = patch.floor_scores[at];
    list.floor_index = patch.floor_indexes[at];
    if (is_scaled()) scales[patch.rows[at]] = patch.scales[at];
    if (patch.counts[at] == 0) continue;

    const std::size_t end = start + patch.counts[at];
    mark(list, marks.data());
    for (std::size_t change = start; change < end; ++change) {
      marks[patch.indexes[change]] = {patch.weights[change], Patch::Tier(patch.tiers[change])};
    }
    entries.clear();
    spares.clear();
    for (const Entry& entry : list.entries.view()) collect(entry.index);
    for (std::size_t change = start; change < end; ++change) collect(patch.indexes[change]);
    list.top = entries.size();
    entries.insert(entries.end(), spares.begin(), spares.end());
    list.entries = Shared<Entry>(entries);
  }
}

}  // namespace nearkin
