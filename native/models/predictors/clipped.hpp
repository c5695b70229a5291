// Predictions as they are given out: clipped to the scale, with the baseline where the method has nothing.
#pragma once

#include "models/predictors/baseline.hpp"

namespace nearkin {

using Scale = std::pair<double, double>;

struct Ratings {
  std::vector<double> values;
  std::vector<std::uint8_t> from_baseline;
};

class ClippedPredictor {
 public:
  // Without a declared scale, the observed one is used.
  ClippedPredictor(std::shared_ptr<const Dataset> data, std::shared_ptr<const Baseline> baseline,
                   std::shared_ptr<const Predictor> predictor, std::optional<Scale> declared)
      : data_(std::move(data)),
        baseline_(std::move(baseline)),
        predictor_(std::move(predictor)),
        scale_(declared.value_or(Scale(baseline_->of_all_ratings().low, baseline_->of_all_ratings().high))) {}

  const Dataset& data() const { return *data_; }
  const Predictor& predictor() const { return *predictor_; }
  Scale scale() const { return scale_; }
  double clipped(float rating) const { return std::min(std::max<double>(rating, scale_.first), scale_.second); }

  Ratings rate(const History& history, std::span<const Index> items) const {
    return rate(items.size(),
                [&](const Predictor& by, std::span<float> ratings) { by.predict(history, items, ratings); });
  }

  Ratings rate(Pairs pairs, const Workers& workers) const {
    return rate(pairs[users].size(), [&](const Predictor& by, std::span<float> ratings) {
      by.predict_pairs(*data_, pairs, ratings, workers);
    });
  }

 private:
  template <class Request>
  Ratings rate(std::size_t count, Request request) const {
    std::vector<float> own(count), baselines(count);
    request(*predictor_, own);
    request(*baseline_, baselines);
    Ratings ratings{std::vector<double>(count), std::vector<std::uint8_t>(count)};
    for (std::size_t at = 0; at < count; ++at) {
      ratings.from_baseline[at] = std::isnan(own[at]);
      ratings.values[at] = clipped(std::isnan(own[at]) ? baselines[at] : own[at]);
    }
    return ratings;
  }

  std::shared_ptr<const Dataset> data_;
  std::shared_ptr<const Baseline> baseline_;
  std::shared_ptr<const Predictor> predictor_;
  Scale scale_;
};

}  // namespace nearkin
