#include "models/predictors/blend.hpp"

#include <numeric>

namespace nearkin {

RatingBlend::Parts RatingBlend::parts_of(Index item, float bias, float factors, float content,
                                         Residual residual) const {
  const std::size_t rated = data_->profiles(items)[item].rated;
  const float baseline = float(baseline_->of_item(item)) + bias;
  // Content knows nothing of the item's own ratings, so it is measured from the user's part of the baseline alone.
  const float by_content = std::isnan(content) ? 0 : content - (float(baseline_->mean()) + bias);
  return {rated == 0 && std::isnan(content) ? no_rating : baseline,
          {std::isnan(factors) ? 0 : factors - baseline, residual.by_audience, residual.by_agreement, by_content,
           by_content * float(Baseline::shrinkage / (rated + Baseline::shrinkage))}};
}

float RatingBlend::sum(const Parts& parts) const {
  return parts.baseline + std::inner_product(weights_.begin(), weights_.end(), parts.terms.begin(), 0.0f);
}

void RatingBlend::predict(const History& history, std::span<const Index> asked, std::span<float> ratings) const {
  std::ranges::fill(ratings, no_rating);
  if (history.ratings.empty()) return;
  const float bias = float(baseline_->user_bias(history.ratings));
  const auto residuals = Residuals(*data_, *baseline_, raters_).predict_each(asked, history.ratings, bias, most_work_);

  std::vector<float> factors(asked.size()), content(asked.size(), no_rating);
  factors_->predict(history, asked, factors);
  if (content_) content_->predict(history, asked, content);
  for (std::size_t at = 0; at < asked.size(); ++at) {
    if (asked[at] != no_index) ratings[at] = sum(parts_of(asked[at], bias, factors[at], content[at], residuals[at]));
  }
}

// Each item is compared with the others once, for all of its pairs.
std::vector<RatingBlend::Parts> RatingBlend::parts(Pairs pairs, const Workers& workers) const {
  const std::size_t size = data_->ids(items).size(), count = pairs[items].size();
  const Groups<Index> by_item = places_by(pairs[items], size);
  double work = 0;
  for (Index item = 0; item < size; ++item) work += by_item[item].empty() ? 0 : Residuals::cost(*data_, item);
  for (const Index user : pairs[users]) work += user == no_index ? 0 : data_->profiles(users)[user].rated;
  afford(work, most_work_);

  std::vector<float> factors(count), content(count, no_rating);
  factors_->predict_pairs(*data_, pairs, factors, workers);
  if (content_) content_->predict_pairs(*data_, pairs, content, workers);

  std::vector<Parts> parts(count, {no_rating, {}});
  std::vector<std::optional<Residuals>> of_workers(workers.threads());
  workers.run(size, 64, [&](unsigned worker, std::size_t item, std::size_t end) {
    Residuals& residuals =
        of_workers[worker] ? *of_workers[worker] : of_workers[worker].emplace(*data_, *baseline_, raters_);
    for (; item < end; ++item) {
      if (!by_item[item].empty()) residuals.take(Index(item));
      for (const Index at : by_item[item]) {
        const Index user = pairs[users][at];
        const Row rated = user == no_index ? Row() : data_->profiles(users)[user].ratings();
        if (rated.empty()) continue;
        const float bias = raters_.bias(user);
        parts[at] = parts_of(Index(item), bias, factors[at], content[at], residuals.predict(rated, bias));
      }
    }
  });
  return parts;
}

void RatingBlend::predict_pairs(const Dataset&, Pairs pairs, std::span<float> ratings, const Workers& workers) const {
  std::ranges::transform(parts(pairs, workers), ratings.begin(), [this](const Parts& each) { return sum(each); });
}

// The neighbours' explanation is the easiest to read. If they have none, the factors give one.
std::vector<Entry> RatingBlend::trace(const History& history, Index item) const {
  Residuals residuals(*data_, *baseline_, raters_);
  residuals.take(item);
  std::vector<Entry> causes = residuals.trace(history.ratings, float(baseline_->user_bias(history.ratings)));
  return std::ranges::any_of(causes, [](Entry cause) { return cause.value > 0; }) ? causes
                                                                                  : factors_->trace(history, item);
}

}  // namespace nearkin
