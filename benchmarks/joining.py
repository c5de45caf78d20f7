"""Learn the rule that joins states, and score it and its constants by leaving one study out."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from cohorts import FILES, mean_f1, options, study, training_cohorts
from common import ari, run_sections, show

from scsc._adata.counts import read_counts, read_size_factors
from scsc._adata.units import read_units
from scsc._cohort.cells.embedding import fit_projection, project
from scsc._cohort.sample import choose_rows, read_sample
from scsc._cohort.search import Search, default_tiles, lay_out
from scsc._cohort.types import rule
from scsc._cohort.types.measures import Measures
from scsc._cohort.types.tree import Sets, join_states
from scsc._mcmc.chains import Chain
from scsc._posterior.agglomeration import agglomerate, cut_tree
from scsc._posterior.partitions import contingency, without_gaps


class Chains(NamedTuple):
    truth: np.ndarray
    tiles: list
    profiles: list
    mixed: float


def run_chains(name, adata, n_chains, seed=0):
    rng, counts = np.random.default_rng(seed), read_counts(adata, None)
    units = read_units(adata, None, "subject", list(options(name).values()))[0]
    rows, sizes = choose_rows(units, None, rng), read_size_factors(adata, None, "library", counts)
    cells = read_sample(counts, rows, sizes, units, None, 2000).cells
    points = project(fit_projection(cells.counts, sizes[rows]), cells.counts, sizes[rows])
    search = Search(cells, lay_out(cells, points, 1, rng), default_tiles(len(cells)))
    samplers = [search.sample(Chain(0, own)) for own in rng.spawn(n_chains)]
    return Chains(
        pd.factorize(adata.obs["cell_type"])[0][rows],
        [without_gaps(sampler.states) for sampler in samplers],
        [search.profile(sampler) for sampler in samplers],
        search.geometry.mixed,
    )


def candidate_joins(profiles, mixed, truth_by_tile, weights):
    """Each set with its best partner, at every step of the tree that ``weights`` builds.

    Returns their measures, the context, and how far the two sets' labels agree.
    """
    sets, labels, seen = Sets(profiles, mixed), truth_by_tile.astype(float), {}
    alive, sizes = list(range(len(labels))), sets.profiles.size
    table = np.full((len(labels),) * 2, np.inf)

    def heights(one, others):
        found = rule.heights(sets.compare(one, others), sets.usual, weights)
        table[one, others] = table[others, one] = found
        return found

    def pool(kept, gone):
        for one, other in zip(alive, table[alive].argmin(axis=1), strict=True):
            if (key := (min(one, other), max(one, other), sizes[one] + sizes[other])) not in seen:
                p, q = labels[one], labels[other]
                seen[key] = *sets.compare(one, other), p @ q / np.sqrt((p @ p) * (q @ q))
        sets.pool(kept, gone)
        labels[kept] += labels[gone]
        alive.remove(gone)
        table[:, gone] = np.inf

    agglomerate(len(labels), heights, pool)
    *measures, same = np.array(list(seen.values())).T
    return Measures(*measures), sets.usual, same
