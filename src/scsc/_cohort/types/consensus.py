"""One set of states and one tree from the tilings and trees of all chains."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform

from scsc._cohort.types import rule
from scsc._posterior.agglomeration import cut_tree
from scsc._posterior.partitions import contingency
from scsc._posterior.types import LEVEL_RESOLUTIONS, StateTree

_STATE_HEIGHT = 0.3
"""Tiles that join below this are one state: no chain would draw the same border again."""
_LOWEST, _HIGHEST = 0.2, 8.0  # So that no single chain decides an average.
_JUST_JOINED = 0.99


class Consensus(NamedTuple):
    """States that tiles of all chains stand for."""

    state_of_tile: list[NDArray]
    """By chain."""
    heights: NDArray
    """States x states: where they join."""
    chain_heights: NDArray
    """Chains x states x states: the same in each chain's own tree."""

    def whole_tree(self) -> StateTree:
        return StateTree.certain(_linkage(self.heights))

    def occupied(self, states: NDArray) -> tuple[NDArray, NDArray]:
        """The states that won cells, by falling size, and each state's place among them.

        One that won none takes the place of its closest.
        """
        sizes = np.bincount(states)
        kept = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        places = self.heights[:, kept].argmin(axis=1).astype(states.dtype)
        places[kept] = np.arange(len(kept))
        return kept, places

    def tree(self, states: NDArray, draws_per_chain: int) -> StateTree:
        """Over some of the states. Each draw has its chain's tree, and a cut of its own."""
        among = np.ix_(states, states)
        own = np.array([_linkage(heights[among]) for heights in self.chain_heights], np.float32)
        n_draws = len(own) * draws_per_chain
        # Evenly spread quantiles, dealt out so that every chain has low and high ones.
        quantiles = (np.arange(n_draws).reshape(draws_per_chain, -1).T.ravel() + 0.5) / n_draws
        own = np.repeat(own, draws_per_chain, axis=0)
        own[..., 2] *= np.exp(rule.CUT_DOUBT * special.ndtri(quantiles))[:, None]
        return StateTree(_linkage(self.heights[among]), own)


def pool_chains(tiles: list[NDArray], trees: list[NDArray], max_states: int) -> Consensus:
    """Cluster the tiles of all chains, by the height at which the chains join their cells."""
    own_heights = [_heights(tree) for tree in trees]
    # Chains x all tiles x its tiles: each chain's view of where the others' tiles lie.
    overlaps = [np.vstack([contingency(other, own) for other in tiles]) for own in tiles]
    logs = sum(_mean_log(*pair) for pair in zip(own_heights, overlaps, strict=True))
    agreed = _linkage(np.exp(logs / len(tiles)))

    highest = agreed[-max_states, 2] if len(agreed) >= max_states else 0
    state = cut_tree(agreed, max(np.nextafter(highest, np.inf), _STATE_HEIGHT))
    first = np.unique(state, return_index=True)[1]
    members = np.eye(len(first))[state].T
    views = np.array(
        [_at_home(own, members @ seen) for own, seen in zip(own_heights, overlaps, strict=True)]
    )
    heights = _heights(agreed)[np.ix_(first, first)]
    for resolution in sorted(LEVEL_RESOLUTIONS.values(), reverse=True):
        _graft_strays(heights, views, members @ overlaps[0].sum(axis=1), 1 / resolution)
    starts = np.cumsum([len(tree) + 1 for tree in trees])[:-1]
    return Consensus(np.split(state, starts), heights, views)


def _graft_strays(heights: NDArray, chain_heights: NDArray, sizes: NDArray, cut: float) -> None:
    """Join a cluster that most chains join to a larger one, though not all to the same, in place.

    Doublets do this. Averaging alone would report them as a type that no chain has seen.
    """
    types = cut_tree(_linkage(heights), cut)
    by_size = np.argsort(-sizes, kind="stable")
    cores = by_size[np.unique(types[by_size], return_index=True)[1]]
    hosts: list[int] = []
    for core in cores[np.argsort(-np.bincount(types, sizes), kind="stable")]:
        joined = chain_heights[:, core, hosts] < cut
        if joined.any(axis=1).mean() <= 0.5:
            hosts.append(core)
            continue
        own = types == types[core]
        host = hosts[joined.sum(axis=0).argmax()]
        beside_host = np.maximum(heights[host, ~own], _JUST_JOINED * cut)
        heights[np.ix_(own, ~own)], heights[np.ix_(~own, own)] = beside_host, beside_host[:, None]


def _mean_log(heights: NDArray, overlap: NDArray) -> NDArray:
    """A chain's log heights between sets of cells, averaged over their pairs of cells."""
    shares = (overlap / overlap.sum(axis=1, keepdims=True)).astype(np.float32)
    return shares @ np.log(heights, dtype=np.float32) @ shares.T


def _at_home(heights: NDArray, overlap: NDArray) -> NDArray:
    """A chain's heights between sets of cells, each taken as the tile that holds most of it."""
    home = overlap.argmax(axis=1)
    return heights.astype(np.float32)[np.ix_(home, home)]


def _heights(tree: NDArray) -> NDArray:
    table = squareform(cophenet(tree)) if len(tree) else np.zeros((1, 1))
    return np.clip(table, _LOWEST, _HIGHEST)


def _linkage(heights: NDArray) -> NDArray:
    if len(heights) == 1:
        return np.zeros((0, 4))
    return linkage(squareform(heights, checks=False), "average")
