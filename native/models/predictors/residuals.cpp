#include "models/predictors/residuals.hpp"

namespace nearkin {
namespace {

// Beyond this many raters of an item, more hardly change its predictions.
constexpr double sample_size = 256;
// What is added to each sum of weights: one neighbour with a cosine of 0.26 or a correlation of 0.17 counts for half.
constexpr float audience_damping = 3e-4f, agreement_damping = 3e-2f;

// Turns the square of the number of shared raters in a sample into that of all raters, over the item's raters.
float overlap_scale_of(Row raters, Row sample) {
  return sample.empty() ? 0 : float(raters.size()) / float(sample.size()) / float(sample.size());
}

std::size_t whole_steps(std::size_t columns) {
  return (columns + ResidualPanel::step - 1) / ResidualPanel::step * ResidualPanel::step;
}

}  // namespace

Residuals::Residuals(const Dataset& data, const Baseline& baseline, const Raters& raters)
    : data_(data),
      raters_(raters),
      unit_(baseline.spread() > 0 ? float(1 / baseline.spread()) : 1),
      centres_(data.ids(items).size()) {
  for (Index item = 0; item < centres_.size(); ++item) centres_[item] = float(baseline.of_item(item));
}

double Residuals::cost(const Dataset& data, Index item) {
  const Row raters = data.profiles(items)[item].ratings();
  double entries = 0;
  for (const Entry& rater : raters) entries += data.degrees(users)[rater.index];
  return entries * sample_size / std::max<double>(raters.size(), sample_size);
}

// Valid until the next call.
Row Residuals::sample_of(Row raters) {
  if (raters.size() <= sample_size) return raters;
  const auto hash_limit = std::uint32_t(std::ceil(0x1p32 * sample_size / raters.size()));
  sample_.resize(std::max(sample_.size(), raters.size()));
  Entry* end = sample_.data();
  for (const Entry& rater : raters) {
    *end = rater;
    end += raters_.hash(rater.index) < hash_limit;
  }
  return {sample_.data(), end};
}

void Residuals::take(Index item) {
  if (sums_.size() == 0) sums_ = Buffer<Sums>(centres_.size());
  std::size_t touched = 0;
  for (const Row row : added_) touched += row.size();
  if (4 * touched > sums_.size()) {
    std::fill(sums_.begin(), sums_.end(), Sums{});
  } else {
    for (const Row row : added_) {
      for (const Entry& entry : row) sums_[entry.index] = Sums{};
    }
  }
  added_.clear();

  item_ = item;
  const Row raters = data_.profiles(items)[item].ratings(), sample = sample_of(raters);
  for (const auto [user, rating] : sample) {
    const Row row = added_.emplace_back(data_.profiles(users)[user].ratings());
    const float bias = raters_.bias(user), own = residual({item, rating}, bias), unit = unit_;
    Sums* __restrict sums = sums_.data();
    const float* __restrict centres = centres_.data();
    for (const Entry& entry : row) {
      const float other = (entry.value - bias - centres[entry.index]) * unit;
      sums[entry.index] += Sums{own, own, other, 1} * Sums{other, own, other, 1};
    }
  }
  overlap_scale_ = overlap_scale_of(raters, sample);
}

float Residuals::audience_weight_of(Index other) const {
  const float shared = sums_[other][3];
  if (shared == 0 || other == item_) return 0;
  return audience_weight(shared, overlap_scale_, data_.profiles(items)[other].rated);
}

Residual Residuals::means_of(const WeightedSums& sums) const {
  return {float(sums.by_audience / (sums.audience + audience_damping) / unit_),
          float(sums.by_agreement / (sums.agreement + agreement_damping) / unit_)};
}

Residual Residuals::predict(Row ratings, float bias) const {
  WeightedSums totals;
  for (const Entry& entry : ratings) {
    const Sums sums = sums_[entry.index];
    if (sums[3] == 0 || entry.index == item_) continue;
    const float value = residual(entry, bias), audience = audience_weight_of(entry.index);
    const float agreement = agreement_weight(sums[0], sums[1], sums[2], sums[3]);
    totals.by_audience += audience * value, totals.audience += audience;
    totals.by_agreement += agreement * value, totals.agreement += agreement;
  }
  return means_of(totals);
}

std::vector<Entry> Residuals::trace(Row ratings, float bias) const {
  std::vector<Entry> causes;
  for (const Entry& entry : ratings)
    causes.push_back({entry.index, audience_weight_of(entry.index) * residual(entry, bias)});
  return causes;
}

// Only the history's items can be neighbours. So for many items it pays to lay out their raters' residuals first.
std::vector<Residual> Residuals::predict_each(std::span<const Index> asked, Row ratings, float bias, double most_work) {
  const double by_panels = cost_by_panels(asked, ratings);
  double one_by_one = double(asked.size()) * ratings.size();
  for (auto item = asked.begin(); item != asked.end() && one_by_one <= by_panels; ++item) {
    if (*item != no_index) one_by_one += cost(data_, *item);
  }
  afford(std::min(one_by_one, by_panels), most_work);

  std::vector<Residual> found(asked.size());
  if (one_by_one <= by_panels) {
    for (std::size_t at = 0; at < asked.size(); ++at) {
      if (asked[at] == no_index) continue;
      take(asked[at]);
      found[at] = predict(ratings, bias);
    }
    return found;
  }
  std::vector<WeightedSums> sums(asked.size());
  // A panel of rare items has few rows, and so is quick.
  std::vector<Entry> columns(ratings.begin(), ratings.end());
  std::ranges::sort(columns, {}, [this](Entry column) {
    return std::pair(data_.degrees(items)[column.index], data_.ids(items).ranks()[column.index]);
  });
  for (std::size_t end = columns.size(); end > 0;) {
    const std::size_t width = std::min(end, ResidualPanel::widest);
    end -= width;
    add_panel(asked, Row(columns).subspan(end, width), bias, sums);
  }
  std::ranges::transform(sums, found.begin(), [this](const WeightedSums& each) { return means_of(each); });
  return found;
}

// In ratings read by `take`. A rater, or a step of columns, takes under half as long as one of those.
double Residuals::cost_by_panels(std::span<const Index> asked, Row ratings) const {
  constexpr double steps_per_item = 8;  // to turn sums into weights
  double for_each_panel = data_.ids(users).size(), for_each_step = 0;
  const auto degrees = data_.degrees(items);
  for (const Index item : asked) {
    if (item == no_index) continue;
    for_each_panel += degrees[item];
    for_each_step += std::min<double>(degrees[item], sample_size) + steps_per_item;
  }
  const double steps = for_each_panel * std::ceil(double(ratings.size()) / ResidualPanel::widest) +
                       for_each_step * (whole_steps(ratings.size()) / ResidualPanel::step);
  return cost_of_cutting(data_, ratings) + steps / 2;
}

// The users who rated any of `ratings`. If few items are asked for, only those who are in their samples.
Mask Residuals::users_of_panel(std::span<const Index> asked, Row ratings) {
  const auto& profiles = data_.profiles(items);
  const std::size_t user_count = data_.ids(users).size();
  Mask found(user_count);
  for (const Entry& column : ratings) {
    for (const Entry& rater : profiles[column.index].ratings()) found.set(rater.index);
  }
  if (asked.size() * sample_size > 4 * user_count || 8 * asked.size() > centres_.size()) return found;
  Mask sampled(user_count);
  for (const Index item : asked) {
    for (const Entry& rater : item == no_index ? Row() : sample_of(profiles[item].ratings())) sampled.set(rater.index);
  }
  return found &= sampled;
}

// Adds `ratings`, which fit one panel, to the sums of each of `asked`.
void Residuals::add_panel(std::span<const Index> asked, Row ratings, float bias, std::span<WeightedSums> sums) {
  const auto& profiles = data_.profiles(items);
  const Mask has_row = users_of_panel(asked, ratings);
  Entry* of_users = of_users_.at_least(data_.ids(users).size());
  Index row_count = 0;
  has_row.for_each([&](Index user) { of_users[user] = {row_count++, raters_.bias(user)}; });

  const std::size_t width = whole_steps(ratings.size());
  const Buffer<float> rows(row_count * width);
  ResidualPanel panel{width, rows.data(), {}, {}, {}};
  std::ranges::fill(panel.raters, 1);
  for (std::size_t column = 0; column < ratings.size(); ++column) {
    const Index item = panel.items[column] = ratings[column].index;
    panel.raters[column] = std::max(profiles[item].rated, 1u);
    panel.residuals[column] = residual(ratings[column], bias);
    for (const auto [user, rating] : profiles[item].ratings()) {
      if (!has_row[user]) continue;
      const float value = residual({item, rating}, of_users[user].value);
      rows[of_users[user].index * width + column] = value == 0 ? -0.0f : value;
    }
  }

  const auto add_neighbours = residual_kernels().add_neighbours;
  std::vector<Entry> in_panel;
  for (std::size_t at = 0; at < asked.size(); ++at) {
    if (at + 4 < asked.size() && asked[at + 4] != no_index) fetch(profiles[asked[at + 4]].ratings());
    if (asked[at] == no_index) continue;
    const Row raters = profiles[asked[at]].ratings(), sample = sample_of(raters);
    if (in_panel.size() < sample.size()) in_panel.resize(sample.size());
    Entry* end = in_panel.data();
    for (const Entry& rater : sample) {
      *end = rater;
      end += has_row[rater.index];
    }
    const std::span<Entry> kept(in_panel.data(), end);
    if (kept.empty()) continue;
    const float centre = centres_[asked[at]], unit = unit_;
    for (Entry& rater : kept) {
      const auto [row, its_bias] = of_users[rater.index];
      rater = {row, (rater.value - its_bias - centre) * unit};
    }
    add_neighbours(panel, asked[at], kept, overlap_scale_of(raters, sample), sums[at]);
  }
}

}  // namespace nearkin
