// The kernels for updates of item lists, and for users without a list. neighbours/live_kernels.hpp describes them.
#pragma once

#include "kernels/lanes.hpp"
#include "kernels/select.hpp"

namespace nearkin::NEARKIN_VARIANT {

template <class Visit>
auto with_item_lanes(const Dataset& data, Visit visit) {
  Summary values;
  std::size_t longest = 0;
  for (Index item = 0; item < data.ids(items).size(); ++item) {
    values.add(data.profiles(items)[item].of_all);
    longest = std::max(longest, data.profiles(items)[item].all().size());
  }
  if (const auto bytes = ByteLanes<Cosine>::fit(values, longest)) return visit(*bytes);
  return visit(FloatLanes<Cosine>{});
}

inline std::size_t panel_width(const Dataset& data) {
  return with_item_lanes(data, [](auto lanes) { return lanes.width; });
}

template <class Lanes>
void stream_items(const Dataset& data, const Lanes lanes, const typename Lanes::Cell* cells,
                  std::span<double* const> products, std::span<const Index> others) {
  std::vector<Row> rows;
  std::vector<Index> order;
  for (const Index item : others) {
    const Row row = data.profiles(items)[item].all();
    if (row.empty()) {
      for (double* of_member : products) of_member[item] = 0;
    } else {
      order.push_back(rows.size());
    }
    rows.push_back(row);
  }
  if (order.empty()) return;
  alignas(line_bytes) const double centres[Lanes::width] = {};
  Stream stream(rows, order, cells, data.ids(users).size());
  for (const Index at : order) {
    typename Lanes::Totals totals;
    lanes.sum(cells, stream, rows[at], centres, 0, totals);
    for (std::size_t lane = 0; lane < products.size(); ++lane)
      products[lane][others[at]] = lanes.sums(totals, lane, 0, 0);
  }
}

inline void dot_products(const Dataset& data, std::span<const Index> members, std::span<const Index> others,
                         std::span<double* const> products, Workers& workers) {
  with_item_lanes(data, [&]<class Lanes>(Lanes lanes) {
    const Buffer<typename Lanes::Cell> cells(data.ids(users).size() * Lanes::width);
    for (std::size_t lane = 0; lane < members.size(); ++lane) {
      for (const auto [user, value] : data.profiles(items)[members[lane]].all())
        cells[user * Lanes::width + Lanes::place(lane)] = lanes.cell(value);
    }
    workers.run(others.size(), 512, [&](unsigned, std::size_t begin, std::size_t end) {
      stream_items(data, lanes, cells.data(), products, others.subspan(begin, end - begin));
    });
  });
}

template <class ItemAt>
Floor rescore_places(const ChangedItem& changed, std::size_t count, ItemAt item_at, std::size_t keep,
                     std::vector<Candidate>& best, std::vector<Index>& crossed) {
  thread_local Buffer<float> buffer;
  const std::size_t padded = round_up(count, block) + block;
  float* __restrict scores = buffer.at_least(2 * padded);
  float* __restrict crossings = scores + padded;
  const double* __restrict products = changed.products, * __restrict scales = changed.scales.data();
  const float* __restrict floors = changed.floors, * __restrict cuts = changed.cuts;
  const double scale = scales[changed.item];
  const double least = std::min(scale, changed.old_scale) * (1 - score_margin);
  const double greatest = std::max(scale, changed.old_scale) * (1 + score_margin);
  for (std::size_t place = 0; place < count; ++place) {
    const std::size_t other = item_at(place);
    const float weight = float(products[other]), floor = floors[other], cut = cuts[other];
    const float low = float(weight * scales[other] * least), high = float(weight * scales[other] * greatest);
    scores[place] = scaled_score(other == changed.item ? 0 : weight, scale, scales[other]);
    crossings[place] = ((low <= floor) & (floor <= high)) | ((low <= cut) & (cut <= high)) ? 1.0f : 0.0f;
  }
  std::fill(scores + count, scores + padded, 0.0f);
  std::fill(crossings + count, crossings + padded, 0.0f);
  thread_local std::vector<Index> places;
  for (const Index place : places_reaching(crossings, count, all_at(1), places)) crossed.push_back(item_at(place));

  Floor floor;
  for_each_best(scores, count, keep, floor, [&](std::size_t place) {
    best.push_back({scores[place], changed.ranks[item_at(place)], float(products[item_at(place)])});
  });
  trim(best, keep, floor);
  return floor;
}

inline Floor rescore(const ChangedItem& changed, std::size_t keep, std::vector<Candidate>& best,
                     std::vector<Index>& crossed) {
  if (!changed.nonzero)
    return rescore_places(changed, changed.scales.size(), [](std::size_t place) { return place; }, keep, best, crossed);
  const auto item_at = [listed = changed.nonzero->data()](std::size_t place) { return listed[place]; };
  return rescore_places(changed, changed.nonzero->size(), item_at, keep, best, crossed);
}

template <class M>
void compare_users_by(const Dataset& data, Similarity similarity, M measure, Index user, std::span<Entry> others) {
  struct Compared {
    Row row;
    double trait, centre;
  };
  const auto compared = [&](Index index) {
    const Profile& profile = data.profiles(users)[index];
    const Row row = similarity.is_centred() ? profile.ratings() : profile.all();
    const Summary& summary = similarity.is_centred() ? profile.of_ratings : profile.of_all;
    return Compared{row, measure.trait(summary, row.size()), similarity.centre(summary, row.size())};
  };
  const Compared own = compared(user);
  thread_local Buffer<Index> buffer;  // for each item, 1 + its place in the user's row; all 0 between calls
  thread_local Buffer<Entry> shared_buffer;
  Index* places = buffer.at_least(data.ids(items).size());
  Entry* shared = shared_buffer.at_least(own.row.size() + 1);
  for (std::size_t at = 0; at < own.row.size(); ++at) places[own.row[at].index] = at + 1;

  for (const Entry& other : others) prefetch(&data.profiles(users)[other.index]);
  for (std::size_t at = 0; at < others.size(); ++at) {
    if (at + 2 < others.size()) fetch(data.profiles(users)[others[at + 2].index].all());
    const Compared other = compared(others[at].index);
    std::size_t count = 0;
    for (const auto [item, value] : other.row) {
      shared[count] = {places[item], value};
      count += places[item] != 0;
    }
    typename M::Sums sums{};
    for (const auto [place, value] : std::span(shared, count))
      M::add(sums, own.row[place - 1].value - own.centre, value - other.centre);
    others[at].value = count ? measure.score(sums, own.trait, other.trait).score : 0;
  }
  for (const Entry& entry : own.row) places[entry.index] = 0;
}

inline void compare_users(const Dataset& data, Similarity similarity, Index user, std::span<Entry> others) {
  with_measure(similarity, [&](auto measure) { compare_users_by(data, similarity, measure, user, others); });
}

}  // namespace nearkin::NEARKIN_VARIANT
