// Running a search: its plan, then the panels, then the scatter.
#pragma once

#include "kernels/panel.hpp"
#include "kernels/plan.hpp"
#include "kernels/scatter.hpp"

namespace nearkin::NEARKIN_VARIANT {

// A task is one panel and one slice of the rows that stream past it. A thread finishes one slice first,
// since moving a row's pool from another core's cache costs more than scoring the row.
template <class M, class Lanes>
void run_panels(const Measured<M>& job, Lanes lanes, const Plan& plan, Workers& workers) {
  const std::span<const Index> order = plan.order;
  const std::size_t panels = plan.shares.size() - 1, threads = workers.threads();
  if (panels == 0) return;
  // Each slice lays every panel out again, which limits their number, and is too costly for long rows.
  const unsigned most = plan.entries < 300 * order.size() ? 4 : 1;
  const unsigned slices = panels < 2 * threads ? threads : std::min<unsigned>(threads, most);
  std::vector<std::atomic<std::size_t>> next(slices);
  std::vector<std::optional<Panel<M, Lanes>>> held(threads);
  workers.run(panels * slices, 1, [&](unsigned worker, std::size_t, std::size_t) {
    unsigned slice = worker % slices;
    std::size_t number;
    while ((number = next[slice]++) >= panels) slice = (slice + 1) % slices;
    const std::size_t first = number * Lanes::width, end = std::min(first + Lanes::width, plan.heavy);
    auto& panel = held[worker] ? *held[worker] : held[worker].emplace(job, lanes);
    panel.compare(order.subspan(first, end - first), order.subspan(end), slice, slices);
    workers.report(worker, plan.shares[number + 1]);
  });
}

// A complete search transposes just the light rows, heaviest first, so that the busiest sums share cache lines.
// Any other takes the columns as they are, and masks the rows that panels have dealt with.
template <class Sums, class M>
OtherRows other_rows(const Measured<M>& job, const Plan& plan, const Workers& workers) {
  const Search& search = job.search;
  const std::span<const Index> light = plan.light();
  OtherRows others;
  if (light.empty()) return others;
  if (search.complete()) {
    others.rows.assign(light.begin(), light.end());
  } else {
    others.rows.resize(search.rows.size());
    std::iota(others.rows.begin(), others.rows.end(), 0);
  }
  const auto by_place = [&]<class T>(std::vector<T>& values, auto of_row) {
    values.resize(others.rows.size());
    std::ranges::transform(others.rows, values.begin(), of_row);
  };
  by_place(others.ranks, [&](Index row) { return search.ranks[row]; });
  by_place(others.traits, [&](Index row) { return job.traits[row]; });
  by_place(others.centres, [&](Index row) { return job.centres[row]; });
  others.is_triangular = plan.is_triangular;
  if (plan.is_triangular || !search.complete()) {
    by_place(others.min_scores, [&](Index row) { return search.pools[row].floor.load().score; });
  }

  if (!search.complete()) {
    others.given = search.columns;
    for (const Index row : search.targets) others.min_scores[row] = infinity;
    for (std::size_t at = 0; at < plan.heavy; ++at) others.traits[plan.order[at]] = M::masked;
    return others;
  }
  const Sums sums(job, others);
  others.transposed = Groups<Entry>(
      search.width, light.size(), workers, [&](std::size_t place) { return search.rows[light[place]].size(); },
      [&](std::size_t place, auto emit) {
        if (place + 8 < light.size()) prefetch(&search.rows[light[place + 8]]);
        if (place + 4 < light.size()) fetch(search.rows[light[place + 4]]);
        const auto encode = sums.encoder(place);
        for (const Entry& entry : search.rows[light[place]]) emit(entry.index, {Index(place), encode(entry.value)});
      });
  return others;
}

// Scatters the light rows and finishes all targets.
template <class Sums, class M>
void run_scatter(const Measured<M>& job, const Plan& plan, Workers& workers) {
  const Search& search = job.search;
  const std::span<const Index> light = plan.light();
  const OtherRows others = other_rows<Sums>(job, plan, workers);
  std::vector<Index> places(search.rows.size(), no_index);  // among the other rows, of those still to scatter
  for (std::size_t at = 0; at < light.size(); ++at) places[light[at]] = search.complete() ? at : light[at];

  std::vector<std::optional<Scatter<Sums>>> held(workers.threads());
  double done = plan.shares.back();
  // Scatters those of `rows` that have a place. The last time that a row comes, its pool is emptied and it is finished.
  const auto run = [&](std::span<const Index> rows, bool is_last) {
    const std::size_t step = std::clamp<std::size_t>(rows.size() / (64 * workers.threads()), 1, 4096), ahead = 32;
    workers.run(rows.size(), step, [&](unsigned worker, std::size_t begin, std::size_t end) {
      auto& scatter = held[worker] ? *held[worker] : held[worker].emplace(job, others);
      Shortlist found;
      std::vector<Candidate> best;
      for (std::size_t at = begin; at < end; ++at) {
        if ((at - begin) % ahead == 0) {
          scatter.expect(rows.subspan(at, std::min(ahead, end - at)), places);
          workers.report(worker, std::lerp(done, 1.0, double(at) / rows.size()));
        }
        const Index row = rows[at];
        Pool& pool = search.pools[row];
        Floor floor = pool.floor.load();
        found.assign({});
        if (is_last) found.append(std::exchange(pool.candidates, std::vector<Candidate>()));
        if (places[row] != no_index) scatter.compare(places[row], found, floor);
        found.trim(search.keep, floor);
        found.copy_to(best);
        if (is_last) {
          search.finish(row, best, floor);
        } else {
          offer(pool, best, search.keep, floor);
        }
      }
    });
    done = 1;
  };
  if (plan.is_triangular) {
    run(light, false);
    std::ranges::fill(places, no_index);
  }
  // Targets go in their given order, which is that of their entries, pools and results in memory.
  run(search.targets, true);
}

template <class M, class Lanes>
void search_with(const Measured<M>& job, Lanes lanes, const Summary& values, Workers& workers) {
  const Search& search = job.search;
  constexpr bool is_cosine = std::is_same_v<M, Cosine>;
  const bool may_scale = is_cosine && search.complete() && values.halves;
  // Scaled sums give no scores for most pairs, so they have none to offer to the other row.
  const Plan plan = make_plan(search, Lanes::width, costs<M, Lanes>(may_scale), !may_scale);
  run_panels(job, lanes, plan, workers);
  if constexpr (is_cosine) {
    const auto is_small = [&](Index row) { return search.summaries[row].squares <= ScaledSums::most_squares; };
    if (may_scale && std::all_of(plan.order.begin() + plan.heavy, plan.order.end(), is_small))
      return run_scatter<ScaledSums>(job, plan, workers);
  }
  run_scatter<PlainSums<M>>(job, plan, workers);
}

template <class M>
void search_by(const Search& search, M measure, Workers& workers) {
  Summary values;
  std::size_t longest = 0;
  for (std::size_t row = 0; row < search.rows.size(); ++row) {
    values.add(search.summaries[row]);
    longest = std::max(longest, search.rows[row].size());
  }
  if (longest == 0) return;
  const Measured<M> job(search, measure);
  if (const auto bytes = ByteLanes<M>::fit(values, longest)) return search_with(job, *bytes, values, workers);
  search_with(job, FloatLanes<M>{}, values, workers);
}

inline void search(const Search& search, Workers& workers) {
  with_measure(search.similarity, [&](auto measure) { search_by(search, measure, workers); });
}

}  // namespace nearkin::NEARKIN_VARIANT
