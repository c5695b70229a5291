// The scoring kernel: sums each signal's votes, blends the signals, and picks the best results.
#pragma once

#include "kernels/select.hpp"

namespace nearkin::NEARKIN_VARIANT {

// Working memory that a thread keeps from query to query.
class Tally {
 public:
  std::vector<Result> run(const Ballot& ballot) {
    std::vector<Result> results;
    std::size_t work = 0;
    for (const Evidence& signal : ballot.signals) {
      for (const Vote& vote : signal.votes) work += vote.entries.size();
    }
    // With few votes in a large catalogue, only the indexes that they touch get a place. Otherwise all do.
    if (work * 8 >= ballot.popularity.size()) {
      elect<false>(ballot, ballot.popularity.size(), results);
    } else if (work > 0) {
      elect<true>(ballot, work, results);
    }
    if (ballot.filled && results.size() < ballot.count) fill(ballot, results);
    return results;
  }

 private:
  template <bool sparse>
  void elect(const Ballot& ballot, std::size_t most_places, std::vector<Result>& results) {
    const std::size_t size = ballot.popularity.size(), signals = ballot.signals.size();
    const std::size_t stride = round_up(most_places + block, block);
    // Nothing below allocates until the sums and marks are zero again, so no exception can leave them dirty.
    sums_.at_least(size);
    marks_.at_least(size);
    preferences_.at_least(longest_vote(ballot));
    factors_.assign(signals, 1);
    Index* touched = touched_.at_least(stride);
    float* shares = shares_.at_least((signals + 1) * stride);

    for (const Evidence& signal : ballot.signals) fetch_votes(signal.votes, 0, lookahead);
    const std::size_t places = sparse ? note_touched(ballot) : size;
    const auto index_at = [touched](std::size_t place) { return sparse ? touched[place] : place; };
    for (std::size_t signal = 0; signal < signals; ++signal) {
      const Evidence& evidence = ballot.signals[signal];
      add(evidence.votes, ballot.sharpness);
      for (const Index index : ballot.blocked) sums_[index] = 0;
      const float top = take(evidence.scales, ballot.popularity.data(), places, index_at, shares + signal * stride);
      if (ballot.blended) factors_[signal] = float(evidence.weight / std::max(top, std::numeric_limits<float>::min()));
    }

    float* scores = ballot.blended ? shares + signals * stride : shares;
    for (std::size_t signal = 0; ballot.blended && signal < signals; ++signal) {
      const float *from = shares + signal * stride, factor = factors_[signal];
      for (std::size_t place = 0; place < places; ++place) {
        scores[place] = (signal ? scores[place] : 0) + from[place] * factor;
      }
    }
    for (const Candidate& winner : best(ballot, scores, places, ballot.count, index_at)) {
      const std::size_t place = std::bit_cast<Index>(winner.weight);
      const auto share = [&](std::size_t signal) { return shares[signal * stride + place] * factors_[signal]; };
      std::size_t source = 0;
      for (std::size_t signal = 1; signal < signals; ++signal) source = share(signal) > share(source) ? signal : source;
      results.push_back({ballot.sorted[winner.rank], winner.score, source});
    }
  }

  static std::size_t longest_vote(const Ballot& ballot) {
    std::size_t longest = 0;
    for (const Evidence& signal : ballot.signals) {
      for (const Vote& vote : signal.votes) longest = std::max(longest, vote.entries.size());
    }
    return longest;
  }

  std::size_t note_touched(const Ballot& ballot) {
    Index* touched = touched_.data();
    bool* marks = marks_.data();
    std::size_t count = 0;
    for (const Evidence& signal : ballot.signals) {
      for (const Vote& vote : signal.votes) {
        for (const Entry& entry : vote.entries) {
          touched[count] = entry.index;
          count += !std::exchange(marks[entry.index], true);
        }
      }
    }
    for (std::size_t place = 0; place < count; ++place) marks[touched[place]] = false;
    return count;
  }

  // Each vote's entries lie somewhere else in memory, and fetching them takes longer than adding them.
  static constexpr std::size_t lookahead = 2;
  static void fetch_votes(std::span<const Vote> votes, std::size_t begin, std::size_t end) {
    for (; begin < std::min(end, votes.size()); ++begin) fetch(votes[begin].entries);
  }

  void add(std::span<const Vote> votes, float sharpness) {
    double* sums = sums_.data();
    float* __restrict preferences = preferences_.data();
    for (std::size_t at = 0; at < votes.size(); ++at) {
      fetch_votes(votes, at + lookahead, at + lookahead + 1);
      const auto [entries, factor, mean] = votes[at];
      if (mean) {
        for (std::size_t e = 0; e < entries.size(); ++e)
          preferences[e] = preference(entries[e].value, *mean, sharpness);
        for (std::size_t e = 0; e < entries.size(); ++e) sums[entries[e].index] += factor * preferences[e];
      } else {
        for (const Entry& entry : entries) sums[entry.index] += factor * entry.value;
      }
    }
  }

  // Moves the sums to `shares`, and gives the greatest.
  template <class IndexAt>
  float take(std::span<const double> scales, const float* __restrict popularity, std::size_t places, IndexAt index_at,
             float* __restrict shares) {
    double* __restrict sums = sums_.data();
    std::int32_t top = 0;
    const auto move = [&](std::size_t place, double scale) {
      const std::size_t index = index_at(place);
      const float share = float(std::exchange(sums[index], 0) * scale);
      shares[place] = popularity[index] > 0 ? share : 0;
      top = std::max(top, bits(shares[place]));
    };
    if (scales.empty()) {
      for (std::size_t place = 0; place < places; ++place) move(place, 1);
    } else {
      for (std::size_t place = 0; place < places; ++place) move(place, scales[index_at(place)]);
    }
    return std::bit_cast<float>(top);
  }

  // The best `count` places in order. Each candidate's weight holds the bits of its place.
  template <class IndexAt>
  std::span<const Candidate> best(const Ballot& ballot, float* scores, std::size_t places, std::size_t count,
                                  IndexAt index_at) {
    std::fill_n(scores + places, block, 0.0f);
    Floor floor;
    winners_.clear();
    for_each_best(scores, places, count, floor, [&](std::size_t place) {
      winners_.push_back({scores[place], ballot.ranks[index_at(place)], std::bit_cast<float>(Index(place))});
    });
    trim(winners_, count, floor);
    std::sort(winners_.begin(), winners_.end(), comes_before);
    return winners_;
  }

  // After signals, a fill's score is its share of the top popularity less 1: never above 0, so below all evidence.
  void fill(const Ballot& ballot, std::vector<Result>& results) {
    const std::size_t size = ballot.popularity.size();
    float* scores = shares_.at_least(size + block);
    std::int32_t top = 0;
    for (std::size_t index = 0; index < size; ++index)
      top = std::max(top, bits(scores[index] = ballot.popularity[index]));
    for (const Index index : ballot.blocked) scores[index] = 0;
    for (const Result& result : results) scores[result.index] = 0;
    const auto itself = [](std::size_t place) { return place; };
    for (const Candidate& winner : best(ballot, scores, size, ballot.count - results.size(), itself)) {
      const float score = ballot.signals.empty() ? winner.score : winner.score / std::bit_cast<float>(top) - 1;
      results.push_back({ballot.sorted[winner.rank], score, ballot.signals.size()});
    }
  }

  Buffer<double> sums_;  // by index; all zero between signals
  Buffer<bool> marks_;   // by index; all false between queries
  Buffer<Index> touched_;
  Buffer<float> shares_, preferences_;
  std::vector<float> factors_;
  std::vector<Candidate> winners_;
};

inline std::vector<Result> tally(const Ballot& ballot) {
  thread_local Tally tally;
  return tally.run(ballot);
}

}  // namespace nearkin::NEARKIN_VARIANT
