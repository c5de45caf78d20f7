"""The distances between sets of components, while they are being joined."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage

from scsc._wdmp.separation import JoiningRule, pool_stretched, squared_separations
from scsc._wdmp.valleys import squared_valley_separations

# A squared gap counts in full from so many variances of the components' means. The states of one
# cell type can be as distinct as two types, and a batch as a true cluster, but they lie closer.
_FULL_GAP, _FULL_GAP_OF_CELLS = 0.2, 1.25
_LEAST_DISCOUNT = 1 / 3


class GrowingSets:
    """Each of the whitened ``components`` starts as a set.

    ``to_shares`` takes a whitened line to shares of the data's total deviation.
    """

    def __init__(
        self, components: NDArray, rule: JoiningRule, to_shares: NDArray, *, by_valleys: bool
    ) -> None:
        self.components, self.rule, self.by_valleys = components, rule, by_valleys
        self.member_of, self.pooled = np.arange(len(components)), components.copy()
        self.sizes = components[:, 0, 0].copy()
        self.least = np.zeros((len(components), len(components)))
        self.places = None  # Along a single line, the eye takes even a small gap for one.
        if len(to_shares) > 1 and len(components) > 1:
            means = components[:, 0] / self.sizes[:, None] @ to_shares.T
            self.places = means / self._full_gap(means)

    def distances(self, one: int, others: NDArray) -> NDArray:
        """Squared separations of one set from others.

        A join brings no set nearer than its parts were, but for the stretch. Else a large set would
        swallow one clear peak after another.
        """
        squares = self._separations(one, others)
        if self.places is not None:
            gaps = np.square(self.places[others] - self.places[one]).sum(axis=1)
            squares *= gaps.clip(_LEAST_DISCOUNT, 1)
        if self.sizes[one] == self.components[one, 0, 0]:  # Nothing has been joined yet.
            stretch = 1 if self.by_valleys else self.rule.stretch
            self.least[one, others] = self.least[others, one] = squares / stretch
        return np.maximum(squares, self.least[one, others])

    def pool(self, kept: int, gone: int) -> None:
        """Add the second set to the first."""
        self.member_of[self.member_of == gone] = kept
        self.least[kept] = self.least[:, kept] = np.minimum(self.least[kept], self.least[gone])
        self.sizes[kept] += self.sizes[gone]
        if self.places is not None:
            share = self.sizes[gone] / self.sizes[kept]
            self.places[kept] += share * (self.places[gone] - self.places[kept])
        if not self.by_valleys:
            pool_stretched(self.rule, self.pooled, kept, gone)

    def _separations(self, one: int, others: NDArray) -> NDArray:
        if self.by_valleys:
            size = self.rule.prior_size
            return squared_valley_separations(self.components, size, self.member_of, one, others)
        return squared_separations(self.rule, self.pooled, one, others)

    def _full_gap(self, means: NDArray) -> float:
        """The gap that counts in full. Features of noise do not set it."""
        shares = self.sizes / self.sizes.sum()
        between = shares @ np.square(means - shares @ means).sum(axis=1)
        # In a long row of peaks the spread is large, but no gap is minor.
        widest = linkage(means, "single")[-1, 2] ** 2
        factor = _FULL_GAP_OF_CELLS if self.by_valleys else _FULL_GAP
        return (factor * max(min(between, widest, 1), 1e-12)) ** 0.5  # Wild values may exceed 1.
