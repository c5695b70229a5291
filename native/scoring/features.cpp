#include "scoring/features.hpp"

#include <utility>

#include "data/taste.hpp"

namespace nearkin {
namespace {

// The ways of weighing the recent events of a history.
enum Weighting : std::size_t { last, before_last, fast_decay, slow_decay, in_session, goals, weighting_count };
using Weights = std::array<float, weighting_count>;

// Each weighting is read in every link of the transitions, and in two more tables.
constexpr std::size_t by_cosine = link_count, by_learned = link_count + 1, table_count = link_count + 2;

// Where each feature is in a candidate's row.
enum Feature : std::size_t {
  by_weighting = 0,
  share_of_top = by_weighting + weighting_count * table_count,  // of each source
  signal_score = share_of_top + source_count,                   // of each source
  blend_score = signal_score + source_count,
  blend_rank,
  spectral_band,                          // three of them
  cosine_to_history = spectral_band + 3,  // in the embeddings by users
  cosine_to_recent,                       // likewise
  cosine_in_sequence,                     // for the first four weightings
  item_fact = cosine_in_sequence + 4,
  item_users = item_fact + fact_count,
  item_rating,
  own_events,  // of each role that is taste
  own_strength = own_events + 3,
  own_moments,
  own_in_weighting,  // for each weighting
  own_moments_back = own_in_weighting + weighting_count,
  own_days_back,
  own_share_of_moments,
  features_in_use,
};
static_assert(features_in_use <= feature_count);

// The context is the greatest value of each feature among the new candidates, and then these.
enum Context : std::size_t {
  history_size = feature_count,
  step_count,
  moment_count,
  share_of_repeats,
  is_anonymous,
  session_size,
  last_moment_size,
  days_before_last,
  days_covered,
  share_of_goals,
  mean_rating,
  context_in_use,
};
static_assert(context_in_use <= context_count);

constexpr std::array<std::size_t, 4> band_ends{0, 32, 96, Embeddings::most_rank};
constexpr std::size_t items_in_weightings = 40, moments_in_weightings = 20;

const std::array<float, 256> link_values = [] {
  std::array<float, 256> values;
  for (std::size_t byte = 0; byte < values.size(); ++byte) values[byte] = decode_link(byte);
  return values;
}();

// `other` for what describes the query.
Source source_of_input(std::size_t input) {
  if (input >= feature_count + history_size) return Source::other;
  const std::size_t feature = input % feature_count;
  if (feature < share_of_top) {
    const std::size_t table = feature % table_count;
    return table == by_cosine ? Source::items : table == by_learned ? Source::learned : Source::follows;
  }
  if (feature < blend_score) return Source((feature - share_of_top) % source_count);
  if (feature < spectral_band) return Source::other;
  if (feature < item_fact) return Source::low_rank;
  if (feature <= item_fact + std::size_t(users_this_season) || feature == item_fact + std::size_t(youth))
    return Source::trending;
  return feature < own_events ? Source::favourites : Source::again;
}

}  // namespace

std::unique_ptr<Network> without_source(const Network& network, Source source) {
  auto without = std::make_unique<Network>(network);
  for (std::size_t input = 0; input < input_count; ++input) {
    if (source_of_input(input) == source) without->scaling.gain[input] = 0;
  }
  without->find_used_features();
  return without;
}

FeatureModels::FeatureModels(std::shared_ptr<const Sparse> learned, std::shared_ptr<const Sparse> transitions,
                             std::span<const std::uint8_t> links, std::shared_ptr<const Embeddings> by_users,
                             std::shared_ptr<const Embeddings> by_sequence, std::span<const float> facts)
    : learned(learned),
      transitions(transitions),
      links(links.begin(), links.end()),
      by_users(by_users),
      by_sequence(by_sequence),
      facts(facts.begin(), facts.end()) {
  const auto is_sound = [](float fact) { return fact >= 0 && fact < 1e12f; };
  if (links.size() != link_count * transitions->start(transitions->size()) || facts.size() % fact_count ||
      !std::ranges::all_of(facts, is_sound))
    throw std::invalid_argument("the ranker's tables do not fit each other");
  for (std::size_t at = users_lately; at < facts.size(); at += fact_count) has_times |= facts[at] > 0;
}

// Fills in the features of one query.
class FeatureExtractor::Query {
 public:
  Query(const FeatureExtractor& owner, const History& history, const Candidates& candidates, Features& features)
      : owner_(owner),
        data_(*owner.data_),
        models_(*owner.models_),
        history_(history),
        candidates_(candidates),
        features_(features),
        places_(place_table(data_.ids(items).size())) {
    features.rows.assign(candidates.items.size() * feature_count, 0);
    features.context.fill(0);
    for (std::size_t at = 0; at < candidates.items.size(); ++at) places_[candidates.items[at]] = at + 1;
  }
  ~Query() {
    for (const Index item : candidates_.items) places_[item] = 0;
  }

  void run() {
    for (const Index item : candidates_.items) prefetch(models_.facts_of(item).data());
    weigh_recent_items();
    if (history_.steps().empty() && !history_.has_only_goals) weigh_by_role();
    from_tables();
    from_blend();
    from_embeddings_by_users();
    from_embeddings_by_sequence();
    from_items();
    from_own_events();
    describe_query();
  }

 private:
  struct Recent {
    Index item;
    Weights weights;
  };

  // For each item, its place among the candidates plus 1. All zero between queries.
  static std::uint8_t* place_table(std::size_t size) {
    static_assert(2 * Candidates::most < 256);
    thread_local Buffer<std::uint8_t> table;
    return table.at_least(size);
  }

  float* row(std::size_t candidate) const { return &features_.rows[candidate * feature_count]; }
  float* row_of(Index item) const { return places_[item] ? row(places_[item] - 1) : nullptr; }

  // The weightings of each event, which also give the features of the candidates that are the user's own.
  void weigh_recent_items() {
    float fast = 1, slow = 1;
    Index back = 0;
    for (const Step& step : history_.steps()) {
      for (; back < step.back; ++back) fast *= 0.6f, slow *= 0.9f;
      const float weight = step.weight(owner_.preference_, history_.mean);
      const bool is_goal = step.role == history_.goal_role && !history_.has_only_goals;
      const Weights weights{weight * (back == 0),
                            weight * (back == 1),
                            weight * (back < 16) * fast,
                            weight * slow,
                            weight * (step.is_in_session && history_.subject != no_index),
                            weight * is_goal};
      auto known = std::ranges::find(recent_, step.item, &Recent::item);
      const bool has_room = recent_.size() < items_in_weightings && (back < moments_in_weightings || is_goal);
      if (known == recent_.end() && has_room) known = recent_.insert(known, {step.item, {}});
      for (std::size_t weighting = 0; known != recent_.end() && weighting < weighting_count; ++weighting)
        known->weights[weighting] += weights[weighting];

      float* own = candidates_.new_count < candidates_.items.size() ? row_of(step.item) : nullptr;
      if (!own) continue;
      for (std::size_t weighting = 0; weighting < weighting_count; ++weighting)
        own[own_in_weighting + weighting] += weights[weighting];
      own[own_moments] += 1;
      own[own_moments_back] = std::max(own[own_moments_back], 1.0f / (1 + back));
      own[own_days_back] = std::max(own[own_days_back], 1 / (1 + step.days));
    }
  }

  // Without times, the roles take the places of the first weightings.
  void weigh_by_role() {
    std::vector<Entry> strongest_first(history_.interactions.begin(), history_.interactions.end());
    const auto end = strongest_first.begin() + std::min(strongest_first.size(), items_in_weightings);
    std::partial_sort(strongest_first.begin(), end, strongest_first.end(), [&](Entry a, Entry b) {
      return a.value != b.value ? a.value > b.value
                                : data_.ids(items).ranks()[a.index] < data_.ids(items).ranks()[b.index];
    });
    for (const Entry& entry : std::span(strongest_first.begin(), end)) {
      Recent& recent = recent_.emplace_back(Recent{entry.index, {}});
      for_each_taste_event(data_, history_.events_on(entry.index),
                           [&](const Event& event) { recent.weights[std::size_t(data_.role(event))] = 1; });
    }
  }

  // Visits the entries of a table's row that name a candidate. Finding them first takes no branch.
  template <class Visit>
  void for_each_hit(Row entries, Visit visit) const {
    constexpr std::size_t chunk = 256;
    const std::uint8_t* places = places_;
    float* rows = row(0);
    for (std::size_t start = 0; start < entries.size(); start += chunk) {
      Index hits[chunk + 1];
      std::size_t count = 0;
      for (std::size_t at = start, end = std::min(entries.size(), start + chunk); at < end; ++at) {
        hits[count] = at;
        count += places[entries[at].index] != 0;
      }
      for (const Index at : std::span(hits, count))
        visit(at, rows + (places[entries[at].index] - 1) * feature_count + by_weighting);
    }
  }

  const std::uint8_t* links_of(Index item) const {
    return models_.links.data() + models_.transitions->start(item) * link_count;
  }

  void fetch_tables(Index item) const {
    const Row linked = (*models_.transitions)[item];
    for (std::size_t at = 0; at < linked.size(); at += line_bytes / sizeof(Entry)) prefetch(&linked[at]);
    for (std::size_t at = 0; at < linked.size() * link_count; at += line_bytes) prefetch(links_of(item) + at);
  }

  void from_tables() {
    for (std::size_t at = 0; at < recent_.size(); ++at) {
      if (at + 1 < recent_.size()) fetch_tables(recent_[at + 1].item);
      from_tables(recent_[at].item, recent_[at].weights);
    }
  }

  void from_tables(Index item, const Weights& weights) {
    // Most items are in only one or two weightings.
    struct {
      std::size_t offset;
      float weight;
    } weightings[weighting_count];
    std::size_t count = 0;
    for (std::size_t weighting = 0; weighting < weighting_count; ++weighting) {
      if (weights[weighting] != 0) weightings[count++] = {weighting * table_count, weights[weighting]};
    }
    const auto add = [&](float* features, float value) {
      for (const auto [offset, weight] : std::span(weightings, count)) features[offset] += weight * value;
    };
    const Row linked = (*models_.transitions)[item], learned = (*models_.learned)[item];
    const Row similar = owner_.cosine_->neighbours(item);
    const std::uint8_t* links = linked.empty() ? nullptr : links_of(item);
    for_each_hit(linked, [&](std::size_t at, float* features) {
      float values[table_count] = {};
      for (std::size_t link = 0; link < link_count; ++link) values[link] = link_values[links[at * link_count + link]];
      for (const auto [offset, weight] : std::span(weightings, count)) {
        for (std::size_t table = 0; table < table_count; ++table) features[offset + table] += weight * values[table];
      }
    });
    for_each_hit(learned, [&](std::size_t at, float* features) { add(features + by_learned, learned[at].value); });
    for_each_hit(similar, [&](std::size_t at, float* features) {
      add(features + by_cosine, owner_.cosine_->similarity(item, similar[at]));
    });
  }

  void from_blend() {
    const std::size_t signals = owner_.sources_.size();
    for (std::size_t at = 0; at < candidates_.items.size(); ++at) {
      float* features = row(at);
      for (std::size_t signal = 0; signal < signals; ++signal) {
        const float score = candidates_.by_signal[at * signals + signal], top = candidates_.tops[signal];
        features[signal_score + std::size_t(owner_.sources_[signal])] = score;
        features[share_of_top + std::size_t(owner_.sources_[signal])] = top > 0 ? score / top : 0;
      }
      features[blend_score] = candidates_.scores[at];
      features[blend_rank] = at < candidates_.new_count ? 1.0f / (1 + at) : 0;
    }
  }

  // Each candidate's cosine to a weighted sum of unit vectors.
  void add_cosines(const Embeddings& embeddings, std::vector<Entry>& weights, std::size_t feature) const {
    std::erase_if(weights, [&](Entry each) { return each.value == 0 || !embeddings.knows(each.index); });
    if (weights.empty()) return;
    for (auto& [item, weight] : weights) weight *= embeddings.unit_size(item);
    VectorSum sum;
    kernels_.sum(embeddings, weights, sum);
    for (std::size_t at = 0; const Index item : candidates_.items) {
      float* features = row(at++);
      if (!embeddings.knows(item)) continue;
      const float dot = kernels_.dot(embeddings.vector(item), sum.values, embeddings.rank());
      features[feature] = dot * sum.unit_size * embeddings.unit_size(item);
    }
  }

  void add_weighting_cosines(const Embeddings& embeddings, Weighting weighting, std::size_t feature) const {
    std::vector<Entry> weights;
    for (const Recent& each : recent_) weights.push_back({each.item, each.weights[weighting]});
    add_cosines(embeddings, weights, feature);
  }

  void fetch_candidates(const Embeddings& embeddings) const {
    for (const Index item : candidates_.items) {
      for (std::size_t at = 0; embeddings.knows(item) && at < embeddings.rank(); at += line_bytes)
        prefetch(embeddings.vector(item) + at);
    }
  }

  // The bands are the ideal low-pass filter of GF-CF (Shen and others, 2021), cut in three for the network to weigh.
  void from_embeddings_by_users() {
    const Embeddings& embeddings = *models_.by_users;
    fetch_candidates(embeddings);
    const auto root_of_users = [&](Index item) { return std::sqrt(std::max(data_.degree(items, item), 1.0f)); };
    std::vector<Entry> likings;
    for_each_liking(
        history_, owner_.preference_,
        [&](Index item, float liking) {
          if (embeddings.knows(item)) likings.push_back({item, liking});
        },
        neighbour_limit);
    if (likings.empty()) return;
    std::vector<Entry> weights = likings;
    for (auto& [item, weight] : weights) weight *= embeddings.size(item) / root_of_users(item);
    VectorSum sum;
    kernels_.sum(embeddings, weights, sum);
    for (std::size_t at = 0; const Index item : candidates_.items) {
      float* features = row(at++);
      if (!embeddings.knows(item)) continue;
      const float size = sum.size * embeddings.size(item) * root_of_users(item);
      for (std::size_t band = 0; band_ends[band] < embeddings.rank(); ++band) {
        const std::size_t begin = band_ends[band], count = std::min(band_ends[band + 1], embeddings.rank()) - begin;
        features[spectral_band + band] =
            size * kernels_.dot(embeddings.vector(item) + begin, sum.values + begin, count);
      }
    }
    add_cosines(embeddings, likings, cosine_to_history);
    add_weighting_cosines(embeddings, fast_decay, cosine_to_recent);
  }

  void from_embeddings_by_sequence() {
    if (recent_.empty()) return;
    fetch_candidates(*models_.by_sequence);
    for (const Weighting weighting : {last, before_last, fast_decay, slow_decay})
      add_weighting_cosines(*models_.by_sequence, weighting, cosine_in_sequence + std::size_t(weighting));
  }

  void from_items() {
    const double mean = data_.totals().mean();
    for (std::size_t at = 0; const Index item : candidates_.items) {
      float* features = row(at++);
      std::ranges::copy(models_.facts_of(item), features + item_fact);
      features[item_users] = data_.degree(items, item);
      if (data_.totals().varied_ratings == 0) continue;
      const Profile& profile = data_.profiles(items)[item];
      features[item_rating] = float((profile.of_ratings.sum - profile.rated * mean) / (profile.rated + 5));
    }
  }

  void from_own_events() {
    const float moments = history_.steps().empty() ? 1 : history_.steps().back().back + 1;
    for (std::size_t at = candidates_.new_count; at < candidates_.items.size(); ++at) {
      float* features = row(at);
      features[own_share_of_moments] = features[own_moments] / moments;
      for_each_taste_event(data_, history_.events_on(candidates_.items[at]),
                           [&](const Event& event) { features[own_events + int(data_.role(event))] += 1; });
      for (const Step& step : history_.steps()) {
        if (!step.is_in_session) break;
        features[own_events + int(step.role)] += step.item == candidates_.items[at];
      }
    }
    if (candidates_.new_count == candidates_.items.size()) return;
    for_each_liking(history_, owner_.preference_, [&](Index item, float liking) {
      if (float* features = row_of(item)) features[own_strength] = liking;
    });
  }

  void describe_query() {
    float* __restrict context = features_.context.data();
    for (std::size_t at = 0; at < candidates_.new_count; ++at) {
      const float* __restrict features = row(at);
      for (std::size_t feature = 0; feature < feature_count; ++feature)
        context[feature] = std::max(context[feature], features[feature]);
    }
    context[history_size] = history_.size();
    context[is_anonymous] = history_.subject == no_index;
    context[mean_rating] = history_.ratings.empty() ? 0 : history_.mean - float(data_.totals().mean());
    const std::span<const Step> steps = history_.steps();
    if (steps.empty()) return;
    context[step_count] = steps.size();
    context[moment_count] = steps.back().back + 1;
    context[share_of_repeats] = std::max(1 - float(history_.size()) / steps.size(), 0.0f);
    context[days_covered] = steps.back().days;
    for (const Step& step : steps) {
      context[session_size] += step.is_in_session;
      context[last_moment_size] += step.back == 0;
      context[share_of_goals] += (step.role == history_.goal_role && !history_.has_only_goals) / context[step_count];
      if (step.back == 1) context[days_before_last] = step.days;
    }
  }

  const FeatureExtractor& owner_;
  const Dataset& data_;
  const FeatureModels& models_;
  const History& history_;
  const Candidates& candidates_;
  Features& features_;
  const EmbeddingKernels& kernels_ = embedding_kernels();
  std::uint8_t* places_;
  std::vector<Recent> recent_;  // each item once, newest first
};

void FeatureExtractor::extract(const History& history, const Candidates& candidates, Features& features) const {
  Query(*this, history, candidates, features).run();
}

}  // namespace nearkin
