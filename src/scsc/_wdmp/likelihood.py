"""Gaussian log densities of a batch of items, with the items along the vector lanes."""

import math

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel, lean_kernel
from scsc._mcmc.vectors import load, store
from scsc._wdmp.state import BATCH, Items

_WIDTH = 16
_ROWS = 3  # With two vectors a row, the sums just fit the registers of AVX2.


@inline
def new_batch(items: Items) -> NDArray:
    """A row of ones, a row per dimension, replicates, scatter, and scratch."""
    batch = np.zeros((items.values.shape[1] + 3 + _ROWS, BATCH), np.float32)
    for lane in range(BATCH):
        batch[0, lane] = 1
    return batch


@inline
def load_item(batch: NDArray, lane: int, items: Items, item: int) -> None:
    """Copy an item into a column of the batch."""
    n_dims = items.values.shape[1]
    for p in range(n_dims):
        batch[p + 1, lane] = items.values[item, p]
    batch[n_dims + 1, lane] = items.replicates[item]
    batch[n_dims + 2, lane] = items.scatter[item]


@kernel
def prepare_atoms(atoms: NDArray) -> NDArray:
    """Atoms in single precision, padded with zero rows; row 0 holds the log determinant."""
    order = atoms.shape[1]
    prepared = np.zeros((len(atoms), order + _ROWS, order), np.float32)
    for m in range(len(atoms)):
        log_scale = 0.0
        for p in range(1, order):
            log_scale += math.log(atoms[m, p, p])
            for q in range(p + 1):
                prepared[m, p, q] = atoms[m, p, q]
        prepared[m, 0, 0] = log_scale
    return prepared


@lean_kernel
def log_densities(batch: NDArray, n: int, atoms: NDArray, out: NDArray) -> None:
    """Write atoms x lanes log densities of the first ``n`` lanes, without the powers of 2 pi."""
    order, half = atoms.shape[2], np.float32(0.5)
    replicates, scatter = batch[order], batch[order + 1]
    first, second, third = batch[order + 2], batch[order + 3], batch[order + 4]
    n = -(-n // (2 * _WIDTH)) * 2 * _WIDTH
    for m in range(len(atoms)):
        atom, scores = atoms[m], out[m]
        for i in range(n):
            scores[i] = 0
        for row in range(1, order, _ROWS):
            for lane in range(0, n, 2 * _WIDTH):
                _whiten(batch, atom, row, lane)
            for i in range(n):
                scores[i] += first[i] * first[i] + second[i] * second[i] + third[i] * third[i]
        height, spread = atom[0, 0], half * atom[1, 1] * atom[1, 1]
        for i in range(n):
            scores[i] = replicates[i] * (height - half * scores[i]) - spread * scatter[i]


@inline
def _whiten(batch: NDArray, atom: NDArray, row: int, lane: int) -> None:
    """Apply three rows of an atom to two vectors of lanes, into the batch's scratch rows."""
    order = atom.shape[1]
    ones = load(batch, lane, _WIDTH)
    a0 = a1 = ones * atom[row, 0]
    b0 = b1 = ones * atom[row + 1, 0]
    c0 = c1 = ones * atom[row + 2, 0]
    for q in range(1, min(row + _ROWS, order)):
        y0 = load(batch, q * BATCH + lane, _WIDTH)
        y1 = load(batch, q * BATCH + lane + _WIDTH, _WIDTH)
        a, b, c = atom[row, q], atom[row + 1, q], atom[row + 2, q]
        a0, b0, c0 = a0 + y0 * a, b0 + y0 * b, c0 + y0 * c
        a1, b1, c1 = a1 + y1 * a, b1 + y1 * b, c1 + y1 * c
    scratch = (order + 2) * BATCH + lane
    store(batch, scratch, a0)
    store(batch, scratch + _WIDTH, a1)
    store(batch, scratch + BATCH, b0)
    store(batch, scratch + BATCH + _WIDTH, b1)
    store(batch, scratch + 2 * BATCH, c0)
    store(batch, scratch + 2 * BATCH + _WIDTH, c1)
