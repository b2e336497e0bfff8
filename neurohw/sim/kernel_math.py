"""Functions for the compiled integrator that become vector instructions."""

import numpy as np
from numba import njit

_SATURATED = 36.0
_ROUNDER = 1.5 * 2.0**52

# No reassociation: `exp` rounds by adding and subtracting a large number.
compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nsz", "nnan"})
# The helpers allocate nothing, and counting references to their many arrays would take longer than their work.
helper = njit(error_model="numpy", fastmath={"contract", "nsz", "nnan"}, no_cpython_wrapper=True, _nrt=False)  # type: ignore[call-overload]


@helper
def exp(x: float) -> float:
    """exp(x) to 1e-13 for |x| < 700, by Cody and Waite's range reduction and a Taylor series."""
    shifted = x * 1.4426950408889634 + _ROUNDER
    r = x - (shifted - _ROUNDER) * 0.6931471805599453
    high = 1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * (1 / 3628800))))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * high)))))
    return series * np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)


@helper
def sigmoid(negated: float) -> float:
    return 1 / (1 + exp(min(max(negated, -_SATURATED), _SATURATED)))
