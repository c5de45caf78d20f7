"""exp and log in float32, in plain arithmetic: a loop that calls the C library stays scalar."""

import numpy as np

from scsc._mcmc.jit import routine

# A Python number would turn the arithmetic around it into float64.
ZERO, HALF, ONE, TWO = np.array([0, 0.5, 1, 2], np.float32)
_LOG_2 = np.float32(np.log(2))
_FLOOR = np.float32(-40)  # Keeps products clear of denormal numbers, which are slow.
_ROOT_HALF = np.float32(0.5**0.5).view(np.int32)
_EXP = tuple(np.float32(1 / k) for k in (720, 120, 24, 6, 2))
_ATANH = tuple(np.float32(2 / k) for k in (7, 5, 3))


@routine
def exp(x: np.float32) -> np.float32:
    """For x below 88; anything under -40 counts as -40."""
    x = max(x, _FLOOR)
    twos = np.floor(x / _LOG_2 + HALF)
    r = x - twos * _LOG_2
    series = (((_EXP[0] * r + _EXP[1]) * r + _EXP[2]) * r + _EXP[3]) * r + _EXP[4]
    return ((series * r + ONE) * r + ONE) * np.int32((np.int32(twos) + 127) << 23).view(np.float32)


@routine
def log_ratio(above: np.float32, below: np.float32, difference: np.float32) -> np.float32:
    """log(above / below) of positive numbers, as exact near 0 as ``difference`` is."""
    bits = np.float32(above / below).view(np.int32)
    twos = np.int32(np.int32(bits - _ROOT_HALF) >> 23)
    rest = np.int32(bits - (twos << 23)).view(np.float32)
    s = (difference if twos == 0 else rest - ONE) / (above + below if twos == 0 else rest + ONE)
    q = s * s
    return np.float32(twos) * _LOG_2 + s * (((_ATANH[0] * q + _ATANH[1]) * q + _ATANH[2]) * q + TWO)


@routine
def log(x: np.float32) -> np.float32:
    return log_ratio(x, ONE, x - ONE)
