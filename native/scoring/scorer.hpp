// Answers one kind of query from one version of the data.
#pragma once

#include "scoring/ranker.hpp"
#include "scoring/weights.hpp"

namespace nearkin {

struct WeightedSignal {
  std::shared_ptr<const Signal> signal;
  double weight;
  std::shared_ptr<const Mask> cold_items;  // items that it knows too little of, if any
};

enum class Mix {
  single,
  sum,          // of the signals as they are, without weights
  fixed_blend,  // each signal is scaled to a top score of 1, and then weighted
  // The same, and the first signal is the fallback. It takes the weight of any signal that has no scores, and of one
  // whose cold items a result is among. Items count less if their raters dislike them, or the user passed them over.
  default_blend,
};

// What one call asks, beside its subjects.
struct Request {
  std::size_t count;
  std::vector<Index> excluded;
  std::vector<SessionItem> session;
  const Selection& selection;
  bool explains;
};

struct Ranking {
  std::vector<Result> results;
  bool is_cut_short = false;  // a signal ran out of contributions, and a longer list would have given more
};

class Scorer {
 public:
  // With `similar`, subjects and results are both of that side. Otherwise they are users and items.
  // Only the default blend may have a ranker. Without `weights` it makes its own.
  Scorer(std::shared_ptr<const Dataset> data, std::shared_ptr<const ItemRecords> records,
         std::vector<WeightedSignal> signals, Mix mix, std::optional<Side> similar, Preference preference,
         std::shared_ptr<const Ranker> ranker, std::shared_ptr<const ResultWeights> weights);

  const Ids& subject_ids() const { return data_->ids(similar_.value_or(users)); }
  const Ids& result_ids() const { return data_->ids(results_); }
  const ItemRecord* record(Index result) const { return results_ == items ? records_->find(result) : nullptr; }

  const Ranker* ranker() const { return ranker_.get(); }

  // `subject` may be no_index.
  Ranking rank(Index subject, const Request& request) const;

  // The parts of `rank` that say which results are eligible. The input has no contributions yet.
  History history_of(Index subject, const Request& request) const;
  ScoringInput rules_for(const History& history, const Request& request) const;

  // For training: shows `visit` the candidates that the ranker would get.
  using Inspect = std::function<void(const History&, const Candidates&)>;
  void inspect_candidates(Index user, std::span<const SessionItem> session, const Inspect& visit) const;

 private:
  ScoringInput input_for(const History& history, const Request& request) const;
  void sort_own_items(const History& history, bool allows_seen, ScoringInput& input) const;
  void apply_fallback(std::vector<Evidence>& signals) const;
  void normalise_shares(Result& result) const;
  void find_causes(const History& history, Result& result) const;

  std::shared_ptr<const Dataset> data_;
  std::shared_ptr<const ItemRecords> records_;
  std::vector<WeightedSignal> signals_;
  Mix mix_;
  std::optional<Side> similar_;
  Side results_;
  Preference preference_;
  std::shared_ptr<const Ranker> ranker_;
  std::shared_ptr<const ResultWeights> weights_;
};

}  // namespace nearkin
