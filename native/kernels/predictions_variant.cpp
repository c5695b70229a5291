// One instruction set's copy of the kernels that find a prediction's neighbours.
#include "models/predictors/comparer.hpp"
#include "models/predictors/residual_panel.hpp"

// The target comes after the shared headers.
#include "kernels/target.hpp"

// The kernels come after the target.
#include "kernels/predictions.hpp"
#include "kernels/residuals.hpp"

NEARKIN_END_TARGET

namespace nearkin::NEARKIN_VARIANT {
extern const PredictionKernels prediction_kernels_table{comparer};
extern const ResidualKernels residual_kernels_table{add_neighbours};
}  // namespace nearkin::NEARKIN_VARIANT
