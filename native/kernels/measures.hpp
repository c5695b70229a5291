// The measures: what each sums over the entries that two rows share, and how the sums become a score.
//
// To score one pair, `add` each two shared values, less their rows' `Similarity::centre`, and `score` the sums with
// the rows' traits. A trait is the one number that scoring needs of a row, and `masked` makes all its scores 0.
//
// Sums are float64 or exact integers, and scores are rounded to float32 once. So the kernel, the instruction set and
// the order of the entries almost never change a bit of a score, and equal similarities are real ties.
#pragma once

#include "kernels/vectors.hpp"

namespace nearkin::NEARKIN_VARIANT {

struct Scored {
  float score;
  float weight;
};

// What a measure sums besides the dot product: nothing, the number of shared entries, or that and their squares.
enum class Terms { dot, count, squares };

// The variance that rounding ratings to float32 can cause. A variance up to this counts as 0.
inline double noise(const Summary& row, std::size_t size) { return 1e-12 * row.squares / size + 1e-60; }

// A correlation this small is what is left when the terms of its dot product cancel.
constexpr double least_correlation = 1e-6;

// Cosine with neither shrinkage nor a minimum overlap, which need not count.
struct Cosine {
  static constexpr Terms terms = Terms::dot;
  using Sums = double;

  static double trait(const Summary& row, std::size_t) { return cosine_scale(row); }
  static constexpr double masked = 0;

  static void add(Sums& dot, double own, double other) { dot += own * other; }

  static Scored score(Sums dot, double scale, double other_scale) {
    return {scaled_score(float(dot), scale, other_scale), float(dot)};
  }
};

// The measures that take norms over whole rows: cosine, centred cosine and Euclidean. They sum the same terms, so one
// copy of the kernels serves all three.
struct WholeRows {
  static constexpr Terms terms = Terms::count;
  struct Sums {
    double dot, shared;
  };

  double trait(const Summary& row, std::size_t size) const {
    if (similarity.measure == Measure::euclidean) return row.squares;
    if (similarity.measure == Measure::cosine) return cosine_scale(row);
    const double squares = row.low < row.high ? row.squares - row.sum * row.sum / size : 0;
    return squares > size * noise(row, size) ? 1 / std::sqrt(squares) : 0;
  }
  static constexpr double masked = -1;

  static void add(Sums& sums, double own, double other) {
    sums.dot += own * other;
    sums.shared += 1;
  }

  Scored score(const Sums& sums, double trait, double other_trait) const {
    const bool counts = (sums.shared >= similarity.min_overlap) & (trait != masked) & (other_trait != masked);
    const double share = counts ? sums.shared / (sums.shared + similarity.shrinkage) : 0;
    if (similarity.measure == Measure::cosine) return Cosine::score(sums.dot * share, trait, other_trait);
    const float score =
        float(share * (similarity.measure == Measure::euclidean ? closeness(sums, trait + other_trait)
                                                                : correlation(sums.dot * (trait * other_trait))));
    return {score, score};
  }

  static double correlation(double cosine) { return cosine > least_correlation ? (cosine < 1 ? cosine : 1) : 0; }

  // The dot product and the squares are summed in different orders. The error that this leaves counts as 0.
  static double closeness(const Sums& sums, double squares) {
    const double apart = squares - 2 * sums.dot;
    const double rounding = std::numeric_limits<double>::epsilon() * sums.shared * std::abs(squares);
    return 1 / (1 + std::sqrt(apart > rounding ? apart : 0));
  }

  Similarity similarity;
};

struct Pearson {
  static constexpr Terms terms = Terms::squares;
  struct Sums {
    double dot, shared, own_squares, other_squares;
  };

  static double trait(const Summary& row, std::size_t size) { return size ? noise(row, size) : masked; }
  static constexpr double masked = 1e100;

  static void add(Sums& sums, double own, double other) {
    sums.dot += own * other;
    sums.shared += 1;
    sums.own_squares += own * own;
    sums.other_squares += other * other;
  }

  Scored score(const Sums& sums, double noise, double other_noise) const {
    const double spread = std::sqrt(sums.own_squares * sums.other_squares);
    const bool positive = (sums.own_squares > sums.shared * noise) & (sums.other_squares > sums.shared * other_noise) &
                          (sums.dot > least_correlation * spread) & (sums.shared >= similarity.min_overlap);
    const float shrunk = float(sums.dot * sums.shared / (spread * (sums.shared + similarity.shrinkage)));
    const float score = positive ? (shrunk < 1 ? shrunk : 1) : 0;
    return {score, score};
  }

  Similarity similarity;
};

// Calls `visit` with the one of the above that computes `similarity`.
template <class Visit>
decltype(auto) with_measure(const Similarity& similarity, Visit visit) {
  if (similarity.measure == Measure::pearson) return visit(Pearson{similarity});
  if (similarity.is_plain_cosine()) return visit(Cosine{});
  return visit(WholeRows{similarity});
}

// A search with its measure, and what that measure needs of each row.
template <class M>
struct Measured {
  Measured(const Search& search, M measure) : search(search), measure(measure) {
    for (std::size_t row = 0; row < search.rows.size(); ++row) {
      const std::size_t size = search.rows[row].size();
      traits.push_back(measure.trait(search.summaries[row], size));
      centres.push_back(search.similarity.centre(search.summaries[row], size));
    }
  }

  const Search& search;
  M measure;
  std::vector<double> traits;
  std::vector<double> centres;
};

}  // namespace nearkin::NEARKIN_VARIANT
