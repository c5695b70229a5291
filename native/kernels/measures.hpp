// The measures: what each sums over the entries that two rows share, and how the sums become a score.
//
// Sums are float64 or exact integers, and scores are rounded to float32 once. So the kernel, the instruction set and
// the order of the entries all but never change a bit of a score, and equal similarities are real ties.
#pragma once

#include "kernels/vectors.hpp"

namespace nearkin::NEARKIN_VARIANT {

struct Scored {
  float score;
  float weight;
};

struct Cosine {
  static constexpr bool centred = false;
  using Sums = double;

  // The one number that scoring needs of a row, and the value of it that makes all the row's scores 0.
  static double trait(const Summary& row, std::size_t) { return cosine_scale(row); }
  static constexpr double masked = 0;

  static void add(Sums& dot, double own, double other) { dot += own * other; }

  Scored score(Sums dot, double scale, double other_scale) const {
    return {scaled_score(float(dot), scale, other_scale), float(dot)};
  }
};

struct Pearson {
  static constexpr bool centred = true;
  struct Sums {
    double dot, own_squares, other_squares, shared;
  };

  // The variance that rounding ratings to float32 can cause. No more than this is no variance.
  static double trait(const Summary& row, std::size_t size) {
    return size ? 1e-12 * row.squares / size + 1e-60 : masked;
  }
  static constexpr double masked = 1e100;

  static void add(Sums& sums, double own, double other) {
    sums.dot += own * other;
    sums.own_squares += own * own;
    sums.other_squares += other * other;
    sums.shared += 1;
  }

  Scored score(const Sums& sums, double noise, double other_noise) const {
    const double spread = std::sqrt(sums.own_squares * sums.other_squares);
    // A dot product this far below the spread is what is left when its terms cancel.
    const bool positive = (sums.own_squares > sums.shared * noise) & (sums.other_squares > sums.shared * other_noise) &
                          (sums.dot > 1e-6 * spread);
    const float shrunk = float(sums.dot * sums.shared / (spread * (sums.shared + shrinkage)));
    const float score = positive ? (shrunk < 1 ? shrunk : 1) : 0;
    return {score, score};
  }

  double shrinkage;
};

// A search with its measure, and what that measure needs of each row.
template <class M>
struct Measured {
  Measured(const Search& search, M measure) : search(search), measure(measure) {
    for (std::size_t row = 0; row < search.rows.size(); ++row) {
      const std::size_t size = search.rows[row].size();
      traits.push_back(M::trait(search.summaries[row], size));
      centres.push_back(M::centred && size ? search.summaries[row].sum / size : 0);
    }
  }

  const Search& search;
  M measure;
  std::vector<double> traits;
  std::vector<double> centres;
};

}  // namespace nearkin::NEARKIN_VARIANT
