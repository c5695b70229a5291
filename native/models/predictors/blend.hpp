// The default prediction: the baseline, plus a weighted sum of the corrections from factors, neighbours and content.
#pragma once

#include "models/predictors/residuals.hpp"

namespace nearkin {

class RatingBlend : public Predictor {
 public:
  // Factors, the two parts of a Residual, content, and content weighted by how few ratings the item has.
  using Terms = std::array<float, 5>;
  struct Parts {
    float baseline;  // NaN where the blend has nothing
    Terms terms;
  };

  // `content` may be null. A call may read `most_work` ratings.
  RatingBlend(std::shared_ptr<const Dataset> data, std::shared_ptr<const Baseline> baseline,
              std::shared_ptr<const Predictor> factors, std::shared_ptr<const Predictor> content, Terms weights,
              double most_work)
      : data_(std::move(data)),
        baseline_(std::move(baseline)),
        factors_(std::move(factors)),
        content_(std::move(content)),
        weights_(weights),
        most_work_(most_work),
        raters_(*data_, *baseline_) {}

  const Dataset& data() const { return *data_; }
  std::vector<Parts> parts(Pairs pairs, const Workers& workers) const;

  void predict(const History& history, std::span<const Index> items, std::span<float> ratings) const override;
  void predict_pairs(const Dataset&, Pairs pairs, std::span<float> ratings, const Workers& workers) const override;
  std::vector<Entry> trace(const History& history, Index item) const override;

 private:
  Parts parts_of(Index item, float bias, float factors, float content, Residual residual) const;
  float sum(const Parts& parts) const;

  std::shared_ptr<const Dataset> data_;
  std::shared_ptr<const Baseline> baseline_;
  std::shared_ptr<const Predictor> factors_, content_;
  Terms weights_;
  double most_work_;
  Raters raters_;
};

}  // namespace nearkin
