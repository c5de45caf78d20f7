"""Gaussian log densities of a batch of units, with the units along the vector lanes."""

import math

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel
from scsc._wdmp.state import BATCH, Units


@inline
def new_batch(units: Units) -> NDArray:
    """Room for a batch: a row per dimension, then replicates, scatter and a scratch row."""
    return np.empty((units.values.shape[1] + 3, BATCH), np.float32)


@inline
def load_unit(batch: NDArray, lane: int, units: Units, unit: int) -> None:
    """Copy a unit into a column of the batch."""
    n_dims = units.values.shape[1]
    for p in range(n_dims):
        batch[p, lane] = units.values[unit, p]
    batch[n_dims, lane] = units.replicates[unit]
    batch[n_dims + 1, lane] = units.scatter[unit]


@kernel
def log_densities(batch: NDArray, n: int, atoms: NDArray, out: NDArray) -> None:
    """Write atoms x lanes log densities of the first ``n`` lanes, without the powers of 2 pi."""
    n_dims = len(batch) - 3
    work = batch[n_dims + 2]
    for m in range(len(atoms)):
        log_scale = 0.0
        for i in range(n):
            out[m, i] = 0
        for p in range(1, n_dims + 1):
            log_scale += math.log(atoms[m, p, p])
            offset = np.float32(atoms[m, p, 0])
            for i in range(n):
                work[i] = offset
            # Four coordinates a pass, since loads and stores of ``work`` set the pace.
            for q in range(0, p - 3, 4):
                a, b = np.float32(atoms[m, p, q + 1]), np.float32(atoms[m, p, q + 2])
                c, d = np.float32(atoms[m, p, q + 3]), np.float32(atoms[m, p, q + 4])
                y0, y1, y2, y3 = batch[q], batch[q + 1], batch[q + 2], batch[q + 3]
                for i in range(n):
                    work[i] += a * y0[i] + b * y1[i] + c * y2[i] + d * y3[i]
            for q in range(p - p % 4, p):
                a, y0 = np.float32(atoms[m, p, q + 1]), batch[q]
                for i in range(n):
                    work[i] += a * y0[i]
            for i in range(n):
                out[m, i] += work[i] * work[i]
        height, half = np.float32(log_scale), np.float32(0.5)
        spread = np.float32(0.5 * atoms[m, 1, 1] ** 2)
        replicates, scatter = batch[n_dims], batch[n_dims + 1]
        for i in range(n):
            out[m, i] = replicates[i] * (height - half * out[m, i]) - spread * scatter[i]
