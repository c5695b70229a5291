// One instruction set's copy of the kernels that work on a few rows of a data set.
#include "neighbours/live_kernels.hpp"

// The target comes after the shared headers.
#include "kernels/target.hpp"

// The kernels come after the target.
#include "kernels/live.hpp"

NEARKIN_END_TARGET

namespace nearkin::NEARKIN_VARIANT {
extern const LiveKernels live_kernels_table{panel_width, dot_products, rescore, compare_users};
}
