"""Learn the rule that joins states, and score it on each study with weights learnt without it.

Real data are read from the folder named by SCSC_DATA. Copy the printed weights to ``rule.py``.
"""

from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from accuracy import score, with_means
from cohorts import FILES, options, study, training_cohorts
from common import in_parallel, show
from sklearn.linear_model import LogisticRegression

from scsc._adata.counts import read_counts, read_size_factors
from scsc._adata.units import read_units
from scsc._cohort.cells.embedding import fit_projection, project
from scsc._cohort.sample import Cohort, draw_sample
from scsc._cohort.search import Search, default_tiles, lay_out
from scsc._cohort.types import rule
from scsc._cohort.types.measures import Measures
from scsc._cohort.types.tree import Sets
from scsc._mcmc.chains import Chain
from scsc._mcmc.threads import serial_libraries
from scsc._posterior.agglomeration import agglomerate
from scsc._posterior.partitions import contingency, without_gaps
from scsc._priors import TwoLevelPriors

FILE_WEIGHT = 4  # Of a file as published, against one of its copies.
REAL_DESIGN = "mixology:a type each"  # The only copy with real protocols inside each subject.
SIZE_POWER = 0.6  # A join counts by the smaller set's cells: between ARI's 1 and F1's 0.
RIDGE = 3e-4


class Examples(NamedTuple):
    terms: pd.DataFrame
    same: np.ndarray
    """The cosine between the two sets' counts of true labels."""
    weight: np.ndarray


# Without these terms lone samples meet whole. Joined tile by tile, they would leave no example.
@patch.dict(rule.WEIGHTS, {"sorted, lone": 0, "sorted, lone x divergence": 0})
def examples(name, adata):
    """The joins that some chains face on a cohort. Their weights add up to the cohort's."""
    rng, counts = np.random.default_rng(0), read_counts(adata, None, n_jobs=1)
    units = read_units(adata, None, "subject", options(name).get("batch_key"))[0]
    cohort = Cohort(counts, read_size_factors(adata, None, "library", counts), units)
    total = FILE_WEIGHT if ":" not in name or name == REAL_DESIGN else 1
    with serial_libraries():
        sample = draw_sample(cohort, 2000, None, rng)
        cells, truth = sample.cells, pd.factorize(adata.obs["cell_type"])[0][sample.rows]
        projection = fit_projection(cells.counts, cells.size_factor)
        points = project(projection, cells.counts, cells.size_factor)
        (geometry,) = lay_out(cells, points, 1, 1, rng)
        search = Search(
            cells, [geometry], default_tiles(len(cells)), "many", TwoLevelPriors(), False
        )
        joins = []
        for own in rng.spawn(total):
            sampler = search.sample(Chain(0, own), geometry)
            sets = Sets(search.profile(sampler, geometry), geometry.mixed)
            pairs, same = candidate_joins(sets, contingency(without_gaps(sampler.states), truth))
            joins.append((pd.DataFrame(rule.terms(pairs, sets.usual)), same, pairs.smaller))
    terms, same, smaller = zip(*joins, strict=True)
    weight = np.concatenate(smaller) ** SIZE_POWER
    weight *= total / weight.sum()
    return name, Examples(pd.concat(terms), np.concatenate(same), weight)


def candidate_joins(sets, labels):
    """Each set with its best partner, at every step of the tree that today's rule builds."""
    labels, sizes, seen = labels.astype(float), sets.profiles.size, {}
    alive, table = list(range(len(labels))), np.full((len(labels),) * 2, np.inf)

    def heights(one, others):
        table[one, others] = table[others, one] = sets.heights(one, others)
        return table[one, others]

    def pool(kept, gone):
        for one, other in zip(alive, table[alive].argmin(axis=1), strict=True):
            if (key := (min(one, other), max(one, other), sizes[one] + sizes[other])) not in seen:
                p, q = labels[one], labels[other]
                seen[key] = *sets.measures(one, other), p @ q / np.sqrt((p @ p) * (q @ q))
        sets.pool(kept, gone)
        labels[kept] += labels[gone]
        alive.remove(gone)
        table[:, gone] = np.inf

    agglomerate(len(labels), heights, pool)
    pool(*alive)  # The root, for which agglomerate needs no pooling.
    *measures, same = np.array(list(seen.values())).T
    return Measures(*measures), same


def learn(cohorts):
    terms, same, weight = zip(*cohorts, strict=True)
    terms, same, weight = pd.concat(terms), np.concatenate(same), np.concatenate(weight)
    terms = terms.drop(columns="intercept")
    centre, scale = terms.mean(), terms.std()
    # Each join is an example of both answers, weighed by how far the labels agree.
    fit = LogisticRegression(C=1 / (RIDGE * weight.sum()), solver="newton-cholesky").fit(
        np.tile((terms - centre) / scale, (2, 1)),
        np.repeat([1, 0], len(terms)),
        np.concatenate([weight * same, weight * np.maximum(1 - same, 0)]),
    )
    slopes = fit.coef_[0] / scale
    return {"intercept": float(fit.intercept_[0] - slopes @ centre), **slopes.to_dict()}


def held_out_score(name, weights):
    with patch.dict(rule.WEIGHTS, weights):
        return score(name, 0)[0]


def main():
    cohorts = dict(in_parallel(examples, list(training_cohorts())))
    weights = learn(cohorts.values())
    print({name: round(weight, 2) for name, weight in weights.items()}, flush=True)
    without = {
        left_out: learn(own for name, own in cohorts.items() if study(name) != left_out)
        for left_out in dict.fromkeys(map(study, FILES))
    }
    spread = pd.DataFrame(without)
    table = {"weight": pd.Series(weights), "lowest": spread.min(axis=1)}
    table = pd.DataFrame(table | {"highest": spread.max(axis=1)}).rename_axis("term")
    show("joining_weights", table.reset_index())
    rows = in_parallel(held_out_score, [(name, without[study(name)]) for name in FILES])
    show("joining_held_out", with_means(pd.DataFrame(rows))[["cohort", "ARI", "F1", "best level"]])


if __name__ == "__main__":
    main()
