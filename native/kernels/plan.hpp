// Planning a search: the heaviest targets go through panels for as long as that is cheaper, and the rest scatter.
#pragma once

#include "kernels/measures.hpp"

namespace nearkin::NEARKIN_VARIANT {

// Rough cycles for each step of the two kernels. They only choose between them, and never change a result.
struct Costs {
  double line;  // panel: one entry of a streamed row
  double row;   // panel: scoring one streamed row
  double add;   // scatter: one product
  double take;  // scatter: scoring one touched place
  double scan;  // scatter: scoring one place in a scan of all
};

constexpr double offer_cost = 35;
// What a triangular scatter spends on pools, for each neighbour that is kept.
constexpr double triangle_cost = 150;

template <class M, class Lanes>
constexpr Costs costs(bool scaled) {
  constexpr double narrow = line_bytes / vector_bytes, lanes = Lanes::width;
  if (M::terms == Terms::squares)
    return {(lanes == 64 ? 3 : 17) + 5 * narrow, 100 + 3.5 * lanes * narrow, 3.5, 8, 2.5 * narrow};
  if (M::terms == Terms::count)
    return {(lanes == 64 ? 3 : 6) + 3 * narrow, 100 + 3 * lanes * narrow, 2.5, 6, 2.5 * narrow};
  return {3 + narrow, 60 + 0.5 * lanes * narrow, scaled ? 1.8 : 2.2, scaled ? 2.0 : 4, (scaled ? 0.25 : 0.5) * narrow};
}

struct Plan {
  std::vector<Index> order;  // the rows with entries: targets by falling size, then the others
  std::size_t heavy = 0;     // the first so many go through panels
  std::size_t targets = 0;   // those from there to here scatter
  std::size_t entries = 0;   // of all rows
  // The estimated share of the work that is done when each panel starts, and when the last has ended.
  std::vector<double> shares{0};
  bool is_triangular = false;  // each pair of light rows is scored once, and offered to both

  std::span<const Index> light() const { return std::span(order).subspan(heavy, targets - heavy); }
};

inline Plan sorted_rows(const Search& search) {
  std::size_t longest = 0;
  for (const Index row : search.targets) longest = std::max(longest, search.rows[row].size());
  const Groups<Index> by_size(
      longest + 1, search.targets.size(), Workers(1), [](std::size_t) { return 1; },
      [&](std::size_t at, auto emit) { emit(longest - search.rows[search.targets[at]].size(), search.targets[at]); });

  Plan plan;
  plan.targets = by_size.start(longest);
  plan.order.assign(by_size.all().begin(), by_size.all().begin() + plan.targets);
  std::vector<bool> targeted(search.rows.size());
  for (const Index row : search.targets) targeted[row] = true;
  for (Index row = 0; row < search.rows.size(); ++row) {
    if (!targeted[row] && !search.rows[row].empty()) plan.order.push_back(row);
  }
  return plan;
}

// A complete search that `may_halve` its scatter does so where that saves more than the pools cost.
inline Plan make_plan(const Search& search, std::size_t panel_width, Costs cost, bool may_halve) {
  Plan plan = sorted_rows(search);
  const bool complete = search.complete();
  for (const Index row : plan.order) plan.entries += search.rows[row].size();
  // A complete search has no columns. It estimates their sizes, and the work of its rows, from a sample of rows.
  const std::size_t stride = complete ? 8 : 1;
  Buffer<Index> degrees(search.width);
  if (complete) {
    for (std::size_t at = 0; at < plan.order.size(); at += stride) {
      for (const Entry& entry : search.rows[plan.order[at]]) degrees[entry.index] += stride;
    }
  } else {
    for (std::size_t column = 0; column < search.width; ++column) degrees[column] = search.columns[column].size();
  }
  const Index leaving = complete ? stride : 0;

  const auto scatter_cost = [&](double work, double rows) {
    return work * cost.add + std::min(work * cost.take, rows * cost.scan);
  };
  const double pools_cost = may_halve ? search.keep * triangle_cost : infinity;

  // The first panels have the extra cost of filling empty pools. So add panels while one is cheaper without that
  // cost, and then keep the number with the greatest saving.
  double streamed = plan.entries, spent = 0, saved = 0, most_saved = 0, left = 1;
  for (std::size_t first = 0, end; first < plan.targets; first = end) {
    end = std::min(plan.targets, first + panel_width);
    const double rows = plan.order.size() - first;
    double entries = 0, scatter = 0, offers = 0, mean_degree = 0;
    for (std::size_t at = first; at < end; ++at) {
      const Row row = search.rows[plan.order[at]];
      // In a complete search a panel's rows leave the columns, which saves the light rows the same work.
      if (at % stride == 0) {
        std::size_t met = 0;
        for (const Entry& entry : row) met += degrees[entry.index] -= leaving;
        mean_degree = double(met) / row.size();
      }
      const double work = mean_degree * row.size();
      const double one_way = scatter_cost(work, rows);
      scatter += one_way + (complete ? std::min(one_way, pools_cost) : 0);
      entries += row.size();
      // The nth candidate gets into a pool with a chance of keep / n.
      const double pairs = std::min<double>(work, rows), keep = search.keep, met = complete ? at * pairs / rows : pairs;
      offers += keep * std::log1p(pairs / (keep + met)) + (complete ? pairs * keep / (keep + met) : 0);
    }
    const double panel = (streamed + 2 * entries) * cost.line + rows * cost.row;
    if (first == plan.heavy) left = scatter / 4 * (plan.targets - first) / (end - first);
    if (scatter < panel) break;
    plan.shares.push_back(spent += panel + offers * offer_cost);
    saved += scatter - panel - offers * offer_cost;
    if (saved > most_saved) std::tie(most_saved, plan.heavy, left) = std::tuple(saved, end, 1);
    streamed -= entries;
  }
  if (complete && plan.heavy > 0 && plan.heavy < plan.targets) {
    double products = 0;
    for (const double degree : degrees) products += degree * (degree - stride);
    const double rows = plan.targets - plan.heavy;
    plan.is_triangular = scatter_cost(products / rows, rows) / 2 > pools_cost;
  }
  // A pool that meets its best candidates first admits few of the others. By distance, the shortest rows are nearest.
  if (plan.is_triangular && search.similarity.measure == Measure::euclidean) {
    std::reverse(plan.order.begin() + plan.heavy, plan.order.begin() + plan.targets);
  }
  plan.shares.resize(1 + round_up(plan.heavy, panel_width) / panel_width);
  spent = plan.shares.back();
  for (double& share : plan.shares) share /= spent + left + 1;
  return plan;
}

}  // namespace nearkin::NEARKIN_VARIANT
