// The kernel that compares an item with a panel of a history's items. Each lane is one pair of items, and adds its
// raters in order. So its sums have the same bits as those of Residuals::take, on every instruction set.
#pragma once

#include "kernels/vectors.hpp"

namespace nearkin::NEARKIN_VARIANT {

// Of each column of a panel, over the raters that it shares with an item.
struct alignas(line_bytes) ColumnSums {
  float dot[ResidualPanel::widest], own_squares[ResidualPanel::widest], other_squares[ResidualPanel::widest],
      shared[ResidualPanel::widest];
};

// Sums so many vectors of columns, from `first` on, in registers.
template <std::size_t vectors>
inline void sum_columns(const ResidualPanel& panel, Row raters, std::size_t first, ColumnSums& sums) {
  Floats dot[vectors] = {}, own_squares[vectors] = {}, other_squares[vectors] = {}, shared[vectors] = {};
  for (const auto [row, own] : raters) {
    const float* residuals = panel.rows + row * panel.width + first;
    const Floats own_square = splat<Floats>(own * own);
    for (std::size_t at = 0; at < vectors; ++at) {
      const Floats other = load<Floats>(residuals + at * float_lanes);
      const Ints is_rated = Ints(other) != 0;
      dot[at] += own * other;
      other_squares[at] += other * other;
      own_squares[at] += is_rated ? own_square : Floats{};
      shared[at] += is_rated ? splat<Floats>(1.0f) : Floats{};
    }
  }
  for (std::size_t at = 0; at < vectors; ++at) {
    const std::size_t column = first + at * float_lanes;
    store(sums.dot + column, dot[at]);
    store(sums.own_squares + column, own_squares[at]);
    store(sums.other_squares + column, other_squares[at]);
    store(sums.shared + column, shared[at]);
  }
}

// The sum of the terms, in an order that does not depend on the instruction set.
inline double total_of(const float* terms, std::size_t count) {
  using Eight = double __attribute__((vector_size(64)));
  using EightFloats = float __attribute__((vector_size(32)));
  Eight sums = {};
  for (std::size_t at = 0; at < count; at += 8) sums += __builtin_convertvector(load<EightFloats>(terms + at), Eight);
  return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

inline void add_neighbours(const ResidualPanel& panel, Index item, Row raters, float overlap_scale,
                           WeightedSums& totals) {
  const std::size_t width = panel.width / ResidualPanel::step * ResidualPanel::step;  // tells the compiler so
  ColumnSums sums;
  std::size_t first = 0;
  for (; first + 2 * float_lanes <= width; first += 2 * float_lanes) sum_columns<2>(panel, raters, first, sums);
  if (first < width) sum_columns<1>(panel, raters, first, sums);

  alignas(line_bytes) float terms[4][ResidualPanel::widest];
  for (std::size_t at = 0; at < width; ++at) {
    const float shared = sums.shared[at] * float(panel.items[at] != item);  // an item is not its own neighbour
    const float audience = audience_weight(shared, overlap_scale, panel.raters[at]);
    const float agreement = agreement_weight(sums.dot[at], sums.own_squares[at], sums.other_squares[at], shared);
    terms[0][at] = audience * panel.residuals[at];
    terms[1][at] = audience;
    terms[2][at] = agreement * panel.residuals[at];
    terms[3][at] = agreement;
  }
  totals.by_audience += total_of(terms[0], width);
  totals.audience += total_of(terms[1], width);
  totals.by_agreement += total_of(terms[2], width);
  totals.agreement += total_of(terms[3], width);
}

}  // namespace nearkin::NEARKIN_VARIANT
