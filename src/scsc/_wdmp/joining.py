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
from scsc._wdmp.separation import find_tails, pool_stretched, squared_separations
from scsc._wdmp.state import Items, Mixture, MixtureModel

EMPTY, TAIL = -1, -2
# Adjacent levels of a rounded value are no two peaks: half a squared step is added to variances.
_ROUNDING_BLUR = 6.0
# To be a peak, a small cluster must lie further from a large one: 3.7 deviations at 1 to 100.
_HANDICAP = 0.75


class Joiner:
    """Joins components until all clusters are ``separation`` standard deviations apart."""

    def __init__(self, model: MixtureModel, data: Measurements, separation: float) -> None:
        n_dims = data.values.shape[1]
        dof = model.base_dof - (n_dims - 1)
        covariance = mean_and_scatter(model.base_moments[None])[1][0] / dof
        self.whitener = np.eye(n_dims + 1)
        self.whitener[1:, 1:] = np.linalg.inv(np.linalg.cholesky(covariance))
        self.prior = np.array([dof, dof])
        # An item's mean is this much more precise than one replicate.
        precision = len(data.values) / len(data.group)
        self.limit = separation**2 / precision
        self.handicap = _HANDICAP * min(separation, 2) ** 2 / precision
        self.blur = np.diag(np.r_[0, _ROUNDING_BLUR * data.rounding])

    def join(self, mixture: Mixture) -> NDArray:
        """Per component, its cluster; or EMPTY, or TAIL."""
        joined = np.full(mixture.size[0], EMPTY)
        occupied = np.flatnonzero(mixture.moments[:, 0, 0])
        moments = self._whiten(mixture.moments[occupied])
        tails = find_tails(moments, self.prior, self.handicap, self.limit)
        tails[moments[:, 0, 0].argmax()] &= not tails.all()
        moments = moments[~tails]
        distances = partial(squared_separations, moments, self.prior, self.handicap)
        linkage = agglomerate(
            len(moments), distances, partial(pool_stretched, moments, self.prior), self.limit
        )
        joined[occupied[tails]] = TAIL
        joined[occupied[~tails]] = cut_tree(linkage, self.limit)
        return joined

    def label(self, mixture: Mixture, items: Items, joined: NDArray) -> NDArray:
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
