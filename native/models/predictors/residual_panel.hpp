// How the blend weighs its neighbours, and the kernel that compares an item with many of a history's items at once.
#pragma once

#include "kernels/kernels.hpp"

namespace nearkin {

// The cosine of the two items' sets of raters, to the sixth power, so the nearest few dominate and no k is needed.
inline float audience_weight(float shared, float overlap_scale, float other_raters) {
  const float square = shared * shared * overlap_scale / other_raters, bounded = square < 1 ? square : 1;
  return bounded * bounded * bounded;
}

// The shrunk correlation of the shared raters' residuals, squared. A negative one gives 0.
inline float agreement_weight(float dot, float own_squares, float other_squares, float shared) {
  constexpr float shrinkage = 100;
  const float shrunk = (dot > 0 ? dot : 0) * shared / (shared + shrinkage);
  return shrunk * shrunk / (own_squares * other_squares + 1e-6f);
}

// For each kind of weight, the weighted sum of a user's residuals, and the sum of the weights.
struct WeightedSums {
  double by_audience = 0, audience = 0, by_agreement = 0, agreement = 0;
};

// Some of a history's items as the columns of a dense table, with a row for each user who rated any of them.
struct ResidualPanel {
  static constexpr std::size_t step = 16, widest = 32;  // any wider, and the rows would outgrow the cache

  std::size_t width;  // a multiple of `step`
  const float* rows;  // residuals. All bits are 0 where there is no rating, so a residual of 0 is stored as -0.
  // Of each column: its item, the number of that item's raters or else 1, and the history's residual on it.
  Index items[widest];
  float raters[widest], residuals[widest];
};

struct ResidualKernels {
  // Adds the panel's items, as neighbours of `item`, to `sums`. Each of `raters` is a row, and its residual on `item`.
  void (*add_neighbours)(const ResidualPanel&, Index item, Row raters, float overlap_scale, WeightedSums& sums);
};

NEARKIN_DISPATCH(ResidualKernels, residual_kernels)

}  // namespace nearkin
