// Answers one kind of query from one version of the data and the lists.
#pragma once

#include "ballot.hpp"
#include "dataset.hpp"
#include "lists.hpp"

namespace nearkin {

// How a signal turns the subject of a query into votes.
enum class Signal {
  item_neighbours,  // a user's items vote for their neighbours
  user_neighbours,  // a user's neighbours vote for their items
  similar,          // a user or item votes for its own neighbours
};

struct Term {
  Signal signal;
  std::shared_ptr<const Lists> lists;
  double weight;
};

class Ranker {
 public:
  Ranker(std::shared_ptr<const Dataset> data, std::vector<Term> terms, bool blended);

  const Ids& subject_ids() const { return data_->ids(subjects_); }
  const Ids& result_ids() const { return data_->ids(results_); }

  // False if this asks for the subject's neighbours, and its list is not built.
  bool has_row(Index subject) const;

  // `subject` may be no_index, which leaves only the fill.
  std::vector<Result> rank(Index subject, std::size_t count, std::span<const Index> excluded) const;

 private:
  void item_neighbours(const Lists& lists, Index user, Evidence& evidence) const;
  void user_neighbours(const Lists& lists, Index user, Evidence& evidence) const;

  std::shared_ptr<const Dataset> data_;
  std::vector<Term> terms_;
  std::vector<Shared<double>> scales_;  // of each term
  bool blended_;
  bool similar_;  // the results are of the subject's own side
  Side subjects_, results_;
  float sharpness_;
};

}  // namespace nearkin
