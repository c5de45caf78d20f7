"""Score the default call's cell types, confidence and embedding, beside Harmony and Leiden.

Real data are read from the folder named by SCSC_DATA.
"""

import importlib
from itertools import permutations
from unittest.mock import patch

import numpy as np
import pandas as pd
from cohorts import DEVELOPED_FIRST, FILES, mean_f1, options, study
from common import ari, fit, in_parallel, real, run_sections, show

import scsc
from scsc._posterior.partitions import contingency, match_one_to_one

SEEDS = range(3)
LEVELS = ("lineage", "cell_type", "subtype")
RESOLUTIONS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5, 2.5)
FIXED_RESOLUTION = 0.2  # The best single one over these files.
SURE = 0.99
CONSTANTS = {
    "types.rule.JOINING_ODDS": (0.0, 0.8),
    "types.rule.CLEAR_GAP": (5.0, 10.0),
    "types.rule.CLEAR_ROOT": (1.0, 2.0),
    "cells.embedding.N_COMPONENTS": (20,),
    "cells.embedding._CHANCE_MULTIPLE": (0.01, 10),
    "cells.neighbours.N_NEIGHBOURS": (20,),
    "cells.alignment._SORTED_COHORT": ((0.1, 0.2), (0.5, 0.7)),
    "cells.start._PRIOR_COUNTS": (5,),
    "search.N_CORRECTIONS": (0,),
    "search.N_SWEEPS": (10,),
}


def score(name, seed, **more):
    """A row of scores, the types and their confidence, and the embedding."""
    adata = real(name)
    fit(adata, rng=seed, n_jobs=1, **options(name), **more)
    truth, types = adata.obs["cell_type"], adata.obs["scsc_cell_type"]
    rhat = scsc.get.diagnostics(adata)["rhat"].dropna()
    row = {
        "cohort": name,
        "true types": truth.nunique(),
        "types": types.nunique(),
        "ARI": ari(truth, types),
        "F1": mean_f1(truth, types),
        "best level": max(ari(truth, adata.obs[f"scsc_{level}"]) for level in LEVELS),
        "R-hat within 1.1": np.mean(rhat <= 1.1),
    }
    return row, types.cat.codes.to_numpy(), adata.obs["scsc_confidence"], adata.obsm["X_scsc"]


def with_means(table):
    means = {
        "**Mean**": table.drop(columns="cohort").mean(),
        "Mean of the first six": table[table["cohort"].isin(DEVELOPED_FIRST)].iloc[:, 1:].mean(),
    }
    return pd.concat([table, pd.DataFrame(means).T.rename_axis("cohort").reset_index()])


def neighbourhoods(adata, points):
    """Of a cell's 15 neighbours: the share of its own type, and that from other subjects."""
    from sklearn.neighbors import NearestNeighbors

    cells = np.arange(adata.n_obs)[:: -(-adata.n_obs // 4000)]
    search = NearestNeighbors(n_neighbors=16, algorithm="brute").fit(points)
    neighbours = search.kneighbors(points[cells], return_distance=False)[:, 1:]
    types, subjects = (pd.factorize(adata.obs[key])[0] for key in ("cell_type", "subject"))
    same_type = types[neighbours] == types[cells, None]
    return same_type.mean(), (subjects[neighbours] != subjects[cells, None]).mean()


def ours(name):
    rows, types, confidence, points = zip(*(score(name, seed) for seed in SEEDS), strict=True)
    between = []
    for one, other in permutations(SEEDS, 2):
        moved = match_one_to_one(contingency(types[other], types[one]))[types[other]] != types[one]
        sure = confidence[one].to_numpy() >= SURE
        between.append([ari(types[one], types[other]), sure.mean(), moved[sure].sum() / len(sure)])
    agreement, sure, moved = np.mean(between, axis=0)
    own_type, other_subjects = neighbourhoods(real(name), points[0])
    return {
        "cohort": name,
        **pd.DataFrame(rows).drop(columns="cohort").mean(),
        "ARI between seeds": agreement,
        "sure": sure,
        "sure, and moved": moved / max(sure, 1e-9),
        "own type": own_type,
        "other subjects": other_subjects,
    }


def theirs(name):
    import peer

    adata = real(name)
    graph, truth = peer.build_graph(adata), adata.obs["cell_type"]
    clusters = {resolution: peer.leiden(graph, resolution) for resolution in RESOLUTIONS}
    best = max(clusters.values(), key=lambda labels: ari(truth, labels))
    own_type, other_subjects = neighbourhoods(adata, graph.obsm["X_harmony"])
    return {
        "Leiden: default": ari(truth, clusters[1.0]),
        "best fixed": ari(truth, clusters[FIXED_RESOLUTION]),
        "tuned": ari(truth, best),
        "its F1": mean_f1(truth, best),
        "Harmony: own type": own_type,
        "Harmony: other subjects": other_subjects,
    }


def cohorts():
    names = [(name,) for name in FILES]
    parts = [pd.DataFrame(in_parallel(side, names)) for side in (ours, theirs)]
    table = with_means(pd.concat(parts, axis=1))
    scores = ["ARI", "F1", "best level", "Leiden: default", "best fixed", "tuned", "its F1"]
    counts = dict.fromkeys(["true types", "types"], 0)
    show("accuracy", table[["cohort", *counts, *scores]], counts)
    doubt = ["ARI between seeds", "sure", "sure, and moved", "R-hat within 1.1"]
    show("accuracy_seeds", table[["cohort", *doubt]][:-1], {"sure, and moved": 3})
    near = ["own type", "Harmony: own type", "other subjects", "Harmony: other subjects"]
    show("accuracy_embedding", table[["cohort", *near]][:-1], 3)


def simulated(options, seed):
    adata = scsc.datasets.simulate_cohort(**options, rng=seed)
    fit(adata, n_jobs=1)
    return adata.obs


def designs():
    """Simulated types that are faint, rare or absent, and real cohorts under other designs."""
    rows = []

    def add(case, measure, values):
        rows.append(
            {"case": case, "measure": measure, "by seed": " ".join(f"{v:.2f}" for v in values)}
        )

    def runs(**options):
        return in_parallel(simulated, [(options, seed) for seed in SEEDS])

    def best_f1(obs, name):
        table = pd.crosstab(obs["cell_type"], obs["scsc_cell_type"])
        return (2 * table.loc[name] / (table.loc[name].sum() + table.sum())).max()

    def refits(adata):
        for seed in SEEDS:
            fit(adata, rng=seed)
            yield adata.obs

    def cell_ari(obs, level="cell_type"):
        return ari(obs["cell_type"], obs[f"scsc_{level}"])

    faint = [max(cell_ari(obs, level) for level in LEVELS) for obs in runs(type_effect=0.7)]
    add("Six faint types (`type_effect=0.7`)", "ARI of the best level", faint)
    rare = runs(n_cells=20_000, n_cell_types=5, rarest_ratio=0.007, composition_effect=0)
    add("A type of 0.5% of 20,000 cells", "Its F1", [best_f1(obs, "cell_type_5") for obs in rare])
    one = [obs["scsc_cell_type"].nunique() for obs in runs(n_cell_types=1)]
    add("One simulated type", "Types", one)
    add(
        "`tung_one_line`",
        "Types",
        [o["scsc_cell_type"].nunique() for o in refits(real("tung_one_line"))],
    )
    monocytes = [
        o["scsc_cell_type"][o["cell_type"] == "CD14 Mono"] for o in refits(real("kang_16"))
    ]
    shares = [types.value_counts(normalize=True).max() for types in monocytes]
    add("`kang_16`, stimulated and resting", "CD14 monocytes in one type", shares)
    baron = real("baron_human")
    largest = baron.obs["subject"] == baron.obs["subject"].value_counts().index[0]
    baron = baron[(baron.obs["cell_type"] != "beta") | largest].copy()
    add(
        "`baron_human`, beta cells in one donor",
        "Their F1",
        [best_f1(o, "beta") for o in refits(baron)],
    )
    tubes = real("onek1k")
    tubes.obs["subject"] = tubes.obs["subject"].astype(str) + tubes.obs["cell_type"].astype(str)
    add("`onek1k` as sorted tubes", "ARI", map(cell_ari, refits(tubes)))
    lines = real("mixology")
    lines.obs["subject"] = lines.obs["cell_type"]
    add("`mixology`, a line per subject, protocols hidden", "ARI", map(cell_ari, refits(lines)))
    show("accuracy_designs", rows)


def calibration():
    """Very uneven depth leaves the shallow cells in doubt."""
    cells = []
    tasks = [({"n_cells": 8000, "depth_variation": 1.0}, seed) for seed in range(6)]
    for obs in in_parallel(simulated, tasks):
        found, truth = (obs[key].cat.codes.to_numpy() for key in ("scsc_cell_type", "cell_type"))
        right = match_one_to_one(contingency(found, truth))[found] == truth
        cells.append(pd.DataFrame({"confidence": obs["scsc_confidence"], "right": right}))
    cells = pd.concat(cells)
    bins = pd.cut(cells["confidence"], [0, 0.6, 0.7, 0.8, 0.9, SURE, 1.01], right=False)
    rows = [
        {
            "confidence from": interval.left,
            "cells": len(own),
            "mean confidence": float(own["confidence"].mean()),
            "share right": own["right"].mean(),
        }
        for interval, own in cells.groupby(bins, observed=True)
    ]
    show("accuracy_calibration", rows, {"mean confidence": 3, "share right": 3})


def exactness():
    from tests._cohort.cells.exactness import enumeration_error, geweke_scores

    variants = [(False, 25_000), (True, 25_000)]
    errors, scores = (in_parallel(check, variants) for check in (enumeration_error, geweke_scores))
    rows = [
        {
            "`select_genes`": select,
            "enumeration: error": error,
            "Geweke: z": max(map(abs, z.values())),
        }
        for (select, _), error, z in zip(variants, errors, scores, strict=True)
    ]
    show("cohort_exactness", rows, {"enumeration: error": 3, "Geweke: z": 1})


def ari_with(name, constant, value):
    module, attribute = f"scsc._cohort.{constant}".rsplit(".", 1)
    module = importlib.import_module(module)
    with patch.object(module, attribute, getattr(module, attribute) if value is None else value):
        return score(name, 0, n_chains=4)[0]["ARI"]


def constants():
    """For each constant: other values, and its choice on all studies but the one that is scored."""
    studies, rows = np.array([study(name) for name in FILES]), []
    in_use = in_parallel(ari_with, [(name, "search.N_SWEEPS", None) for name in FILES])
    for constant, values in CONSTANTS.items():
        others = in_parallel(ari_with, [(n, constant, value) for value in values for n in FILES])
        scores = np.reshape([*in_use, *others], (-1, len(FILES)))
        chosen = [scores[:, studies != own].mean(axis=1).argmax() for own in studies]
        tried = zip(values, scores[1:].mean(axis=1), strict=True)
        rows.append(
            {
                "constant": f"`{constant}`",
                "as in use": scores[0].mean(),
                "with other values": "; ".join(f"{value}: {mean:.3f}" for value, mean in tried),
                "chosen without the study": scores[chosen, np.arange(len(FILES))].mean(),
            }
        )
    show("accuracy_constants", rows, 3)


if __name__ == "__main__":
    run_sections(__doc__, cohorts, designs, calibration, exactness, constants)
