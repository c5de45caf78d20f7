"""Split a component or merge two, with all parameters but the weights integrated out."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scsc._cohort.subjects.gibbs import rename
from scsc._cohort.subjects.regression import fit_axis
from scsc._cohort.subjects.state import (
    Axes,
    Prior,
    State,
    component_sizes,
    evidence,
    log_add,
    regression,
)
from scsc._mcmc.jit import kernel

_LAUNCH_ROUNDS = 6
_LAUNCH_SPREAD = 16.0


@kernel
def _launch(
    axes: Axes,
    prior: Prior,
    state: State,
    merged: NDArray,
    anchors: tuple[int, int],
    rng: Generator,
) -> NDArray:
    """Each subject's log odds of following the second anchor, from the merged partition alone.

    A cut between the anchors on one axis is turned towards a gap by a few rounds of two-means on
    some of the leading axes.
    """
    first, second = anchors
    n, home = len(merged), merged[first]
    new = component_sizes(merged, prior.max_components)[1]
    labels, log_odds = np.empty(n, np.int64), np.empty(n)
    means, adjusted = np.empty(new + 1), np.empty(n)
    zeros = np.zeros(axes.columns.shape[2] + new + 1)
    for subject in range(n):
        labels[subject] = merged[subject]
    lead = int(rng.random() * len(prior.odds))
    depth = lead + 1 + int(rng.random() * (len(prior.odds) - lead))
    for step in range(_LAUNCH_ROUNDS):
        for subject in range(n):
            log_odds[subject] = 0
        for index in range(0 if step else lead, depth if step else lead + 1):
            axis = regression(axes, prior, state, index)
            scale = fit_axis(axis, labels, _LAUNCH_SPREAD, axis.dof, zeros, means, adjusted)
            stay, leave = means[home], means[new]
            if step == 0:
                stay, leave = adjusted[first], adjusted[second]
            for subject in range(n):
                pull = (adjusted[subject] - (stay + leave) / 2) * (leave - stay)
                log_odds[subject] += axis.weights[subject] * pull / scale**2
        settled, n_members, n_leaving = True, 0, 0
        for subject in range(n):
            if merged[subject] == home:
                leaves = subject == second or (subject != first and log_odds[subject] > 0)
                settled &= leaves == (labels[subject] == new)
                labels[subject] = new if leaves else home
                n_members += 1
                n_leaving += leaves
        if settled:
            break
    popularity = np.log(n_leaving / (n_members - n_leaving))
    for subject in range(n):
        log_odds[subject] += popularity
    return log_odds


@kernel
def split_or_merge(
    axes: Axes, prior: Prior, state: State, current: tuple[float, NDArray], rng: Generator
) -> tuple[float, NDArray]:
    """One move in the manner of Jain and Neal (2004). Takes and returns the state's evidence."""
    labels, n = state.labels, len(state.labels)
    first = int(rng.random() * n)
    second = (first + 1 + int(rng.random() * (n - 1))) % n
    n_components = component_sizes(labels, prior.max_components)[1]
    splitting = labels[first] == labels[second]
    if splitting and n_components == prior.max_components:
        return current
    proposal, proposed = np.empty(n, np.int64), current
    for subject in range(n):
        proposal[subject] = labels[subject]
    log_uniform = np.log(rng.random())
    if not splitting:
        rename(proposal, labels[second], labels[first])
        rename(proposal, n_components - 1, labels[second])
        proposed = evidence(axes, prior, state, proposal)
        if log_uniform > proposed[0] - current[0]:  # The reverse proposal can only lower the ratio.
            return current
    log_odds = _launch(axes, prior, state, proposal, (first, second), rng)
    home, log_split = proposal[first], 0.0
    for subject in range(n):
        if proposal[subject] == home and subject != first and subject != second:
            leaves = labels[subject] == labels[second]
            if splitting:
                leaves = rng.random() * (1 + np.exp(-log_odds[subject])) < 1
                proposal[subject] = n_components if leaves else home
            log_split -= log_add(0.0, -log_odds[subject] if leaves else log_odds[subject])
    if splitting:
        proposal[second] = n_components
        proposed = evidence(axes, prior, state, proposal)
    if log_uniform < proposed[0] - current[0] + (-log_split if splitting else log_split):
        for subject in range(n):
            labels[subject] = proposal[subject]
        return proposed
    return current
