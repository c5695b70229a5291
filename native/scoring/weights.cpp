#include "scoring/weights.hpp"

namespace nearkin {
namespace {

// To 10 significant bits, so that it seldom changes.
float rounded(double value) {
  int exponent;
  const double fraction = std::frexp(value, &exponent);
  return float(std::ldexp(std::round(fraction * 1024), exponent - 10));
}

// What is popular now: the recent users that training counted, and all who came since.
float recent_popularity(float degree, std::span<const float> facts) {
  constexpr float weight_of_old_users = 0.02f;
  const float old_users = std::min(facts[users_in_all], degree);
  return degree + (std::min(facts[users_lately], old_users) - (1 - weight_of_old_users) * old_users);
}

// Cosine and popularity count who rated an item, and not whether they liked it.
float discount(const Profile& profile, Preference preference, double mean) {
  constexpr float least = 0.02f;  // it stays eligible
  if (profile.rated == 0) return 1;
  // Each interaction, and one imaginary user, count as an average rating.
  const double others = profile.interactions().size() + 1;
  return std::max(preference.liking(float((profile.of_ratings.sum + others * mean) / (profile.rated + others))), least);
}

}  // namespace

ResultWeights::ResultWeights(const Dataset& data, Side side, const ItemRecords& records)
    : popularity(data.copy_of_degrees(side)) {
  if (side == items) {
    records.listed().for_each(
        [&](Index item) { popularity.at(item) = std::max(popularity.at(item), least_popularity); });
    records.hidden().for_each([&](Index item) { popularity.at(item) = 0; });
  }
  multipliers.resize(popularity.size());
  std::ranges::transform(popularity, multipliers.begin(), [](float degree) { return degree > 0 ? 1.0f : 0.0f; });
  find_top();
}

ResultWeights::ResultWeights(const Dataset& data, std::shared_ptr<const ItemRecords> records, Preference preference,
                             std::shared_ptr<const FeatureModels> models, const ResultWeights* earlier)
    : cold_items(std::make_shared<Mask>()),
      basis_{std::move(records), std::move(models)},
      profiles_(data.profiles(items)) {
  if (preference.liking(data.totals().usual_range().lowest_rating) < 1) {
    basis_.slope = preference.slope;
    basis_.offset = preference.offset;
    basis_.mean = rounded(data.totals().mean());
  }
  const std::size_t size = profiles_.size();
  const bool continues = earlier && earlier->basis_ == basis_ && earlier->popularity.size() <= size;
  for (const auto values : {&ResultWeights::popularity, &ResultWeights::multipliers}) {
    (this->*values).reserve(size);
    if (continues) this->*values = earlier->*values;
    (this->*values).resize(size);
  }
  if (continues && earlier->cold_items) {
    *cold_items = *earlier->cold_items;
    cold_count_ = earlier->cold_count_;
  }
  const Paged<Profile> none;
  profiles_.for_each_unshared(continues ? earlier->profiles_ : none, [this](Index item) { weigh(item); });
  if (cold_count_ == 0) cold_items = nullptr;
  find_top();
}

void ResultWeights::weigh(Index item) {
  const Profile& profile = profiles_[item];
  const FeatureModels* models = basis_.models.get();
  const std::span<const float> facts = models ? models->facts_of(item) : std::span<const float>();
  const float degree = profile.all().size();

  const bool is_cold = models && degree > (facts.empty() ? 0 : 2 * facts[users_in_all]);
  if (is_cold != (*cold_items)[item]) {
    cold_count_ += is_cold ? 1 : -1;
    cold_items->set(item, is_cold);
  }
  float users = !facts.empty() && models->has_times ? recent_popularity(degree, facts) : degree;
  if (basis_.records->listed()[item]) users = std::max(users, least_popularity);
  const bool is_eligible = users > 0 && !basis_.records->hidden()[item];
  multipliers[item] = is_eligible ? discount(profile, {basis_.slope, basis_.offset}, basis_.mean) : 0;
  popularity[item] = users * multipliers[item];
}

// Popularity is not negative, so its bits order it, and the greatest of integers vectorises. With several lanes, no
// step waits for the one before it.
void ResultWeights::find_top() {
  constexpr std::size_t lanes = 32;
  const auto bits = [this](std::size_t at) { return std::bit_cast<std::int32_t>(popularity[at]); };
  std::array<std::int32_t, lanes> tops{};
  std::size_t at = 0;
  for (; at + lanes <= popularity.size(); at += lanes) {
    for (std::size_t lane = 0; lane < lanes; ++lane) tops[lane] = std::max(tops[lane], bits(at + lane));
  }
  for (; at < popularity.size(); ++at) tops[0] = std::max(tops[0], bits(at));
  top_popularity = std::max(top_popularity, std::bit_cast<float>(std::ranges::max(tops)));
}

}  // namespace nearkin
