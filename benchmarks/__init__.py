"""Nearkin beside its peers, in one run. docs/performance.md has the method and the current figures."""

import os
import warnings

# Nothing here uses BLAS, whose idle threads spin.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
warnings.filterwarnings("ignore", module="implicit")
