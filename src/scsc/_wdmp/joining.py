"""From the components of one draw to the clusters that are reported.

The posterior covers a cluster that is not Gaussian with several components, and duplicates atoms
to make the groups' weights more alike. Those are joined. A wide, light component may hold the
*tails* of several clusters at once and would weld them together, so it is shared out instead.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.agglomeration import agglomerate, cut_tree
from scsc._wdmp.atoms import mean_and_scatter
from scsc._wdmp.measurements import Measurements
from scsc._wdmp.separation import JoiningRule, find_tails, pool_stretched, squared_separations
from scsc._wdmp.state import Items, MixtureModel, MixtureState

EMPTY, TAIL = -1, -2
MANY_DIMENSIONS = 8
# Adjacent levels of a rounded value are no two peaks: half a squared step is added to variances.
_ROUNDING_BLUR = 6.0
# To be a peak, a small cluster must lie further from a large one: 3.7 deviations at 1 to 100.
_HANDICAP = 0.75
# The halves of a flat stretch lie sqrt(12) standard deviations apart. Counting the scatter between
# a set's components three times brings that to 2, so that a continuum is not cut at random. In an
# embedding the discount of small gaps does part of this.
_STRETCH, _EMBEDDING_STRETCH = 3.0, 2.0
_USUAL_GAP = 1.25  # Squared, in variances of the components' means.


class Joiner:
    """Joins components until all clusters are ``separation`` standard deviations apart."""

    def __init__(self, model: MixtureModel, data: Measurements, separation: float) -> None:
        n_dims = data.values.shape[1]
        prior_size = model.base_dof - (n_dims - 1)
        root = np.eye(n_dims + 1)
        root[1:, 1:] = np.linalg.cholesky(
            mean_and_scatter(model.base_moments[None])[1][0] / prior_size
        )
        self.whitener, self.blur = (
            np.linalg.inv(root),
            np.diag(np.r_[0, _ROUNDING_BLUR * data.rounding]),
        )
        precision = len(data.values) / len(data.group)  # Of an item's mean, beside one replicate.
        self.rule = JoiningRule(
            limit=separation**2 / precision,
            prior_size=prior_size,
            handicap=_HANDICAP * min(separation, 2) ** 2 / precision,
            stretch=_STRETCH,
            to_shares=root[:0],
        )
        if data.total_deviation and n_dims >= MANY_DIMENSIONS:
            to_shares = root[1:] / data.total_deviation
            self.rule = self.rule._replace(stretch=_EMBEDDING_STRETCH, to_shares=to_shares)

    def join(self, mixture: MixtureState) -> NDArray:
        """Per component, its cluster; or EMPTY, or TAIL."""
        rule, occupied = self.rule, np.flatnonzero(mixture.moments[:, 0, 0])
        moments = self._whiten(mixture.moments[occupied])
        tails = find_tails(rule, moments)
        tails[moments[:, 0, 0].argmax()] &= not tails.all()
        cores = moments[~tails]
        if len(rule.to_shares):
            rule = rule._replace(to_shares=rule.to_shares / _usual_gap(cores, rule.to_shares))
        distances = partial(squared_separations, rule, cores)
        linkage = agglomerate(
            len(cores), distances, partial(pool_stretched, rule, cores), rule.limit
        )
        joined = np.full(mixture.size[0], EMPTY)
        joined[occupied[tails]] = TAIL
        joined[occupied[~tails]] = cut_tree(linkage, rule.limit)
        return joined

    def label(self, mixture: MixtureState, items: Items, joined: NDArray) -> NDArray:
        """Per item, its cluster. An item of a tail goes with the nearest other component."""
        labels = joined[mixture.labels]
        if len(in_tails := np.flatnonzero(labels == TAIL)):
            cores = np.flatnonzero(joined >= 0)
            whitener, moments = self.whitener[1:, 1:], mixture.moments[cores]
            means = moments[:, 1:, 0] / moments[:, :1, 0] @ whitener.T
            nearness = items.values[in_tails] @ (means @ whitener).T - np.square(means).sum(1) / 2
            labels[in_tails] = joined[cores[nearness.argmax(axis=1)]]
        return labels.astype(np.uint8)

    def _whiten(self, moments: NDArray) -> NDArray:
        below = moments * np.tri(len(self.whitener), k=-1)
        return (
            self.whitener @ (moments + below.mT + moments[:, :1, :1] * self.blur) @ self.whitener.T
        )


def _usual_gap(moments: NDArray, to_shares: NDArray) -> float:
    """The gap that counts in full, as a share of the total deviation. Noise does not set it."""
    sizes = moments[:, 0, 0]
    means = moments[:, 0] / sizes[:, None] @ to_shares.T
    offsets = means - np.average(means, axis=0, weights=sizes)
    between = np.average(np.square(offsets).sum(axis=1), weights=sizes)
    return float(np.sqrt(_USUAL_GAP * np.clip(between, 1e-12, 1)))  # Wild values may exceed 1.
