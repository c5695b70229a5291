// What the scatter kernel adds up for each other row, and how it finds the best of those sums.
#pragma once

#include "kernels/measures.hpp"
#include "kernels/select.hpp"

namespace nearkin::NEARKIN_VARIANT {

// The rows that light rows are compared with. Entries of the columns give places in the other arrays.
struct OtherRows {
  Row column(Index index) const { return given.empty() ? transposed[index] : given[index]; }

  std::span<const Row> given;  // the search's own columns, or none
  Groups<Entry> transposed;
  std::vector<Index> rows, ranks;
  std::vector<double> traits, centres;
  std::vector<float> min_scores;  // the score that a target needs to be offered to each row; empty if none is to be
  bool is_triangular = false;     // each row is compared only with the places before its own, and offered to those
};

// The measure's own sums, for any values. Every sum is scored.
template <class M>
class PlainSums {
 public:
  using Sum = typename M::Sums;
  // A row that touches less than this share of the places keeps a list of them. Other rows scan all places.
  static constexpr double sparse_share = 0.25;

  PlainSums(const Measured<M>& job, const OtherRows& others) : job_(&job), others_(&others) {
    if (others.min_scores.empty()) return;
    min_scores_ = Buffer<float>(others.min_scores.size() + block);
    std::ranges::copy(others.min_scores, min_scores_.begin());
  }

  // Turns the values of the row at `place` into those that the columns hold.
  auto encoder(Index) const {
    return [](float value) { return value; };
  }

  // Adds the products of one value of the row at `place`.
  auto adder(Index place, float value) const {
    const double* centres = others_->centres.data();
    return [centres, own = value - centres[place]](Sum& sum, const Entry& other) {
      M::add(sum, own, M::terms == Terms::dot ? other.value : other.value - centres[other.index]);
    };
  }

  // Adds the best of `sums` to `found`, and offers the row at `place` to those that want it.
  // The sums are those of the places in `touched`, or of all places if that is null.
  void select(Index place, std::span<const Sum> sums, const Index* touched, Shortlist& found, Floor& floor) {
    const OtherRows& others = *others_;
    const Search& search = job_->search;
    const std::size_t count = sums.size();
    const double* traits = gather(others.traits.data(), touched, count, touched_traits_);
    float *scores = scores_.at_least(count + block), *weights = weights_.at_least(count);
    score(others.traits[place], sums.data(), traits, count, scores, weights);

    const auto place_of = [touched](std::size_t at) { return touched ? touched[at] : at; };
    const std::span<const Index> best = best_places(scores, count, search.keep, floor);
    found.append(best.size(), [&](std::size_t at) {
      return Candidate{scores[best[at]], others.ranks[place_of(best[at])], weights[best[at]]};
    });
    if (others.min_scores.empty()) return;

    const float* min_scores = gather(min_scores_.data(), touched, count, touched_min_scores_);
    const auto bars = [=](std::size_t at) { return load<Ints>(min_scores + at); };
    const std::span<const Index> takers = places_reaching(scores, count, bars, takers_);
    for (const Index at : takers) prefetch(&search.pools[others.rows[place_of(at)]]);
    for (const Index at : takers) {
      const Candidate target{scores[at], others.ranks[place], weights[at]};
      Pool& pool = search.pools[others.rows[place_of(at)]];
      const Floor other_floor = pool.floor.load(std::memory_order_relaxed);
      min_scores_[place_of(at)] = other_floor.score;
      if (other_floor.admits(target)) offer(pool, {&target, 1}, search.keep);
    }
  }

 private:
  template <class T>
  static const T* gather(const T* values, const Index* touched, std::size_t count, Buffer<T>& scratch) {
    if (!touched) return values;
    T* gathered = scratch.at_least(count + block);
    for (std::size_t at = 0; at < count; ++at) gathered[at] = values[touched[at]];
    return gathered;
  }

  void score(double trait, const Sum* __restrict sums, const double* __restrict traits, std::size_t count,
             float* __restrict scores, float* __restrict weights) const {
    const M measure = job_->measure;
    for (std::size_t at = 0; at < count; ++at) {
      const Scored scored = measure.score(sums[at], trait, traits[at]);
      scores[at] = scored.score;
      weights[at] = scored.weight;
    }
    std::fill_n(scores + count, block, 0.0f);
  }

  const Measured<M>* job_;
  const OtherRows* others_;
  Buffer<float> scores_, weights_;
  Buffer<float> min_scores_;  // this thread's copy, which rises as it learns of higher floors
  Buffer<float> touched_min_scores_;
  Buffer<double> touched_traits_;
  std::vector<Index> takers_;
};

// Cosine of whole and half values, in a complete search. The columns hold each value times an integer factor, which
// is its row's scale, enlarged and rounded up. A sum is then nearly proportional to its score, so the best are found
// among the sums themselves. Only those are scored, and dividing by the factor gives their exact dot products.
class ScaledSums {
 public:
  using Sum = std::int32_t;
  static constexpr double sparse_share = 0.125;
  // Up to this sum of squares in a row, every factor is over 128, and so within 1% of proportion.
  static constexpr double most_squares = 1 << 21;

  // No dot product exceeds the product of the two norms, which keeps each sum near or below 2 ** 30.
  ScaledSums(const Measured<Cosine>& job, const OtherRows& others) : others_(&others), keep_(job.search.keep) {
    double least_scale = 1;
    for (const double scale : others.traits) least_scale = scale > 0 ? std::min(least_scale, scale) : least_scale;
    gain_ = (1 << 28) * least_scale;
    excess_ = 1 + 1 / (gain_ * least_scale) + rounding;
  }

  auto encoder(Index place) const {
    return
        [factor = factor(others_->traits[place])](float value) { return std::bit_cast<float>(halves(value) * factor); };
  }

  auto adder(Index, float value) const {
    return [own = halves(value)](Sum& sum, const Entry& other) { sum += own * bits(other.value); };
  }

  void select(Index place, std::span<const Sum> sums, const Index* touched, Shortlist& found, Floor& floor) {
    const double* scales = others_->traits.data();
    const Index* ranks = others_->ranks.data();
    const double scale = scales[place];
    if (scale == 0) return;
    // A sum is from 1 to `excess_` times its score times this.
    const double unit = 4 * gain_ / scale;
    const auto least_sum = [&] { return std::max(1, Sum(floor.score * unit * (1 - rounding))); };
    const Sum low = least_sum(), bar = rough_threshold(sums.data(), sums.size(), keep_, low);
    if (bar > low) floor.raise({float(bar / (unit * excess_)), no_index});
    const auto best = places_reaching(sums.data(), sums.size(), all_at(least_sum()), best_);

    const std::size_t count = best.size();
    Sum* best_sums = sums_.at_least(count);
    double* best_scales = scales_.at_least(count);
    Index* best_ranks = ranks_.at_least(count);
    for (std::size_t at = 0; at < count; ++at) {
      const Index other = touched ? touched[best[at]] : best[at];
      best_sums[at] = sums[best[at]];
      best_scales[at] = scales[other];
      best_ranks[at] = ranks[other];
    }
    found.append(count, [=, this](std::size_t at) {
      const Scored scored = Cosine::score(best_sums[at] / (4.0 * factor(best_scales[at])), scale, best_scales[at]);
      return Candidate{scored.score, best_ranks[at], scored.weight};
    });
  }

 private:
  static constexpr double rounding = 1e-6;  // more than float32 changes a score by

  static Sum halves(float value) { return Sum(2 * value); }
  Sum factor(double scale) const { return Sum(gain_ * scale) + 1; }

  const OtherRows* others_;
  std::size_t keep_;
  double gain_, excess_;
  std::vector<Index> best_;
  Buffer<Index> ranks_;
  Buffer<Sum> sums_;
  Buffer<double> scales_;
};

}  // namespace nearkin::NEARKIN_VARIANT
