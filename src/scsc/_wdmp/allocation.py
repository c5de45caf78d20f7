"""Draw every item's component given the weights and atoms."""

import math

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.chains import Chain
from scsc._mcmc.jit import inline, kernel
from scsc._wdmp.likelihood import load_item, log_densities, new_batch, prepare_atoms
from scsc._wdmp.mixture import move_items
from scsc._wdmp.state import BATCH, Items, MixtureState

_WORK_FOR_THREADS = 2e6  # Below this, handing out blocks costs more than it saves.


def allocate(
    mixture: MixtureState, items: Items, weights: NDArray, atoms: NDArray, chain: Chain
) -> float:
    """Redraw the labels, and return the log likelihood of the standardised values."""
    n_items = len(mixture.labels)
    n_batches = -(-n_items // BATCH)
    log_weights, atoms = np.log(weights).astype(np.float32), prepare_atoms(atoms)
    uniforms = chain.rng.random(n_items)
    labels, log_likelihoods = np.empty_like(mixture.labels), np.empty(n_batches)

    def task(start: int, stop: int) -> None:
        _draw_labels(items, log_weights, atoms, uniforms, start, stop, labels, log_likelihoods)

    work = n_items * atoms.size / 16  # A vector instruction serves about 16 products.
    if work < _WORK_FOR_THREADS:
        task(0, n_batches)
    else:
        chain.for_blocks(task, n_batches, work)
    move_items(mixture, items, labels)
    return float(log_likelihoods.sum())


@kernel
def _draw_labels(
    items: Items,
    log_weights: NDArray,
    atoms: NDArray,
    uniforms: NDArray,
    start: int,
    stop: int,
    labels: NDArray,
    log_likelihoods: NDArray,
) -> None:
    batch = new_batch(items)
    scores = np.empty((len(atoms), BATCH), np.float32)
    best, total = np.empty(BATCH, np.float32), np.empty(BATCH, np.float32)
    for index in range(start, stop):
        lanes = slice(index * BATCH, (index + 1) * BATCH)
        group, uniform, label = items.group[lanes], uniforms[lanes], labels[lanes]
        n = len(label)
        for i in range(n):
            load_item(batch, i, items, lanes.start + i)
            best[i], total[i], label[i] = -np.inf, 0, 0
        log_densities(batch, n, atoms, scores)
        for m in range(len(atoms)):
            for i in range(n):
                scores[m, i] += log_weights[m, np.uintp(group[i])]
            for i in range(n):
                best[i] = scores[m, i] if scores[m, i] > best[i] else best[i]
        for m in range(len(atoms)):
            for i in range(n):
                total[i] += _exp_of_negative(np.float64(scores[m, i] - best[i]))
                scores[m, i] = total[i]
        for m in range(len(atoms) - 1):
            for i in range(n):
                label[i] += scores[m, i] <= uniform[i] * total[i]
        log_likelihood, product = 0.0, 1.0
        for i in range(n):
            log_likelihood += best[i]
            product *= total[i]
            if product > 1e300:
                log_likelihood, product = log_likelihood + math.log(product), 1.0
        log_likelihoods[index] = log_likelihood + math.log(product)


@inline
def _exp_of_negative(x: float) -> float:
    """exp(x) to within 1e-12 for x <= 0, as a polynomial: unlike ``math.exp`` it vectorises."""
    y = (x if x > -64.0 else -64.0) / 256
    y = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120)))))
    for _ in range(8):
        y *= y
    return y
