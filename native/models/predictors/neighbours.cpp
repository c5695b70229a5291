#include "models/predictors/neighbours.hpp"

namespace nearkin {
namespace {

double work_of(Row own, const Comparer::Columns& columns) {
  double work = 0;
  for (const Entry& entry : own) work += columns(entry.index).size();
  return work;
}

struct WeightedMean {
  double sum = 0, total = 0;
  std::size_t count = 0;

  void add(float value, float weight) {
    sum += double(weight) * value;
    total += weight;
    ++count;
  }
  float from(double centre) const { return total > 0 ? float(centre + sum / total) : no_rating; }
};

}  // namespace

// Predicts from the neighbours of one user or item, which is its subject. For one thread.
class NeighbourPredictor::Poll {
 public:
  explicit Poll(const NeighbourPredictor& owner)
      : data_(*owner.data_),
        baseline_(*owner.baseline_),
        how_(owner.how_),
        comparer_(prediction_kernels().comparer(data_, how_.side, how_.similarity)) {
    if (how_.from_baselines && how_.side == users) biases_.emplace(data_, baseline_);
  }

  void take(Index subject, Row own, const Comparer::Columns& columns) {
    subject_ = subject;
    comparer_->take(own, columns);
  }

  // The k nearest among those whose `ratings` these are, each with its weight set to its rating less its centre.
  std::span<const Candidate> nearest(Row ratings) {
    const Ids& ids = data_.ids(how_.side);
    find_neighbours(ratings);
    if (nearest_.size() > how_.k) sift(nearest_, kernels().cut(nearest_, how_.k));
    for (Candidate& each : nearest_) each.weight = float(each.weight - centre(ids.sorted()[each.rank]));
    return nearest_;
  }

  // The other side's bias is in both baselines of the formula, and so drops out.
  float rating(double own_centre, Row ratings) {
    WeightedMean mean;
    for (const Candidate& each : nearest(ratings)) mean.add(each.weight, each.score);
    return mean.from(own_centre);
  }

  // For a user: the same means for all items. The neighbours come nearest first, and an item takes its first k.
  std::vector<WeightedMean> means_of_all_items() {
    const Ids& ids = data_.ids(users);
    std::vector<Entry> everyone(ids.size());
    for (Index user = 0; user < everyone.size(); ++user) everyone[user].index = user;
    find_neighbours(everyone);
    std::ranges::sort(nearest_, comes_before);

    // The profiles lie far apart in memory, so they are looked up in a loop that waits for none of them.
    std::vector<std::pair<Row, double>> rows;  // each neighbour's ratings, and their centre
    rows.reserve(nearest_.size());
    for (const Candidate& each : nearest_) {
      const Index user = ids.sorted()[each.rank];
      rows.emplace_back(data_.profiles(users)[user].ratings(), centre(user));
    }

    std::vector<WeightedMean> means(data_.ids(items).size());
    const std::size_t k = how_.k;
    for (std::size_t at = 0; at < rows.size(); ++at) {
      if (at + 4 < rows.size()) fetch(rows[at + 4].first);
      const auto [ratings, its_centre] = rows[at];
      const float weights[] = {0, nearest_[at].score};  // quicker than a branch, which could not be predicted
      for (const auto [item, rating] : ratings)
        means[item].add(float(rating - its_centre), weights[means[item].count < k]);
    }
    return means;
  }

  double centre(Index row) {
    if (how_.from_baselines) return how_.side == users ? (*biases_)(row) : baseline_.of_item(row);
    return how_.similarity.is_centred() ? data_.profiles(how_.side)[row].mean() : 0;
  }

  double centre(const History& history) const {
    if (how_.from_baselines) return float(baseline_.user_bias(history.ratings));
    return how_.similarity.is_centred() ? history.mean : 0;
  }

 private:
  // Leaves in `nearest_` those of `others` that are similar at all, each with its entry's value as its weight.
  void find_neighbours(Row others) {
    const auto ranks = data_.ids(how_.side).ranks();
    const auto similarities = comparer_->similarities(others);
    nearest_.resize(others.size());
    std::size_t count = 0;
    for (std::size_t at = 0; at < others.size(); ++at) {
      nearest_[count] = {similarities[at], ranks[others[at].index], others[at].value};
      count += (similarities[at] > 0) & (others[at].index != subject_);
    }
    nearest_.resize(count);
  }

  const Dataset& data_;
  const Baseline& baseline_;
  const Neighbourhood& how_;
  std::unique_ptr<Comparer> comparer_;
  std::optional<UserBiases> biases_;
  Index subject_ = no_index;
  std::vector<Candidate> nearest_;
};

Row NeighbourPredictor::compared(const Profile& profile) const {
  return how_.similarity.is_centred() ? profile.ratings() : profile.all();
}

Comparer::Columns NeighbourPredictor::all_columns() const {
  return [this](Index column) { return compared(data_->profiles(opposite(how_.side))[column]); };
}

void NeighbourPredictor::predict(const History& history, std::span<const Index> asked, std::span<float> ratings) const {
  std::ranges::fill(ratings, no_rating);
  how_.side == users ? predict_by_users(history, asked, ratings) : predict_by_items(history, asked, ratings);
}

// This reads no rating more than twice, so it needs no limit.
void NeighbourPredictor::predict_by_users(const History& history, std::span<const Index> asked,
                                          std::span<float> ratings) const {
  std::vector<Entry> own(history.ratings.begin(), history.ratings.end());
  if (!how_.similarity.is_centred()) std::ranges::copy(history.interactions, std::back_inserter(own));
  if (own.empty()) return;
  Poll poll(*this);
  poll.take(history.subject, own, all_columns());
  const double centre = poll.centre(history);
  // A pass over all neighbours' ratings costs about as much as finding the nearest among a quarter of all ratings.
  double raters = 0;
  for (const Index item : asked) raters += item == no_index ? 0 : data_->degrees(items)[item];
  const bool asks_for_many = 4 * raters > data_->totals().ratings + data_->totals().interactions;
  const std::vector<WeightedMean> means = asks_for_many ? poll.means_of_all_items() : std::vector<WeightedMean>();
  for (std::size_t at = 0; at < asked.size(); ++at) {
    const Index item = asked[at];
    if (item == no_index) continue;
    ratings[at] =
        asks_for_many ? means[item].from(centre) : poll.rating(centre, data_->profiles(items)[item].ratings());
  }
}

void NeighbourPredictor::predict_by_items(const History& history, std::span<const Index> asked,
                                          std::span<float> ratings) const {
  if (history.ratings.empty()) return;
  const auto& profiles = data_->profiles(items);
  const auto work_with = [&](const Comparer::Columns& columns, double enough) {
    double work = 0;
    for (auto item = asked.begin(); item != asked.end() && work <= enough; ++item) {
      if (*item != no_index) work += work_of(compared(profiles[*item]), columns);
    }
    return work;
  };

  Comparer::Columns columns = all_columns();
  Groups<Entry> cut_down;
  const Row rated = history.ratings;
  if (const double cost = cost_of_cutting(*data_, rated); work_with(columns, cost) > cost) {
    cut_down = users_cut_to(*data_, rated, how_.similarity.is_centred());
    columns = [&](Index user) { return Row(cut_down[user]); };
  }
  afford(work_with(columns, infinity) + double(asked.size()) * rated.size(), how_.most_work);

  Poll poll(*this);
  for (std::size_t at = 0; at < asked.size(); ++at) {
    if (asked[at] == no_index) continue;
    poll.take(asked[at], compared(profiles[asked[at]]), columns);
    ratings[at] = poll.rating(poll.centre(asked[at]), rated);
  }
}

// Each subject is compared with the others once, for all of its pairs.
void NeighbourPredictor::predict_pairs(const Dataset&, Pairs pairs, std::span<float> ratings,
                                       const Workers& workers) const {
  const auto &subjects = data_->profiles(how_.side), &others = data_->profiles(opposite(how_.side));
  const auto asked = pairs[opposite(how_.side)];
  const std::size_t size = data_->ids(how_.side).size();
  const Groups<Index> by_subject = places_by(pairs[how_.side], size);
  const Comparer::Columns columns = all_columns();

  double work = 0;
  for (Index subject = 0; subject < size; ++subject) {
    if (!by_subject[subject].empty()) work += work_of(compared(subjects[subject]), columns);
  }
  for (const Index other : asked) work += other == no_index ? 0 : others[other].rated;
  afford(work, how_.most_work);

  std::ranges::fill(ratings, no_rating);
  std::vector<std::optional<Poll>> polls(workers.threads());
  workers.run(size, 16, [&](unsigned worker, std::size_t subject, std::size_t end) {
    Poll& poll = polls[worker] ? *polls[worker] : polls[worker].emplace(*this);
    for (; subject < end; ++subject) {
      if (by_subject[subject].empty()) continue;
      poll.take(Index(subject), compared(subjects[subject]), columns);
      const double centre = poll.centre(Index(subject));
      for (const Index place : by_subject[subject]) {
        if (asked[place] != no_index) ratings[place] = poll.rating(centre, others[asked[place]].ratings());
      }
    }
  });
}

std::vector<Entry> NeighbourPredictor::trace(const History& history, Index item) const {
  if (how_.side == users) return {};
  Poll poll(*this);
  poll.take(item, compared(data_->profiles(items)[item]), all_columns());
  std::vector<Entry> causes;
  for (const Candidate& each : poll.nearest(history.ratings)) {
    causes.push_back({data_->ids(items).sorted()[each.rank], each.score * each.weight});
  }
  return causes;
}

}  // namespace nearkin
