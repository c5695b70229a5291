// The kernel for heavy rows. A panel of them is laid out densely, and the other rows stream past it.
// Each pair is scored once and offered to both of its rows.
#pragma once

#include "kernels/lanes.hpp"
#include "kernels/select.hpp"

namespace nearkin::NEARKIN_VARIANT {

template <class M, class Lanes>
class Panel {
 public:
  static constexpr std::size_t width = Lanes::width;

  Panel(const Measured<M>& job, Lanes lanes) : job_(job), lanes_(lanes), cells_(job.search.width * width) {}

  // Compares `members` with those of themselves and of `others` that lie in one slice of the rows.
  void compare(std::span<const Index> members, std::span<const Index> others, unsigned slice, unsigned slices) {
    const Search& search = job_.search;
    const auto in_slice = [=](Index row) { return row / 8 % slices == slice; };  // 8 pools fill whole cache lines
    Index* streamed = streamed_.at_least(members.size() + others.size());
    std::size_t count = 0;
    for (const std::span<const Index> rows : {members, others}) {
      for (const Index row : rows) {
        streamed[count] = row;
        count += in_slice(row);
      }
    }
    if (count == 0) return;

    hold(members);
    Stream stream(search.rows, {streamed, count}, cells_.data(), search.width);
    std::size_t at = 0;
    for (std::size_t lane = 0; lane < members.size(); ++lane) {
      if (!in_slice(members[lane])) continue;
      score(stream, streamed[at++]);
      scores_[lane] = 0;
      offer_to_members(ranks_[lane]);
    }
    for (; at < count; ++at) {
      if (at + 4 < count) prefetch(&search.pools[streamed[at + 4]]);
      score(stream, streamed[at]);
      offer_members_to(search.pools[streamed[at]]);
      offer_to_members(search.ranks[streamed[at]]);
    }
    for (std::size_t lane = 0; lane < members.size(); ++lane) {
      offer(search.pools[members[lane]], found_[lane], search.keep, {floor_scores_[lane], floor_ranks_[lane]});
    }
  }

 private:
  // Wiping only the lines in use, where they are few, keeps the cost independent of the number of columns.
  void wipe() {
    const Search& search = job_.search;
    std::size_t entries = 0;
    for (const Index row : members_) entries += search.rows[row].size();
    if (2 * entries > search.width) return std::fill(cells_.begin(), cells_.end(), 0);
    for (const Index row : members_) {
      for (const Entry& entry : search.rows[row]) std::memset(&cells_[entry.index * width], 0, line_bytes);
    }
  }

  void hold(std::span<const Index> members) {
    const Search& search = job_.search;
    wipe();
    members_ = members;
    std::fill_n(traits_, width, M::masked);
    std::fill_n(floor_scores_, width, infinity);
    for (std::size_t lane = 0; lane < members.size(); ++lane) {
      const Index row = members[lane];
      typename Lanes::Cell* cells = cells_.data() + Lanes::place(lane);
      const Lanes lanes = lanes_;
      const Row entries = search.rows[row];
      for (std::size_t at = 0; at < entries.size(); ++at) {
        prefetch(cells + entries[std::min(at + 32, entries.size() - 1)].index * width);
        cells[entries[at].index * width] = lanes.cell(entries[at].value);
      }
      traits_[lane] = job_.traits[row];
      centres_[lane] = job_.centres[row];
      ranks_[lane] = search.ranks[row];
      found_[lane].clear();
      set_floor(lane, search.pools[row].floor.load(std::memory_order_relaxed));
    }
  }

  void score(Stream& stream, Index row) {
    const double trait = job_.traits[row], centre = job_.centres[row];
    const Lanes lanes = lanes_;
    const M measure = job_.measure;
    typename Lanes::Totals totals;
    lanes.sum(cells_.data(), stream, job_.search.rows[row], centres_, centre, totals);
    for (std::size_t lane = 0; lane < width; ++lane) {
      const Scored scored = measure.score(lanes.sums(totals, lane, centres_[lane], centre), traits_[lane], trait);
      scores_[lane] = scored.score;
      weights_[lane] = scored.weight;
    }
  }

  void offer_members_to(Pool& pool) {
    const Floor floor = pool.floor.load(std::memory_order_relaxed);
    std::uint64_t mask = 0;
    for (std::size_t lane = 0; lane < width; lane += float_lanes) {
      mask |= admitted(load<Ints>(scores_ + lane), load<Words>(ranks_ + lane), floor) << lane;
    }
    Candidate offered[width];
    std::size_t count = 0;
    for_each_bit(mask, [&](std::size_t lane) { offered[count++] = {scores_[lane], ranks_[lane], weights_[lane]}; });
    if (count) offer(pool, {offered, count}, job_.search.keep);
  }

  void offer_to_members(Index rank) {
    std::uint64_t mask = 0;
    for (std::size_t lane = 0; lane < width; lane += float_lanes) {
      mask |= admitted(load<Ints>(scores_ + lane), splat<Words>(rank), load<Ints>(floor_scores_ + lane),
                       load<Words>(floor_ranks_ + lane))
              << lane;
    }
    for_each_bit(mask, [&](std::size_t lane) {
      found_[lane].push_back({scores_[lane], rank, weights_[lane]});
      if (found_[lane].size() < 2 * job_.search.keep) return;
      Floor floor{floor_scores_[lane], floor_ranks_[lane]};
      trim(found_[lane], job_.search.keep, floor);
      set_floor(lane, floor);
    });
  }

  void set_floor(std::size_t lane, Floor floor) {
    floor_scores_[lane] = floor.score;
    floor_ranks_[lane] = floor.rank;
  }

  const Measured<M>& job_;
  Lanes lanes_;
  Buffer<typename Lanes::Cell> cells_;
  std::span<const Index> members_;
  Buffer<Index> streamed_;
  std::vector<Candidate> found_[width];  // kept here until the end, away from the other threads
  alignas(line_bytes) double traits_[width] = {}, centres_[width] = {};
  alignas(line_bytes) Index ranks_[width] = {}, floor_ranks_[width] = {};
  alignas(line_bytes) float floor_scores_[width] = {}, scores_[width] = {}, weights_[width] = {};
};

}  // namespace nearkin::NEARKIN_VARIANT
