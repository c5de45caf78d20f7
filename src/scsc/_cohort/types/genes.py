"""How two sets of cells differ in their genes."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.types.profiles import Profiles
from scsc._mcmc.jit import inline, kernel

_N_MARKERS = 10
_LANES = 127  # A prime, so that markers at regular steps do not meet in a few.
_LEAST_DETECTED = np.float32(0.05)
_ZERO, _ONE = np.float32(0), np.float32(1)


@inline
def room_for_genes(sets: Profiles) -> NDArray:
    """Scratch space for one value a gene, with zeros up to a whole row of lanes."""
    return np.zeros(-(-sets.counts.shape[1] // _LANES) * _LANES, np.float32)


@inline
def compare_rates(
    sets: Profiles, a: int, b: int, room: NDArray
) -> tuple[float, float, float, float]:
    """The divergence, turnover, strongest and concentration of ``Measures``, before their logs."""
    excess = above_noise = moved = both = _ZERO
    for gene in range(sets.damped.shape[1]):
        per_a, per_b = _ONE / sets.damped_exposure[a, gene], _ONE / sets.damped_exposure[b, gene]
        x, y = sets.damped[a, gene] * per_a, sets.damped[b, gene] * per_b
        own = ((x - y) * (x - y) - x * per_a - y * per_b) / (x + y + np.float32(0.01))
        room[gene] = max(own, _ZERO)
        excess += own
        above_noise += room[gene]
        moved += abs(x - y)
        both += x + y
    total, strongest = both + 1e-9, _N_MARKERS * _mean_of_largest(room, False)
    concentration = (strongest + 1e-3) / (above_noise + 1e-3)
    return float(max(excess, _ZERO) / total), float(moved / total), strongest, concentration


@inline
def markers(sets: Profiles, high: int, low: int, room: NDArray) -> float:
    """The mean of the largest log fold changes."""
    least = _LEAST_DETECTED * np.float32(sets.size[high] + 2)
    for gene in range(sets.counts.shape[1]):
        fold = sets.counts[high, gene] * sets.exposure[low, gene]
        fold /= sets.exposure[high, gene] * (sets.counts[low, gene] + _ONE)
        room[gene] = max(fold - _ONE, _ZERO) if sets.detected[high, gene] > least else _ZERO
    return _mean_of_largest(room, True)


@inline
def switches(sets: Profiles, high: int, low: int, room: NDArray) -> float:
    """The mean of the largest rises in the share of cells that detect a gene."""
    per_high, per_low = np.float32(1 / (sets.size[high] + 2)), np.float32(1 / (sets.size[low] + 2))
    for gene in range(sets.counts.shape[1]):
        rise = sets.detected[high, gene] * per_high - sets.detected[low, gene] * per_low
        room[gene] = max(rise, _ZERO)
    return _mean_of_largest(room, False)


@kernel
def _mean_of_largest(values: NDArray, of_logs: bool) -> float:
    """Genes are dealt to lanes, and only each lane's peak competes, as those are found in vectors.

    The values are not negative, so they compare as their bits do, which have no NaN to allow for.
    """
    bits, peaks = values.view(np.int32).reshape(-1, _LANES), np.zeros(_LANES, np.int32)
    for row in range(len(bits)):
        for lane in range(len(peaks)):
            peaks[lane] = max(peaks[lane], bits[row, lane])
    largest = np.zeros(_N_MARKERS, np.float32)
    for peak in peaks.view(np.float32):
        if peak > largest[0]:
            place = 1
            while place < len(largest) and largest[place] < peak:
                largest[place - 1] = largest[place]
                place += 1
            largest[place - 1] = peak
    total = 0.0
    for value in largest:
        total += math.log1p(value) if of_logs else float(value)
    return total / _N_MARKERS
