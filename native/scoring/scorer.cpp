#include "scoring/scorer.hpp"

#include <map>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "kernels/kernels.hpp"

namespace nearkin {

constexpr std::size_t causes_given = 3;
constexpr float impressions_to_halve = 5;

Scorer::Scorer(std::shared_ptr<const Dataset> data, std::shared_ptr<const ItemRecords> records,
               std::vector<WeightedSignal> signals, Mix mix, std::optional<Side> similar, Preference preference,
               std::shared_ptr<const Ranker> ranker, std::shared_ptr<const ResultWeights> weights)
    : data_(std::move(data)),
      records_(std::move(records)),
      signals_(std::move(signals)),
      mix_(mix),
      similar_(similar),
      results_(similar.value_or(items)),
      preference_(preference),
      ranker_(std::move(ranker)),
      weights_(std::move(weights)) {
  if (mix == Mix::single ? signals_.size() > 1 : signals_.empty())
    throw std::invalid_argument("the signals do not fit the mix");
  if (!weights_) {
    weights_ = mix == Mix::default_blend
                   ? std::make_shared<ResultWeights>(*data_, records_, preference, nullptr, nullptr)
                   : std::make_shared<ResultWeights>(*data_, results_, *records_);
  }
  if (weights_->popularity.size() != result_ids().size())
    throw std::invalid_argument("the weights do not fit the data");
}

// Goal events, ratings and the session hide an item unless `allows_seen`. A dislike always does.
void Scorer::sort_own_items(const History& history, bool allows_seen, ScoringInput& input) const {
  if (similar_) {
    if (history.subject != no_index) input.hidden.push_back(history.subject);
    return;
  }
  (allows_seen ? input.own : input.hidden).reserve(history.size());
  for (const Row part : {history.ratings, history.interactions}) {
    for (const auto [item, value] : part) {
      if (std::ranges::binary_search(history.disliked, item)) continue;
      (allows_seen || !history.has_goal_on(item) ? input.own : input.hidden).push_back(item);
    }
  }
  input.hidden.insert(input.hidden.end(), history.disliked.begin(), history.disliked.end());
  for (const auto [item, impressions] : mix_ == Mix::default_blend ? Row(history.passed_over) : Row())
    input.damped.push_back({item, 1 / (1 + impressions * impressions / (impressions_to_halve * impressions_to_halve))});
}

History Scorer::history_of(Index subject, const Request& request) const {
  return similar_ ? History(*similar_, subject) : History(*data_, subject, request.session);
}

ScoringInput Scorer::rules_for(const History& history, const Request& request) const {
  ScoringInput input{.signals = std::vector<Evidence>(signals_.size()),
                     .blended = mix_ != Mix::single,
                     .scaled = mix_ != Mix::sum,
                     .filled = results_ == items,
                     .explains = request.explains,
                     .preference = preference_,
                     .multipliers = weights_->multipliers,
                     .popularity = weights_->popularity,
                     .top_popularity = weights_->top_popularity,
                     .ranks = result_ids().ranks(),
                     .hidden = {},
                     .own = {},
                     .damped = {},
                     .rerank = {},
                     .excluded = request.excluded,
                     .selection = request.selection,
                     .count = request.count};
  const bool is_for_own = mix_ == Mix::single && !signals_.empty() && signals_[0].signal->scores_own_items();
  sort_own_items(history, request.selection.allows_seen || is_for_own, input);
  return input;
}

ScoringInput Scorer::input_for(const History& history, const Request& request) const {
  ScoringInput input = rules_for(history, request);
  const bool is_live_only = ranker_ && !ranker_->knows(history);
  for (std::size_t at = 0; at < signals_.size(); ++at) {
    input.signals[at].weight = signals_[at].weight;
    input.signals[at].is_of_own_items = signals_[at].signal->scores_own_items();
    if (is_live_only && ranker_->is_trained(at)) continue;
    signals_[at].signal->score(history, input.signals[at]);
    signals_[at].signal->complete(history, input, input.signals[at]);
  }
  if (mix_ == Mix::default_blend) apply_fallback(input.signals);
  return input;
}

Ranking Scorer::rank(Index subject, const Request& request) const {
  if (request.count == 0 || weights_->popularity.empty()) return {};
  const History history = history_of(subject, request);
  ScoringInput input = input_for(history, request);
  if (ranker_ && ranker_->network && ranker_->knows(history))
    input.rerank = [&](Candidates& candidates) { ranker_->rerank(history, candidates); };
  std::vector<Result> results = kernels().score(input);

  const double offset = signals_.size() == 1 && mix_ == Mix::single ? signals_[0].signal->offset() : 0;
  for (Result& result : results) {
    result.score += offset;
    if (!request.explains) continue;
    normalise_shares(result);
    find_causes(history, result);
  }
  // A boost may lift an item from any depth.
  const bool ran_out =
      results.size() < request.count || results.back().source == signals_.size() || !request.selection.boosts.empty();
  return {std::move(results), ran_out && std::ranges::any_of(input.signals, &Evidence::has_more)};
}

void Scorer::inspect_candidates(Index user, std::span<const SessionItem> session, const Inspect& visit) const {
  if (weights_->popularity.empty()) return;
  const Selection selection{nullptr, {}, {}, ranker_->ranks_own_items};
  const History history(*data_, user, session);
  const Request request{1, {}, {}, selection, false};
  ScoringInput input = input_for(history, request);
  input.filled = false;
  input.rerank = [&](Candidates& candidates) { visit(history, candidates); };
  kernels().score(input);
}

void Scorer::apply_fallback(std::vector<Evidence>& signals) const {
  Evidence& fallback = signals[0];
  double extra = 0;
  for (std::size_t at = 1; at < signals.size(); ++at) {
    if (signals[at].is_of_own_items) continue;
    if (std::ranges::all_of(signals[at].contributions, &Row::empty, &Contribution::entries)) {
      fallback.weight += signals[at].weight;
    } else if (signals_[at].cold_items) {
      fallback.cold_items = signals_[at].cold_items.get();
      extra += signals[at].weight;
    }
  }
  fallback.cold_factor = fallback.weight > 0 ? float(1 + extra / fallback.weight) : 1;
}

// Scales the shares to add up to the score.
void Scorer::normalise_shares(Result& result) const {
  if (result.source == signals_.size()) {
    result.shares.assign(signals_.size(), 0);
    return result.shares.push_back(result.score);
  }
  const double total = std::accumulate(result.shares.begin(), result.shares.end(), 0.0);
  for (double& share : result.shares) share *= result.score / total;
}

// Passes each signal's share on to the history items behind it.
void Scorer::find_causes(const History& history, Result& result) const {
  std::map<Index, double> by_rank;
  for (std::size_t at = 0; at < signals_.size(); ++at) {
    if (result.shares[at] <= 0) continue;
    const std::vector<Entry> causes = signals_[at].signal->trace(history, result.index);
    // Items may also speak against a result. Those for it share the signal's score among them.
    double in_favour = 0;
    for (const Entry& cause : causes) in_favour += std::max(cause.value, 0.0f);
    for (const Entry& cause : causes) {
      if (cause.value <= 0 || weights_->popularity[cause.index] == 0) continue;  // a hidden item is not named
      by_rank[result_ids().ranks()[cause.index]] += result.shares[at] * cause.value / in_favour;
    }
  }
  for (const auto& [rank, score] : by_rank) result.causes.push_back({result_ids().sorted()[rank], float(score)});
  std::ranges::stable_sort(result.causes, std::greater(), &Entry::value);
  result.causes.resize(std::min(result.causes.size(), causes_given));
}

}  // namespace nearkin
