"""From the components of one draw to the clusters that are reported.

The posterior covers a cluster that is not Gaussian with several components, and duplicates atoms
to make the groups' weights more alike. Those are joined. A wide, light component may hold the
*tails* of several clusters at once and would weld them together, so it is shared out instead.
"""

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.agglomeration import agglomerate, cut_tree
from scsc._wdmp.atoms import mean_and_scatter
from scsc._wdmp.measurements import Measurements
from scsc._wdmp.separation import JoiningRule, find_tails
from scsc._wdmp.sets import GrowingSets
from scsc._wdmp.state import Items, MixtureModel, MixtureState

EMPTY, TAIL = -1, -2
MANY_DIMENSIONS = 8
# Adjacent levels of a rounded value are no two peaks: half a squared step is added to variances.
_ROUNDING_BLUR = 6.0
# To be a peak, a small cluster must lie further from a large one: 3.7 deviations at 1 to 100.
_HANDICAP = 0.75
# The halves of a flat stretch lie sqrt(12) standard deviations apart. Counting the scatter between
# a set's components three times brings that to 2, so that a continuum is not cut at random.
_STRETCH = 3.0


class Joiner:
    """Joins components until all clusters are ``separation`` standard deviations apart.

    Sets are compared by their pooled moments, or by the valleys between them: in an embedding of
    many dimensions, and with ``by_valleys``.
    """

    def __init__(
        self,
        model: MixtureModel,
        data: Measurements,
        separation: float,
        *,
        by_valleys: bool = False,
    ) -> None:
        n_dims = data.values.shape[1]
        prior_size = model.base_dof - (n_dims - 1)
        root = np.eye(n_dims + 1)
        root[1:, 1:] = np.linalg.cholesky(
            mean_and_scatter(model.base_moments[None])[1][0] / prior_size
        )
        self.whitener = np.linalg.inv(root)
        self.blur = np.diag(np.r_[0, _ROUNDING_BLUR * data.rounding])
        precision = len(data.values) / len(data.group)  # Of an item's mean, beside one replicate.
        self.rule = JoiningRule(
            limit=separation**2 / precision,
            # A stronger prior is meant for directions of noise, and would blur narrow components.
            prior_size=min(prior_size, n_dims + 3.0),
            handicap=_HANDICAP * min(separation, 2) ** 2 / precision,
            stretch=_STRETCH,
        )
        self.by_valleys = by_valleys or (data.is_embedding and n_dims >= MANY_DIMENSIONS)
        self.to_shares = root[1:] / data.total_deviation

    def join(self, mixture: MixtureState) -> NDArray:
        """Per component, its cluster; or EMPTY, or TAIL."""
        rule, occupied = self.rule, np.flatnonzero(mixture.moments[:, 0, 0])
        moments = self._whiten(mixture.moments[occupied])
        tails = find_tails(rule, moments)
        tails[moments[:, 0, 0].argmax()] &= not tails.all()
        sets = GrowingSets(moments[~tails], rule, self.to_shares, by_valleys=self.by_valleys)
        linkage = agglomerate(len(sets.member_of), sets.distances, sets.pool, rule.limit)
        joined = np.full(mixture.size[0], EMPTY)
        joined[occupied[tails]] = TAIL
        joined[occupied[~tails]] = cut_tree(linkage, rule.limit)
        return joined

    def share_out_tails(self, mixture: MixtureState, items: Items, joined: NDArray) -> NDArray:
        """Per item, its component; for an item of a tail, the nearest other one."""
        labels = mixture.labels.copy()
        if len(in_tails := np.flatnonzero((joined == TAIL).take(labels))):
            cores = np.flatnonzero(joined >= 0)
            whitener, moments = self.whitener[1:, 1:], mixture.moments[cores]
            means = moments[:, 1:, 0] / moments[:, :1, 0] @ whitener.T
            nearness = items.values[in_tails] @ (means @ whitener).T - np.square(means).sum(1) / 2
            labels[in_tails] = cores[nearness.argmax(axis=1)]
        return labels

    def _whiten(self, moments: NDArray) -> NDArray:
        below = moments * np.tri(len(self.whitener), k=-1)
        return (
            self.whitener @ (moments + below.mT + moments[:, :1, :1] * self.blur) @ self.whitener.T
        )
