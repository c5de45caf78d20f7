"""Log ratios of counts to what the cohort predicts, shrunk by their counting noise.

A count y is Poisson around its prediction e times a fold change, which is Gamma(shape, shape)
between subjects. The posterior mean of the log fold change, less its prior mean, is

    digamma(y + shape) - digamma(shape) - log(1 + e / shape).

Unlike a log with a pseudocount, it has mean zero at any depth, so that depth does not look like a
subgroup. It shows the share e / (e + shape) of a true change: its gain.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma

_SHAPES = 0.5, 1000.0  # Below the first, one zero would outweigh all other counts.
TYPICAL_DISPERSION = 0.1  # Only weighs many counts against few.


class Deviations(NamedTuple):
    """Subjects x features."""

    values: NDArray
    gain: NDArray
    counting: NDArray
    """Per feature: the mean variance that counting adds."""

    def scaled(self, scale: NDArray) -> "Deviations":
        return Deviations(self.values * scale, self.gain, self.counting * scale**2)


def shrink(observed: NDArray, expected: NDArray, shape: NDArray) -> Deviations:
    total = expected + shape
    values = digamma(observed + shape) - (digamma(shape) - np.log(shape)) - np.log(total)
    gain = expected / total
    return Deviations(values, gain, (gain / total).mean(axis=0))


def fit_shapes(observed: NDArray, expected: NDArray, n_fitted: int) -> NDArray:
    """Per feature, by weighted moments; ``n_fitted`` means were fitted to the subjects.

    The most deviant subject is left out: one odd cell can lift a gene manyfold.
    """
    weights = np.square(1 / (1 + np.float32(TYPICAL_DISPERSION) * expected))
    inflation = len(observed) / max(len(observed) - n_fitted, 1)
    squares = weights * np.square(observed - expected)
    total = squares.sum(axis=0)
    if len(observed) > 2 * n_fitted:
        total -= squares.max(axis=0)
    excess = inflation * total - np.einsum("jf,jf->f", weights, expected)
    scale = np.einsum("jf,jf,jf->f", weights, expected, expected) + 1e-12
    return 1 / np.clip(excess / scale, 1 / _SHAPES[1], 1 / _SHAPES[0])


def fit_blocks(observed: NDArray, expected: NDArray, blocks: list[NDArray]) -> int:
    """Scale ``expected`` in place to the totals of each block; returns the number of means."""
    members = [(codes == np.unique(codes)[:, None]).astype(expected.dtype) for codes in blocks]
    for rows in members * len(members):
        expected *= ((rows @ observed + 1e-3) / (rows @ expected + 1e-3))[rows.argmax(axis=0)]
    return 1 + sum(len(rows) - 1 for rows in members)
