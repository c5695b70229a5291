// The job that all neighbour builds and updates come down to: find the best neighbours of some rows.
#pragma once

#include <atomic>
#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "rows.hpp"
#include "workers.hpp"

namespace nearkin {

enum class Measure { cosine, pearson };

// A possible neighbour. Of two equal scores the lower rank wins. The rank also identifies the row.
struct Candidate {
  float score;
  Index rank;
  float weight;  // the part of the score that only shared entries change: cosine's dot product, all of Pearson
};

inline constexpr auto comes_before = [](const Candidate& a, const Candidate& b) {
  return a.score > b.score || (a.score == b.score && a.rank < b.rank);
};

// The weakest place in the order of candidates that a list still covers. By default, any positive score.
struct Floor {
  float score = std::numeric_limits<float>::min();
  Index rank = no_index;

  bool admits(const Candidate& candidate) const {
    return (candidate.score > score) | ((candidate.score == score) & (candidate.rank <= rank));
  }
  void raise(Floor other) {
    if (admits({other.score, other.rank, 0})) *this = other;
  }
  bool operator==(const Floor&) const = default;
};

// Drops the candidates that `floor` does not admit.
inline void sift(std::vector<Candidate>& candidates, Floor floor) {
  std::size_t kept = 0;
  for (const Candidate candidate : candidates) {
    candidates[kept] = candidate;
    kept += floor.admits(candidate);
  }
  candidates.resize(kept);
}

// The candidates offered to one row so far. All that were turned away or dropped lie below the floor.
struct Pool {
  std::vector<Candidate> candidates;
  alignas(8) std::atomic<Floor> floor{Floor{}};
  std::atomic_flag busy;
};

inline double cosine_scale(const Summary& row) { return row.squares > 0 ? 1 / std::sqrt(row.squares) : 0; }

// Symmetric in the two scales to the last bit, so a pair scores the same in both of its lists.
inline float scaled_score(float weight, double scale, double other_scale) {
  const float score = float(weight * (scale * other_scale));
  return score > 0 ? (score < 1 ? score : 1) : 0;
}

struct Search {
  std::span<const Row> rows;
  std::span<const Summary> summaries;  // of each row
  std::span<const Index> ranks;        // of each row
  std::size_t width;                   // the number of columns
  std::span<const Row> columns;        // needed only when some rows are not targets

  Measure measure;
  double shrinkage;
  std::size_t keep;  // how many neighbours to find for each target

  std::span<const Index> targets;  // distinct rows
  // One for each row. Other rows are offered the targets that their floors admit, and are left holding them.
  std::span<Pool> pools;
  // Called from any worker, once for each target, unless no row has entries.
  std::function<void(Index row, std::span<const Candidate>, Floor)> finish;

  bool complete() const { return targets.size() == rows.size(); }
};

}  // namespace nearkin
