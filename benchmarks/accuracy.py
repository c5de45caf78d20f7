"""Accuracy of the default model, beside scanpy + Harmony + Leiden and pseudobulk clustering.

Real data are read from the folder named by SCSC_DATA.
"""

from itertools import combinations, product

import numpy as np
import pandas as pd
import peer
from common import (
    ari,
    by_subject,
    cell_ari,
    fit,
    in_parallel,
    real,
    run_sections,
    show,
    subject_ari,
)

from scsc._posterior.agglomeration import cut_tree
from scsc.datasets import simulate_cohort

FILES = ("kang_16", "kang_ctrl", "liu_covid", "baron_human", "onek1k", "tal1")
WITH_CONDITION = ("kang_16", "tal1", "liu_covid")
SEEDS = range(3)
LEIDEN_RESOLUTIONS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5)
CUTS = np.round(1.02 ** np.arange(-10, 11), 3)


def _fit_file(name, seed):
    adata = real(name)
    warned = fit(adata, rng=seed, n_jobs=1, batch_key="batch" if name == "liu_covid" else None)
    obs, subjects = adata.obs, by_subject(adata)
    table = pd.crosstab(obs["cell_type"], obs["scsc_cell_type"])
    f1 = 2 * table / np.add.outer(table.sum(axis=1).to_numpy(), table.sum().to_numpy())
    row = {
        "file": name,
        "ARI": cell_ari(adata),
        "types": table.shape[1],
        "matched types": (f1.max(axis=1)[table.sum(axis=1) >= 15] >= 0.75).sum(),
        "warnings": len(warned),
        "subgroups": subjects["scsc_subgroup"].nunique(),
    }
    if name in WITH_CONDITION:
        mix = pd.crosstab(subjects["scsc_subgroup"], subjects["condition"])
        row |= {
            "condition ARI": subject_ari(adata, "condition"),
            "purity": mix.max(axis=1).sum() / len(subjects),
        }
    if name == "liu_covid":
        row["batch ARI"] = subject_ari(adata, "batch")
    if name == "kang_16":
        row["CD14 in one type"] = table.loc["CD14 Mono"].max() / table.loc["CD14 Mono"].sum()
    if name == "tal1":
        blood = table[table.index.str.startswith("Blood")].sum()
        row["blood in own types"] = blood[blood > table.sum() / 2].sum() / blood.sum()
    linkage, states = adata.uns["scsc"]["state_tree"]["linkage"], obs["scsc_cell_state"].cat.codes
    by_cut = [ari(obs["cell_type"], cut_tree(linkage, cut)[states]) for cut in CUTS]
    return row, obs["scsc_cell_type"].to_numpy(), by_cut


def cohorts():
    """Default fits of the labelled files."""
    rows, labels, by_cut = zip(*in_parallel(_fit_file, product(FILES, SEEDS)), strict=True)
    table = pd.DataFrame(rows).groupby("file", sort=False).mean()
    runs = [labels[first : first + len(SEEDS)] for first in range(0, len(labels), len(SEEDS))]
    table["ARI between seeds"] = [np.mean([ari(*p) for p in combinations(r, 2)]) for r in runs]
    by_cut = np.reshape(by_cut, (len(FILES), len(SEEDS), -1)).mean(axis=1)
    chosen = (by_cut.sum(axis=0) - by_cut).argmax(axis=1)
    table["cut from other files"] = CUTS[chosen]
    table["ARI at that cut"] = by_cut[np.arange(len(FILES)), chosen]
    table.loc["mean"] = table.mean()
    show("scsc, means over seeds", table.reset_index(), 3)
    columns = dict(zip((*FILES, "mean"), (*by_cut, by_cut.mean(axis=0)), strict=True))
    show("ARI by the height of the cut", {"cut": CUTS, **columns}, 3)


def _peer_file(name, seed):
    counts = real(name)
    graph, truth = peer.build_graph(counts, seed), counts.obs["cell_type"]
    scores = {r: ari(truth, peer.leiden(graph, r, seed)) for r in LEIDEN_RESOLUTIONS}
    row = {"file": name, **scores, "oracle": max(scores.values())}
    if name in WITH_CONDITION:
        subjects = by_subject(counts)
        found = subjects.index.map(peer.cluster_pseudobulk(counts))
        row |= {"subgroups": found.nunique(), "condition ARI": ari(subjects["condition"], found)}
    return row


def peers():
    table = pd.DataFrame(in_parallel(_peer_file, product(FILES, SEEDS)))
    table = table.groupby("file", sort=False).mean()
    table.loc["mean"] = table.mean()
    show("Leiden by resolution, and pseudobulk clustering", table.reset_index())


def _plant(seed):
    """Halve 50 well-expressed genes in half of the donors."""
    adata, rng = real("onek1k"), np.random.default_rng(seed)
    donors = adata.obs["subject"].unique()
    adata.obs["subgroup"] = adata.obs["subject"].isin(rng.permutation(donors)[: len(donors) // 2])
    counts = adata.X.toarray()
    block = np.ix_(
        adata.obs["subgroup"], rng.choice(np.argsort(-counts.sum(axis=0))[:300], 50, False)
    )
    counts[block] = rng.binomial(counts[block], 0.5)
    adata.X = counts
    return adata


def _structure(case, seed):
    if case == "planted in onek1k":
        adata = _plant(seed)
    elif case == "shuffled onek1k":
        adata = real("onek1k")
        adata.obs["subject"] = np.random.default_rng(seed).permutation(adata.obs["subject"])
        adata.obs["subgroup"] = 0
    else:
        adata = simulate_cohort(**SIMULATED[case], rng=seed)
    warned = fit(adata, rng=seed, n_jobs=1)
    return {
        "case": case,
        "types": adata.obs["scsc_cell_type"].nunique(),
        "subgroups": adata.obs["scsc_subgroup"].nunique(),
        "cell ARI": round(cell_ari(adata), 2),
        "subject ARI": round(subject_ari(adata), 2),
        "warnings": len(warned),
    }


SIMULATED = {
    "no subgroups": {"n_subgroups": 1},
    "one type": {"n_cell_types": 1},
    "6 types, 3,000 cells": {"n_cells": 3000},
    "6 types, 30,000 cells": {"n_cells": 30_000},
    "faint types": {"type_effect": 0.7},
}


def structure():
    """Structure that is planted is found, and none is invented."""
    runs = dict.fromkeys([*SIMULATED, "shuffled onek1k"], 2) | {
        "no subgroups": 10,
        "planted in onek1k": 5,
    }
    tasks = [(case, seed) for case, n_runs in runs.items() for seed in range(n_runs)]
    table = pd.DataFrame(in_parallel(_structure, tasks)).groupby("case", sort=False).agg(list)
    show("One entry per run", table.reset_index())


def _confidence(density, seed):
    adata = simulate_cohort(
        8000, 500, type_effect=2.5, density=density, depth_variation=1, rng=seed
    )
    fit(adata, rng=seed, n_jobs=1)
    obs = adata.obs
    # A found type stands for the true types that it holds most of, and for its own majority.
    table = pd.crosstab(obs["cell_type"], obs["scsc_cell_type"])
    found, true = obs["scsc_cell_type"].astype(str), obs["cell_type"].astype(str)
    right = (true.map(table.idxmax(axis=1)) == found) | (found.map(table.idxmax()) == true)
    return pd.DataFrame({"confidence": obs["scsc_confidence"], "right": right}), table.shape[1]


def calibration():
    """Cohorts with very uneven depth, which leaves the shallow cells in doubt."""
    tables, n_types = zip(*in_parallel(_confidence, product((0.04, 0.08), SEEDS)), strict=True)
    cells = pd.concat(tables)
    bins = pd.cut(cells["confidence"], [0, 0.6, 0.7, 0.8, 0.9, 0.99, 1])
    table = cells.groupby(bins, observed=True).agg(
        cells=("right", "size"), mean_confidence=("confidence", "mean"), right=("right", "mean")
    )
    show(f"Confidence of cells (types found, of 6: {n_types})", table.reset_index(), 3)


def original():
    """The original model on real data."""
    rows = []
    for name in ("kang_16", "kang_ctrl"):
        adata = real(name)
        fit(adata, model="original", n_draws=100)
        found = adata.obs[["scsc_cell_type", "scsc_subgroup"]].nunique().to_dict()
        rows.append({"file": name, "cell ARI": cell_ari(adata), **found})
        if name in WITH_CONDITION:
            rows[-1]["condition ARI"] = subject_ari(adata, "condition")
    show("model='original'", rows)


if __name__ == "__main__":
    run_sections(__doc__, cohorts, peers, structure, calibration, original)
