// The signals that read live neighbour lists.
#pragma once

#include "neighbours/lists.hpp"
#include "scoring/signal.hpp"

namespace nearkin {

class ListSignal : public Signal {
 protected:
  ListSignal(std::shared_ptr<const Dataset> data, std::shared_ptr<const Lists> lists, Side side,
             Preference preference = {});

  std::shared_ptr<const Dataset> data_;
  std::shared_ptr<const Lists> lists_;
  Preference preference_;
};

// The sum over the history of preference(user, i) * similarity(i, j).
class ItemNeighbours : public ListSignal {
 public:
  // The `distorted` items neither give scores nor get them.
  // With a small `limit`, it reads only so many items of a history: the latest for a third, and the best liked.
  ItemNeighbours(std::shared_ptr<const Dataset> data, std::shared_ptr<const Lists> lists, Preference preference,
                 const std::vector<Index>& distorted, std::size_t limit);
  void score(const History& history, Evidence& evidence) const override;
  std::vector<Entry> trace(const History& history, Index item) const override;

  Row neighbours(Index item) const { return distorted_[item] ? Row() : (*lists_)[item].neighbours(); }
  float similarity(Index item, Entry neighbour) const {
    return distorted_[neighbour.index] ? 0 : lists_->score(item, neighbour);
  }

 private:
  // The items that it reads, each with the preference for it.
  std::vector<Entry> inputs(const History& history) const;

  std::vector<double> own_scales_;  // if the lists' scales will not do
  Mask distorted_;
  std::size_t limit_;
};

// The sum over the neighbours of similarity(user, v) * preference(v, j), over the sum of their similarities.
class UserNeighbours : public Signal {
 public:
  // It reads the best `limit` neighbours of a user's list.
  UserNeighbours(std::shared_ptr<const Dataset> data, std::shared_ptr<const Lists> lists, Preference preference,
                 std::size_t limit);
  // Without lists, it compares the user with the `limit` others who share the most of the user's rarest items.
  UserNeighbours(std::shared_ptr<const Dataset> data, Similarity similarity, Preference preference, std::size_t limit)
      : data_(std::move(data)), similarity_(similarity), preference_(preference), limit_(limit) {}
  void score(const History& history, Evidence& evidence) const override;
  std::vector<Entry> trace(const History& history, Index item) const override;

 private:
  std::vector<Entry> neighbours(Index user) const;
  std::vector<Entry> rarest_items(Index user) const;

  std::shared_ptr<const Dataset> data_;
  std::shared_ptr<const Lists> lists_;
  Similarity similarity_{};
  Preference preference_;
  std::size_t limit_;
};

// Scores a user's or an item's own neighbours.
class Similar : public ListSignal {
 public:
  Similar(std::shared_ptr<const Dataset> data, std::shared_ptr<const Lists> lists)
      : ListSignal(std::move(data), lists, lists->side()) {}
  void score(const History& history, Evidence& evidence) const override;
};

// An item with this many users is judged half by them and half by its content. So many shared users halve a cosine.
constexpr float thin_evidence = 5;

// Cosine neighbours, discounted where few users stand behind them.
// Those beyond the best `k` get next to nothing, so a longer list only adds to the end of an answer.
class TrustedSimilar : public Similar {
 public:
  TrustedSimilar(std::shared_ptr<const Dataset> data, std::shared_ptr<const Lists> lists, std::size_t k)
      : Similar(std::move(data), std::move(lists)), k_(k) {}
  void score(const History& history, Evidence& evidence) const override;

 private:
  std::size_t k_;
};

// Another signal's scores for an item, as far as the item lacks users.
class ForThinItems : public Signal {
 public:
  ForThinItems(std::shared_ptr<const Dataset> data, std::shared_ptr<const Signal> signal)
      : data_(std::move(data)), signal_(std::move(signal)) {}
  void score(const History& history, Evidence& evidence) const override;
  void complete(const History& history, const ScoringInput& input, Evidence& evidence) const override {
    signal_->complete(history, input, evidence);
  }

 private:
  std::shared_ptr<const Dataset> data_;
  std::shared_ptr<const Signal> signal_;
};

}  // namespace nearkin
