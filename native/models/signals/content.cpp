#include "models/signals/content.hpp"

#include <array>
#include <stdexcept>

#include "kernels/kernels.hpp"

namespace nearkin {
namespace {

constexpr std::size_t all_terms = std::numeric_limits<std::size_t>::max();
constexpr std::size_t quick_latest = 3, quick_seeds = 12, quick_terms_of_item = 48, quick_terms = 256;

// Likes and dislikes that cancel leave a residue of rounding, which is no evidence.
constexpr double residue = 1e-6;

Row first(Row counts, std::size_t most) { return counts.first(std::min(counts.size(), most)); }

// The weighted sum of some items' unit vectors in one attribute.
class Sum {
 public:
  Sum(const Vectors& vectors, Row seeds, std::size_t terms_of_item = all_terms) : terms(quick_terms / 2) {
    double total = 0;
    for (const auto [item, weight] : seeds) {
      const auto [counts, slot] = vectors.terms->of(item);
      if (counts.empty()) continue;
      const double factor = weight * vectors.scale(slot);
      total += std::abs(weight);
      for (const auto [term, count] : first(counts, terms_of_item)) {
        const Index place = terms.intern(term);
        (place < values.size() ? values[place] : values.emplace_back()) += factor * count;
      }
    }
    // The lists lie far apart in memory, so they are looked up in a loop that waits for none of them.
    postings.resize(terms.size());
    for (Index place = 0; place < terms.size(); ++place) postings[place] = vectors.terms->postings(terms.key(place));
    rarities.resize(terms.size());
    for (Index place = 0; place < terms.size(); ++place) {
      values[place] *= rarities[place] = vectors.rarity(terms.key(place));
      norm += values[place] * values[place];
    }
    norm = std::sqrt(norm) > residue * total ? std::sqrt(norm) : 0;
  }

  // With an item's unit vector.
  double dot(const Vectors& vectors, Index item) const {
    const auto [counts, slot] = vectors.terms->of(item);
    double sum = 0;
    for (const auto [term, count] : counts) {
      if (const Index place = terms.find(term); place != no_index) sum += count * rarities[place] * values[place];
    }
    return sum == 0 ? 0 : sum * vectors.scale(slot);
  }

  Numbering terms;
  std::vector<double> values, rarities;
  std::vector<Row> postings;
  double norm = 0;
};

// An item's cosines to the rated items, summed with their ratings and without. Both lack the item's own scale.
struct CosineSums {
  double by_rating = 0, plain = 0;
};

// Cosines are dot products, so their sums over the history are dot products with two sums of vectors.
class RatedVectors {
 public:
  RatedVectors(const Vectors& vectors, Row rated, Row ones)
      : vectors_(vectors), plain_(vectors, ones), by_rating_(vectors, rated) {}

  bool is_empty() const { return plain_.norm == 0; }

  // `own` is the history's rating of the item, if it has one. An item is not its own neighbour.
  CosineSums of(Index index, const Entry* own) const {
    const Document item = vectors_.terms->of(index);
    if (item.counts.empty()) return {};
    const double own_scale = own ? vectors_.scale(item.slot) : 0, own_rating = own ? own->value : 0;
    CosineSums sums;
    for (const auto [term, count] : item.counts) {
      const Index place = plain_.terms.find(term);
      if (place == no_index) continue;
      const double value = count * plain_.rarities[place], others = plain_.values[place] - value * own_scale;
      if (others < negligible) continue;
      sums.by_rating += value * (by_rating_.values[place] - value * own_scale * own_rating);
      sums.plain += value * others;
    }
    return sums;
  }

  // By item, from the terms' postings. Those of the rated items count the item itself too.
  std::vector<CosineSums> of_all() const {
    std::vector<CosineSums> all(vectors_.terms->slots());
    for (Index place = 0; place < plain_.terms.size(); ++place) {
      if (place + 1 < plain_.terms.size()) fetch(plain_.postings[place + 1]);
      if (plain_.values[place] < negligible) continue;
      const double rarity = plain_.rarities[place];
      const double by_rating = rarity * by_rating_.values[place], plain = rarity * plain_.values[place];
      for (const auto [slot, count] : plain_.postings[place]) {
        all[slot].by_rating += count * by_rating;
        all[slot].plain += count * plain;
      }
    }
    std::vector<CosineSums> by_item(vectors_.terms->bound() + 1);  // the last is for any later item
    for (Index slot = 0; slot < all.size(); ++slot) {
      if (all[slot].plain != 0) by_item[vectors_.terms->moments(slot).item] = all[slot];
    }
    return by_item;
  }

 private:
  static constexpr double negligible = 1e-12;

  const Vectors& vectors_;
  Sum plain_, by_rating_;  // the same terms, in the same places
};

}  // namespace

ContentSignal::ContentSignal(std::shared_ptr<const Dataset> data, std::vector<Vectors> attributes,
                             std::size_t most_postings)
    : data_(std::move(data)), attributes_(std::move(attributes)), most_postings_(most_postings) {
  for (const Vectors& each : attributes_) {
    if (each.terms->bound() > data_->ids(items).size()) throw std::invalid_argument("the catalogue outgrows the data");
  }
}

std::vector<ContentSignal::Lead> ContentSignal::leads(Row seeds, std::size_t terms_of_item) const {
  std::vector<Lead> all;
  std::size_t work = 0;
  for (Index attribute = 0; attribute < attributes_.size(); ++attribute) {
    const Vectors& vectors = attributes_[attribute];
    const Sum profile(vectors, seeds, terms_of_item);
    for (Index place = 0; profile.norm > 0 && place < profile.terms.size(); ++place) {
      const Row postings = profile.postings[place];
      if (postings.size() > most_postings_) continue;
      const double value = profile.values[place] / profile.norm, weighted = vectors.weight * value;
      all.push_back({postings, weighted * profile.rarities[place], float(weighted * value), attribute});
      work += postings.size();
    }
  }
  if (work <= most_postings_) return all;

  // Heaviness is not negative, so its bits order it. Of equal terms the earlier wins.
  std::vector<std::uint64_t> order(all.size());
  for (Index at = 0; at < all.size(); ++at)
    order[at] = std::uint64_t(~std::bit_cast<Index>(all[at].heaviness)) << 32 | at;
  std::ranges::sort(order);
  std::size_t room = most_postings_;
  for (const std::uint64_t key : order) {
    Row& postings = all[Index(key)].postings;
    if (postings.size() > room) postings = {};
    room -= postings.size();
  }
  std::erase_if(all, [](const Lead& lead) { return lead.postings.empty(); });
  return all;
}

std::vector<Entry> ContentSignal::trace(const History& history, Index item) const {
  const std::vector<Entry> own = seeds(history);
  std::vector<Entry> causes;
  for (const Vectors& vectors : attributes_) {
    const Sum result(vectors, std::array{Entry{item, 1}});
    const double norm = result.norm > 0 ? Sum(vectors, own).norm : 0;
    if (norm == 0) continue;
    for (const auto [seed, weight] : own) {
      causes.push_back({seed, float(vectors.weight * weight * result.dot(vectors, seed) / norm)});
    }
  }
  return causes;
}

// It reads all ratings, since the strongest alone would leave out the dislikes.
std::vector<Entry> Content::seeds(const History& history) const {
  const Summary all = kernels().summarise(history.ratings);
  const bool varies = all.low < all.high;
  const auto weight = [&](float rating) { return varies ? float(rating - all.sum / history.ratings.size()) : 1; };
  std::vector<Entry> found;
  for (const auto [item, rating] : history.ratings) {
    if (weight(rating) != 0) found.push_back({item, weight(rating)});
  }
  Mask left_out;
  if (varies && history.subject != no_index) {
    for (const Entry& entry : data_->profiles(users)[history.subject].interactions()) left_out.set(entry.index);
  }
  for (const auto [item, value] : strongest(history.interactions)) {
    if (!left_out[item]) found.push_back({item, value * weight(all.high)});
  }
  // Sums then have one order, however the ids arrived.
  std::ranges::sort(found, {}, [ranks = data_->ids(items).ranks()](Entry seed) { return ranks[seed.index]; });
  return found;
}

void Content::score(const History& history, Evidence& evidence) const {
  const std::vector<Lead> all = leads(seeds(history), all_terms);
  std::vector<double> scores(all.empty() ? 0 : data_->ids(items).size()), dots;
  for (auto lead = all.begin(); lead != all.end();) {
    const Index attribute = lead->attribute;
    const Vectors& vectors = attributes_[attribute];
    dots.assign(vectors.terms->slots(), 0);
    for (; lead != all.end() && lead->attribute == attribute; ++lead) {
      const double factor = lead->factor;
      for (const auto [slot, count] : lead->postings) dots[slot] += factor * count;
    }
    for (Index slot = 0; slot < dots.size(); ++slot) {
      if (dots[slot] != 0) scores[vectors.terms->moments(slot).item] += dots[slot] * vectors.scale(slot);
    }
  }
  for (Index item = 0; item < scores.size(); ++item) {
    if (scores[item] > residue) evidence.own.push_back({item, float(scores[item])});
  }
  evidence.contributions.push_back({evidence.own, 1, {}});
}

std::vector<Entry> QuickContent::seeds(const History& history) const {
  std::vector<Entry> liked;
  for (const auto [item, rating] : strongest(history.ratings)) {
    if (rating >= history.mean) liked.push_back({item, preference_(rating, history.mean)});
  }
  std::ranges::copy(strongest(history.interactions), std::back_inserter(liked));
  const auto best = liked.begin() + std::min(liked.size(), quick_seeds);
  std::partial_sort(liked.begin(), best, liked.end(), [ranks = data_->ids(items).ranks()](Entry a, Entry b) {
    return a.value != b.value ? a.value > b.value : ranks[a.index] < ranks[b.index];
  });

  std::vector<Entry> found;
  std::size_t terms = 0;
  const auto add = [&](Entry seed) {
    if (terms >= quick_terms || found.size() == quick_seeds || find(found, seed.index)) return;
    found.push_back(seed);
    for (const Vectors& each : attributes_)
      terms += first(each.terms->of(seed.index).counts, quick_terms_of_item).size();
  };
  for (const Step& step : history.steps().first(std::min(history.steps().size(), quick_latest))) {
    const Entry* entry = find(liked, step.item);
    if (entry || !step.is_rating || step.value >= history.mean)
      add(entry ? *entry : Entry{step.item, step.weight(preference_, history.mean)});
  }
  std::for_each(liked.begin(), best, add);
  for (const Index item : history.disliked) add({item, -1});
  return found;
}

void QuickContent::score(const History& history, Evidence& evidence) const {
  if (attributes_.empty()) return;
  const std::vector<Lead> all = leads(seeds(history), quick_terms_of_item);
  evidence.own.reserve(most_postings_);
  for (const Lead& lead : all) __builtin_prefetch(lead.postings.data());
  for (const Lead& lead : all) {
    const Terms& terms = *attributes_[lead.attribute].terms;
    for (const Entry& entry : lead.postings) __builtin_prefetch(&terms.moments(entry.index));
  }
  for (const Lead& lead : all) {
    const Vectors& vectors = attributes_[lead.attribute];
    for (const auto [slot, count] : lead.postings) {
      evidence.own.push_back({vectors.terms->moments(slot).item, float(lead.factor * count * vectors.scale(slot))});
    }
  }
  evidence.contributions.push_back({evidence.own, 1, {}});
}

std::vector<double> QuickContent::similarities(const History& history, Row items) const {
  const std::vector<Entry> own = seeds(history);
  std::vector<double> scores(items.size());
  for (const Vectors& vectors : attributes_) {
    const Sum profile(vectors, own, quick_terms_of_item);
    for (std::size_t at = 0; profile.norm > 0 && at < items.size(); ++at)
      scores[at] += vectors.weight * profile.dot(vectors, items[at].index) / profile.norm;
  }
  return scores;
}

void ContentPredictor::predict(const History& history, std::span<const Index> items, std::span<float> ratings) const {
  const Row rated = history.ratings;
  std::vector<Entry> ones;
  Numbering places(rated.size());
  for (const Entry& entry : rated) {
    ones.push_back({entry.index, 1});
    places.intern(entry.index);
  }
  std::vector<const Entry*> own_ratings(items.size());
  for (std::size_t at = 0; at < items.size(); ++at) {
    if (const Index place = places.find(items[at]); place != no_index) own_ratings[at] = &rated[place];
  }
  std::vector<double> sums(items.size()), weights(items.size());
  for (const Vectors& vectors : attributes_) {
    const RatedVectors profile(vectors, rated, ones);
    if (profile.is_empty()) continue;
    // Reading all postings costs about as much as looking up the terms of a tenth of the items.
    const bool asks_for_many = 10 * items.size() > vectors.terms->bound();
    const std::vector<CosineSums> all = asks_for_many ? profile.of_all() : std::vector<CosineSums>();
    for (std::size_t at = 0; at < items.size(); ++at) {
      const Entry* own = own_ratings[at];
      const CosineSums found =
          asks_for_many && !own ? all[std::min<std::size_t>(items[at], all.size() - 1)] : profile.of(items[at], own);
      if (found.plain == 0) continue;
      sums[at] += vectors.weight * found.by_rating / found.plain;
      weights[at] += vectors.weight;
    }
  }
  for (std::size_t at = 0; at < items.size(); ++at) {
    ratings[at] = weights[at] > 0 ? float(sums[at] / weights[at]) : no_rating;
  }
}

std::vector<Entry> ContentPredictor::trace(const History& history, Index item) const {
  std::vector<Entry> causes;
  for (const Vectors& vectors : attributes_) {
    const Sum result(vectors, std::array{Entry{item, 1}});
    const std::size_t begin = causes.size();
    double total = 0;
    for (const auto [own, rating] : history.ratings) {
      const double cosine = own == item ? 0 : result.dot(vectors, own);
      if (cosine > 0) causes.push_back({own, float(vectors.weight * cosine * (rating - history.mean))});
      total += cosine;
    }
    for (Entry& cause : std::span(causes).subspan(begin)) cause.value /= float(total);
  }
  return causes;
}

}  // namespace nearkin
