// A search finds the best neighbours of some rows. Every build and update of lists is one.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "common/rows.hpp"
#include "common/workers.hpp"

namespace nearkin {

enum class Measure { cosine, centred_cosine, pearson, euclidean };
inline constexpr std::array measure_names{"cosine", "centred-cosine", "pearson", "euclidean"};

// A measure, times n / (n + shrinkage) for n shared entries, and 0 for fewer than `min_overlap`.
struct Similarity {
  Measure measure;
  double shrinkage = 0;
  double min_overlap = 1;  // a whole number, at least 1

  // A centred measure compares ratings alone, each less its row's mean. The others take interactions too.
  bool is_centred() const { return measure == Measure::centred_cosine || measure == Measure::pearson; }
  bool is_plain_cosine() const { return measure == Measure::cosine && shrinkage == 0 && min_overlap <= 1; }
  double centre(const Summary& row, std::size_t size) const { return is_centred() && size ? row.sum / size : 0; }
};

// A possible neighbour. Of two equal scores the lower rank wins. The rank also identifies the row.
struct Candidate {
  float score;
  Index rank;
  float weight;  // the part of the score that only shared entries change: cosine's dot product, or else the score
};

inline constexpr auto comes_before = [](const Candidate& a, const Candidate& b) {
  return a.score > b.score || (a.score == b.score && a.rank < b.rank);
};

// The weakest place in the order of candidates that a list still covers. By default, any positive score.
struct Floor {
  float score = std::numeric_limits<float>::min();
  Index rank = no_index;

  bool admits(const Candidate& candidate) const {
    // Scores are never negative, so their bits order them, and a better rank is worth one step.
    return std::bit_cast<std::int32_t>(candidate.score) + (candidate.rank <= rank) > std::bit_cast<std::int32_t>(score);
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
// Rounding the weight can leave equal rows one step below 1, so that step counts as 1.
inline float scaled_score(float weight, double scale, double other_scale) {
  const float score = float(weight * (scale * other_scale));
  return score > 0 ? (score < 1 - 0x1p-24f ? score : 1) : 0;
}

struct Search {
  std::span<const Row> rows;
  std::span<const Summary> summaries;  // of each row
  std::span<const Index> ranks;        // of each row
  std::size_t width;                   // the number of columns
  std::span<const Row> columns;        // needed only when some rows are not targets

  Similarity similarity;
  std::size_t keep;  // how many neighbours to find for each target

  std::span<const Index> targets;  // distinct rows
  // One for each row. The pool of a row that is no target ends with the targets that its floor admits.
  std::span<Pool> pools;
  // Called from any worker, once for each target, unless no row has entries.
  std::function<void(Index row, std::span<const Candidate>, Floor)> finish;

  bool complete() const { return targets.size() == rows.size(); }
};

}  // namespace nearkin
