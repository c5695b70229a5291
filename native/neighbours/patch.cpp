// The difference between two versions of the lists: how the worker's lists reach recommend.
#include <numeric>
#include <stdexcept>
#include <utility>

#include "common/buffer.hpp"
#include "neighbours/lists.hpp"

namespace nearkin {
namespace {

struct Mark {
  float weight;
  Patch::Tier tier;
  bool is_set;

  bool operator==(const Mark&) const = default;
};

Mark mark_at(const List& list, std::size_t at) {
  return {list.entries.view()[at].value, at < list.top ? Patch::top : Patch::spare, true};
}

// Visits the places of `list` at which `other` has something else.
template <class Visit>
void for_each_unlike(const List& list, const List& other, Visit visit) {
  const Row own = list.entries.view(), others = other.entries.view();
  for (std::size_t at = 0; at < own.size(); ++at) {
    if (at >= others.size() || own[at] != others[at] || (at < list.top) != (at < other.top)) visit(own[at].index, at);
  }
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
  const auto note = [&](Index index, Mark mark) {
    patch.indexes.push_back(index);
    patch.weights.push_back(mark.weight);
    patch.tiers.push_back(mark.tier);
  };
  const auto differs = [&](Index row) { return base[row].entries.view().data() != (*this)[row].entries.view().data(); };
  Buffer<Mark> marks(std::max(size(), base.size()));
  for (; next < size() && patch.indexes.size() + 3 * patch.rows.size() < limit; ++next) {
    if (differs(next + lists_ahead)) {
      fetch(base[next + lists_ahead].entries.view());
      fetch((*this)[next + lists_ahead].entries.view());
    }
    const List &before = base[next], &after = lists_[next];
    const std::size_t start = patch.indexes.size();
    if (differs(next)) {
      for_each_unlike(before, after, [&](Index index, std::size_t at) { marks[index] = mark_at(before, at); });
      for_each_unlike(after, before, [&](Index index, std::size_t at) {
        if (std::exchange(marks[index], {}) != mark_at(after, at)) note(index, mark_at(after, at));
      });
      for_each_unlike(before, after, [&](Index index, std::size_t) {
        if (std::exchange(marks[index], {}).is_set) note(index, {0, Patch::gone, true});
      });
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
  next.handover_ = nullptr;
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
  const auto collect = [&](Index index, Mark otherwise) {
    const Mark mark = marks[index].is_set ? std::exchange(marks[index], {}) : otherwise;
    if (mark.tier != Patch::gone) (mark.tier == Patch::top ? entries : spares).push_back({index, mark.weight});
  };
  for (std::size_t at = 0, start = 0; at < patch.rows.size(); start += patch.counts[at++]) {
    if (at + lists_ahead < patch.rows.size()) fetch(lists_[patch.rows[at + lists_ahead]].entries.view());
    List& list = lists_.edit(patch.rows[at]);
    list.floor_score = patch.floor_scores[at];
    list.floor_index = patch.floor_indexes[at];
    if (is_scaled()) scales[patch.rows[at]] = patch.scales[at];
    if (patch.counts[at] == 0) continue;

    const std::size_t end = start + patch.counts[at];
    for (std::size_t change = start; change < end; ++change) {
      marks[patch.indexes[change]] = {patch.weights[change], Patch::Tier(patch.tiers[change]), true};
    }
    entries.clear();
    spares.clear();
    const Row old = list.entries.view();
    for (std::size_t place = 0; place < old.size(); ++place) collect(old[place].index, mark_at(list, place));
    for (std::size_t change = start; change < end; ++change) collect(patch.indexes[change], {});
    list.top = entries.size();
    entries.insert(entries.end(), spares.begin(), spares.end());
    list.entries = Shared<Entry>(entries);
  }
}

}  // namespace nearkin
