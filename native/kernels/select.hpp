// Finding the best k of many scores by counting them against a threshold. Unlike a heap or a partition, counting
// vectorises and has no branch to mispredict.
#pragma once

#include "kernels/vectors.hpp"

namespace nearkin::NEARKIN_VARIANT {

// A threshold of at least `low` that `keep` keys reach, and at most `spare` more. Failing that, the keep-th greatest
// key, which is then tied, or `low` if too few reach it. Negative keys count as 0, and `count` is a multiple of
// `float_lanes`.
template <class Key>
std::int32_t threshold(const Key* keys, std::size_t count, std::size_t keep, std::int32_t low, std::size_t spare = 0) {
  count = count / float_lanes * float_lanes;  // tells the compiler so
  std::int32_t high = 0;
  for (std::size_t at = 0; at < count; ++at) high = std::max(high, bits(keys[at]));

  for (std::int32_t pivot = low; low < high; pivot = high - (high - low) / 2) {
    // Read as unsigned, the least difference is that of the nearest key at or above the pivot, and the greatest
    // that of the nearest below. Snapping to those ends the search early when many keys are equal.
    std::uint32_t below = 0, least = no_index, greatest = 0;
    for (std::size_t at = 0; at < count; ++at) {
      const std::uint32_t difference = std::max(bits(keys[at]), 0) - pivot;
      below += difference >> 31;
      least = std::min(least, difference);
      greatest = std::max(greatest, difference);
    }
    const std::size_t reached = count - below;
    if (reached >= keep && reached <= keep + spare) return pivot;
    low = reached > keep ? pivot + least : low;
    high = reached > keep ? high : pivot + greatest;
  }
  return low;
}

// A key of at least `low` that the best `keep` keys and a few more reach, or `low` if too few reach that.
// The keys are padded to a multiple of `block`.
template <class Key>
std::int32_t rough_threshold(const Key* keys, std::size_t count, std::size_t keep, std::int32_t low) {
  const std::size_t groups = round_up(2 * keep, block), spare = keep / 8;
  if (count <= keep) return low;
  if (count <= 2 * groups) return threshold(keys, round_up(count, float_lanes), keep, low, spare);

  // If `keep` groups have a key this high, so have `keep` places. One pass finds each group's best.
  thread_local Buffer<std::int32_t> scratch;
  std::int32_t* best = scratch.at_least(groups);
  std::memcpy(best, keys, groups * sizeof(Key));
  for (std::size_t start = groups; start < count; start += groups) {
    const std::size_t size = std::min(groups, count - start);
    for (std::size_t first = 0; first < size; first += block) {
      for (std::size_t at = first; at < first + block; at += float_lanes) {
        const Ints old = load<Ints>(best + at), next = load<Ints>(keys + start + at);
        store(best + at, old > next ? old : next);
      }
    }
  }
  return threshold(best, groups, keep, low, spare);
}

// The same bar for every place.
inline auto all_at(std::int32_t bar) {
  return [bar](std::size_t) { return splat<Ints>(bar); };
}

// Lists the places whose key is at least their bar, which is positive. `bars(place)` gives a vector of them.
// Keys and bars are padded to a multiple of `block`. The result is the start of `scratch`.
template <class Key, class Bars>
std::span<const Index> places_reaching(const Key* keys, std::size_t count, Bars bars, std::vector<Index>& scratch) {
  const auto reached = [=](std::size_t at) { return greater(load<Ints>(keys + at), bars(at) - 1); };
  Ints numbers;
  for (std::size_t lane = 0; lane < float_lanes; ++lane) numbers[lane] = lane;
  Index* places = scratch.data();
  std::size_t found = 0, room = scratch.size();
  for (std::size_t first = 0; first < count; first += block) {
    if (found + block > room) [[unlikely]] {
      scratch.resize(room = 2 * room + 4 * block);
      places = scratch.data();
    }
    // Wide vectors are compressed faster than a branch is mispredicted, so they skip only while most blocks are empty.
    if (float_lanes < 16 || first > 2 * block * (found + 2)) {
      std::uint64_t mask = 0;
      for (std::size_t lane = 0; lane < block; lane += float_lanes) mask |= reached(first + lane) << lane;
      if (!mask) continue;
      if (float_lanes < 8) {
        for_each_bit(mask, [&](std::size_t lane) { places[found++] = first + lane; });
        continue;
      }
    }
    for (std::size_t lane = 0; lane < block; lane += float_lanes) {
      found += compress(places + found, numbers + std::int32_t(first + lane), reached(first + lane));
    }
  }
  while (found > 0 && places[found - 1] >= count) --found;  // the padding has no bars
  return {places, found};
}

// The places of the best `keep` of `scores` and of a few more, until this thread's next call. Raises `floor` past the
// others.
inline std::span<const Index> best_places(const float* scores, std::size_t count, std::size_t keep, Floor& floor) {
  thread_local std::vector<Index> places;
  const std::int32_t bar = rough_threshold(scores, count, keep, bits(floor.score));
  floor.raise({std::bit_cast<float>(bar), no_index});
  return places_reaching(scores, count, all_at(bar), places);
}

template <class Visit>
inline void for_each_best(const float* scores, std::size_t count, std::size_t keep, Floor& floor, Visit visit) {
  for (const Index place : best_places(scores, count, keep, floor)) visit(place);
}

// Floor::admits for a vector of candidates. A comparison that holds gives -1.
inline std::uint64_t admitted(Ints scores, Words ranks, Ints floor_scores, Words floor_ranks) {
  return greater(scores - (ranks <= floor_ranks), floor_scores);
}

inline std::uint64_t admitted(Ints scores, Words ranks, Floor floor) {
  return admitted(scores, ranks, splat<Ints>(bits(floor.score)), splat<Words>(floor.rank));
}

// Candidates with an array for each field, so that they are counted and dropped a vector at a time.
class Shortlist {
 public:
  void assign(std::span<const Candidate> candidates) {
    size_ = 0;
    append(candidates);
  }

  void append(std::span<const Candidate> candidates) {
    append(candidates.size(), [from = candidates.data()](std::size_t at) { return from[at]; });
  }

  // Adds `make(0)` to `make(count - 1)`.
  template <class Make>
  void append(std::size_t count, Make make) {
    if (const std::size_t needed = size_ + count + float_lanes; needed > scores_.size()) {
      scores_.resize(2 * needed);
      ranks_.resize(2 * needed);
      weights_.resize(2 * needed);
      ties_.resize(2 * needed);
    }
    fill(count, make, scores_.data() + size_, ranks_.data() + size_, weights_.data() + size_);
    size_ += count;
    store(scores_.data() + size_, Ints{});
  }

  void copy_to(std::vector<Candidate>& candidates) const {
    candidates.resize(size_);
    Candidate* __restrict to = candidates.data();
    const float *scores = scores_.data(), *weights = weights_.data();
    const Index* ranks = ranks_.data();
    for (std::size_t at = 0, size = size_; at < size; ++at) to[at] = {scores[at], ranks[at], weights[at]};
  }

  // The floor that admits exactly `keep` of more than `keep` candidates, if so many score at least `low`.
  Floor cut(std::size_t keep, float low) {
    const std::size_t padded = round_up(size_, float_lanes);
    const float* scores = scores_.data();
    const std::int32_t score = threshold(scores, padded, keep, bits(low));
    std::uint32_t reached = 0;
    for (std::size_t at = 0; at < padded; ++at) reached += bits(scores[at]) >= score;
    if (reached <= keep) return {std::bit_cast<float>(score), no_index};

    const Index* ranks = ranks_.data();
    std::int32_t* ties = ties_.data();
    std::size_t tied = 0;
    for (std::size_t at = 0; at < padded; at += float_lanes) {
      const std::uint64_t equal = greater(Ints{}, load<Ints>(scores + at) == score);
      tied += compress(ties + tied, INT32_MAX - load<Ints>(ranks + at), equal);
    }
    store(ties + tied, Ints{});
    const std::int32_t last = threshold(ties, round_up(tied, float_lanes), keep - (reached - tied), 1);
    return {std::bit_cast<float>(score), Index(INT32_MAX - last)};
  }

  // Leaves the best `keep` of those that `floor` admits, and raises it past those that it drops.
  void trim(std::size_t keep, Floor& floor) {
    if (size_ > keep) floor.raise(cut(keep, floor.score));
    float *scores = scores_.data(), *weights = weights_.data();
    Index* ranks = ranks_.data();
    const Floor bar = floor;
    std::size_t kept = 0;
    for (std::size_t at = 0, size = size_; at < size; at += float_lanes) {
      const Ints score = load<Ints>(scores + at), rank = load<Ints>(ranks + at), weight = load<Ints>(weights + at);
      const std::uint64_t mask = admitted(score, Words(rank), bar);
      compress(scores + kept, score, mask);
      compress(ranks + kept, rank, mask);
      kept += compress(weights + kept, weight, mask);
    }
    size_ = kept;
    store(scores + kept, Ints{});
  }

 private:
  template <class Make>
  static void fill(std::size_t count, Make make, float* __restrict scores, Index* __restrict ranks,
                   float* __restrict weights) {
    for (std::size_t at = 0; at < count; ++at) {
      const Candidate candidate = make(at);
      scores[at] = candidate.score;
      ranks[at] = candidate.rank;
      weights[at] = candidate.weight;
    }
  }

  std::vector<float> scores_, weights_;  // a vector of zeros follows the last score
  std::vector<Index> ranks_;
  std::vector<std::int32_t> ties_;
  std::size_t size_ = 0;
};

// A shortlist of `candidates`, until this thread's next call.
inline Shortlist& shortlist_of(std::span<const Candidate> candidates) {
  thread_local Shortlist shortlist;
  shortlist.assign(candidates);
  return shortlist;
}

inline Floor cut(std::span<const Candidate> candidates, std::size_t keep) {
  return shortlist_of(candidates).cut(keep, std::numeric_limits<float>::denorm_min());
}

// Leaves the best `keep` candidates, and raises `floor` past those it drops.
inline void trim(std::vector<Candidate>& candidates, std::size_t keep, Floor& floor) {
  if (candidates.size() <= keep) return;
  Shortlist& shortlist = shortlist_of(candidates);
  shortlist.trim(keep, floor);
  shortlist.copy_to(candidates);
}

// Adds candidates to a pool that other threads may be adding to. Any that the caller dropped lie below `dropped`.
inline void offer(Pool& pool, std::span<const Candidate> candidates, std::size_t keep, Floor dropped = {}) {
  while (pool.busy.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
  struct Release {
    std::atomic_flag& busy;
    ~Release() { busy.clear(std::memory_order_release); }
  } release{pool.busy};

  Floor floor = pool.floor.load(std::memory_order_relaxed);
  floor.raise(dropped);
  std::vector<Candidate>& held = pool.candidates;
  if (const std::size_t size = held.size() + candidates.size(); size <= 2 * keep) {
    if (size > held.capacity()) held.reserve(std::min(8 * size, 2 * keep));
    held.insert(held.end(), candidates.begin(), candidates.end());
  } else {
    Shortlist& shortlist = shortlist_of(held);
    shortlist.append(candidates);
    shortlist.trim(keep, floor);
    shortlist.copy_to(held);
  }
  pool.floor.store(floor, std::memory_order_relaxed);
}

}  // namespace nearkin::NEARKIN_VARIANT
