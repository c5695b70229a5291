#include "ranker.hpp"

#include <stdexcept>

#include "kernels.hpp"

namespace nearkin {
namespace {

Row strongest(Row part, std::size_t limit) { return part.first(std::min(part.size(), limit)); }

float mean_rating(const Profile& user) { return user.rated ? float(user.of_ratings.sum / user.rated) : 0; }

// A row's neighbours with their scores, by index, so that sums over them have one order on every replica.
std::vector<Entry> scored_neighbours(const Lists& lists, Index row) {
  std::vector<Entry> scored;
  scored.reserve(lists[row].top);
  for (const Entry& entry : lists[row].neighbours()) scored.push_back({entry.index, lists.score(row, entry)});
  std::sort(scored.begin(), scored.end(), [](const Entry& a, const Entry& b) { return a.index < b.index; });
  return scored;
}

}  // namespace

Ranker::Ranker(std::shared_ptr<const Dataset> data, std::vector<Term> terms, bool blended)
    : data_(std::move(data)), terms_(std::move(terms)), blended_(blended) {
  similar_ = !terms_.empty() && terms_[0].signal == Signal::similar;
  subjects_ = similar_ ? terms_[0].lists->side() : users;
  results_ = similar_ ? subjects_ : items;
  const double spread = data_->totals().spread();
  sharpness_ = spread > 0 ? float(0.5 / spread) : 0;

  for (const Term& term : terms_) {
    const Side side = similar_ ? subjects_ : term.signal == Signal::item_neighbours ? items : users;
    if (term.lists->side() != side || term.lists->size() > data_->ids(side).size() ||
        (term.signal == Signal::similar) != similar_ || (terms_.size() > 1 && !blended)) {
      throw std::invalid_argument("the lists do not fit the signal or the data");
    }
    // Items that arrived after the lists were made get no votes, but the tally reads a scale for each.
    Shared<double>& scales = scales_.emplace_back();
    const auto known = term.lists->scales();
    if (term.signal == Signal::item_neighbours && !known.empty() && known.size() < result_ids().size()) {
      std::vector<double> padded(known.begin(), known.end());
      padded.resize(result_ids().size());
      scales = Shared<double>(padded);
    }
  }
}

bool Ranker::has_row(Index subject) const { return !similar_ || (*terms_[0].lists)[subject].is_built(); }

std::vector<Result> Ranker::rank(Index subject, std::size_t count, std::span<const Index> excluded) const {
  Ballot ballot{std::vector<Evidence>(terms_.size()),
                blended_,
                results_ == items,
                sharpness_,
                data_->degrees(results_),
                result_ids().ranks(),
                result_ids().sorted(),
                {excluded.begin(), excluded.end()},
                count};
  if (count == 0 || ballot.popularity.empty()) return {};
  if (subject == no_index) return kernels().tally(ballot);

  if (similar_) {
    const std::vector<Entry> neighbours = scored_neighbours(*terms_[0].lists, subject);
    ballot.signals[0].votes.push_back({neighbours, 1, {}});
    ballot.blocked.push_back(subject);
    return kernels().tally(ballot);
  }
  const Row seen = data_->profiles(users)[subject].all();
  ballot.blocked.reserve(excluded.size() + seen.size());
  for (const Entry& entry : seen) ballot.blocked.push_back(entry.index);
  for (std::size_t at = 0; at < terms_.size(); ++at) {
    const Lists& lists = *terms_[at].lists;
    Evidence& evidence = ballot.signals[at];
    evidence.weight = terms_[at].weight;
    if (terms_[at].signal == Signal::item_neighbours) {
      evidence.scales = scales_[at].view().empty() ? lists.scales() : scales_[at].view();
      item_neighbours(lists, subject, evidence);
    } else {
      user_neighbours(lists, subject, evidence);
    }
  }
  return kernels().tally(ballot);
}

// The sum over the history of preference(user, i) * similarity(i, j).
void Ranker::item_neighbours(const Lists& lists, Index user, Evidence& evidence) const {
  const Profile& profile = data_->profiles(users)[user];
  const Row ratings = strongest(profile.ratings(), history_limit);
  const Row interactions = strongest(profile.interactions(), history_limit);
  const float mean = mean_rating(profile);
  evidence.votes.reserve(ratings.size() + interactions.size());
  const auto vote = [&](Index item, float liking) {
    evidence.votes.push_back({lists[item].neighbours(), liking * lists.scale(item), {}});
  };
  for (const Entry& entry : ratings) vote(entry.index, preference(entry.value, mean, sharpness_));
  for (const Entry& entry : interactions) vote(entry.index, entry.value);
}

// The sum over the neighbours of similarity(user, v) * preference(v, j), over the sum of their similarities.
void Ranker::user_neighbours(const Lists& lists, Index user, Evidence& evidence) const {
  const std::vector<Entry> neighbours = scored_neighbours(lists, user);
  double total = 0;
  for (const Entry& neighbour : neighbours) total += neighbour.value;
  if (total == 0) return;
  evidence.votes.reserve(2 * neighbours.size());
  for (const Entry& neighbour : neighbours) {
    const Profile& profile = data_->profiles(users)[neighbour.index];
    const double share = neighbour.value / total;
    if (profile.rated)
      evidence.votes.push_back({strongest(profile.ratings(), neighbour_limit), share, mean_rating(profile)});
    if (!profile.interactions().empty())
      evidence.votes.push_back({strongest(profile.interactions(), neighbour_limit), share, {}});
  }
}

}  // namespace nearkin
