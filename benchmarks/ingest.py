"""Label half of each real cohort's subjects from the other half, beside logistic regression.

Real data are read from the folder named by SCSC_DATA.
"""

import time
import warnings
from itertools import permutations, product
from unittest import mock

import numpy as np
import pandas as pd
from common import by_subject, fit, real, run_sections, show, subject_ari
from scipy.cluster.hierarchy import cut_tree, linkage

import scsc
from scsc._cohort import apply

# Not zheng_sorted and stoeckius_hashing, whose subjects are random or aliquots, nor li_cell_lines,
# whose subjects share no type.
COHORTS = [
    *("baron_human", "cillo_tonsil_blood", "kang_16", "kang_ctrl", "kong_crohn", "liu_covid"),
    *("marques_oligo", "mixology", "onek1k", "starmap_mpfc", "tal1", "tms_liver", "vangalen_aml"),
]
SMALLEST_LINEAGE = 0.05
OTHER_CONSTANTS = [("_TIMES_USUAL", 1.0), ("_TIMES_USUAL", 2.25)]
OTHER_CONSTANTS += [("_SHARE_OF_LINEAGES", 0.2), ("_SHARE_OF_LINEAGES", 0.5)]


def halves(adata, seed=None):
    """A reference and a new cohort, each with every second donor of every condition."""
    subjects = by_subject(adata)
    subjects = subjects if seed is None else subjects.sample(frac=1, random_state=seed)
    subjects = subjects.sort_values([c for c in ["condition"] if c in subjects], kind="stable")
    donors = subjects.get("donor", subjects.index.to_series())
    first = subjects.index[donors.isin(donors.unique()[::2])]
    is_first = adata.obs["subject"].isin(first).to_numpy()
    return adata[is_first].copy(), adata[~is_first].copy()


def batches(adata):
    return {"batch_key": "batch"} if "batch" in adata.obs else {}


def ingest(new, reference, **options):
    fit(reference, **batches(reference), **options)
    return label(new, reference)


def label(new, reference):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        scsc.tl.ingest(new, reference, "subject", progress=False, **batches(new))
    return new.obs["scsc_cell_type"].astype(str)


def logged(adata):
    import scanpy as sc

    adata = sc.pp.normalize_total(adata, target_sum=1e4, copy=True)
    return sc.pp.log1p(adata, copy=True)


def logistic_regression(new, reference):
    """On log-normalised counts of the reference's 2,000 most variable genes."""
    import scanpy as sc
    from sklearn.linear_model import LogisticRegression

    reference = logged(reference)
    sc.pp.highly_variable_genes(reference, n_top_genes=2000, flavor="seurat")
    genes = reference.var["highly_variable"].to_numpy()
    model = LogisticRegression(max_iter=200).fit(reference.X[:, genes], reference.obs["cell_type"])
    return model.predict(logged(new).X[:, genes])


def with_mean(rows):
    table = pd.DataFrame(rows)
    return [*rows, {"cohort": "**mean**", **table.drop(columns="cohort").mean()}]


def accuracy():
    rows = []
    for name in COHORTS:
        reference, new = halves(real(name))
        truth, rival = new.obs["cell_type"].astype(str), logistic_regression(new, reference)
        found = ingest(new, reference, cell_type_key="cell_type")
        rows.append(
            {
                "cohort": name,
                "logistic regression": np.mean(rival == truth),
                "ingest": np.mean(found == truth),
                "mean confidence": new.obs["scsc_confidence"].mean(),
                "unknown": np.mean(found[truth.isin(reference.obs["cell_type"])] == "unknown"),
            }
        )
    show("ingest_accuracy", with_mean(rows), 3)


def in_second_lineage(adata):
    """Cut the tree of the authors' types' mean profiles until a second large branch appears."""
    types = adata.obs["cell_type"].cat.remove_unused_categories().cat.codes.to_numpy()
    logs = logged(adata).X
    profiles = np.vstack([np.ravel(logs[types == t].mean(axis=0)) for t in range(types.max() + 1)])
    for branch in cut_tree(linkage(profiles, "average", "correlation")).T[-2::-1]:
        second = branch[types] == np.argsort(-np.bincount(branch[types]))[1]
        if second.mean() >= SMALLEST_LINEAGE:
            return second
    raise ValueError("All but one of the types are rare.")


def unknown():
    """Remove the second largest lineage from the reference. Other constants are tried as well."""
    shares = np.zeros((len(COHORTS), 1 + len(OTHER_CONSTANTS), 2))
    for name, of_cohort in zip(COHORTS, shares, strict=True):
        adata = real(name)
        adata.obs["removed"] = in_second_lineage(adata)
        reference, new = halves(adata)
        reference = reference[~reference.obs["removed"]].copy()
        found = [ingest(new.copy(), reference, cell_type_key="cell_type")]
        for change in OTHER_CONSTANTS:
            with mock.patch.object(apply, *change):
                found.append(label(new.copy(), reference))
        kinds = new.obs["removed"], new.obs["cell_type"].isin(reference.obs["cell_type"])
        of_cohort[:] = [[np.mean(types[cells] == "unknown") for cells in kinds] for types in found]
    columns = "unknown in the removed lineage", "unknown in the other types"
    rows = [
        {"cohort": name, **dict(zip(columns, pair, strict=True))}
        for name, pair in zip(COHORTS, shares[:, 0], strict=True)
    ]
    # A known cell that is lost weighs four times as much as a new one that is missed.
    merit = shares @ [1, -4]
    held_out = shares[np.arange(len(shares)), (merit.sum(axis=0) - merit).argmax(axis=1)]
    last = {
        "cohort": "**mean, held out**",
        **dict(zip(columns, held_out.mean(axis=0), strict=True)),
    }
    show("ingest_unknown", [*with_mean(rows), last], 3)


def placement(reference, new, types):
    """A subgroup stands for the commonest condition of its fitted subjects."""
    ingest(new, reference, cell_type_key=types)
    fitted, placed = scsc.get.subjects(reference), scsc.get.subjects(new)
    meaning = pd.crosstab(fitted["subgroup"].astype(str), fitted["condition"]).idxmax(axis=1)
    right = placed["subgroup"].astype(str).map(meaning) == placed["condition"].astype(str)
    return {
        "references": 1,
        "whose subgroups equal the condition": int(subject_ari(reference, "condition") == 1),
        "new subjects": len(placed),
        "in a subgroup of their condition": right.sum(),
        "flagged as outliers": placed["outlier"].sum(),
    }


def subgroups():
    rows = []
    for name, types in product(("kang_16", "liu_covid"), ("cell_type", None)):
        pairs = [halves(real(name), seed) for seed in (None, 1, 2)]
        runs = [
            placement(a.copy(), b.copy(), types) for pair in pairs for a, b in permutations(pair)
        ]
        rows.append(
            {"cohort": name, "types": "given" if types else "found", **pd.DataFrame(runs).sum()}
        )
    show("ingest_subgroups", rows)


def speed():
    """Run it on a quiet machine. The first call loads the kernels, and is not timed."""
    reference, new = halves(scsc.datasets.simulate_cohort(230_000, n_subjects=80))
    new = new[:100_000].copy()
    ingest(new[:2000].copy(), reference)
    start = time.perf_counter()
    scsc.tl.ingest(new, reference, "subject", progress=False)
    seconds = time.perf_counter() - start
    show("ingest_speed", [{"cells": f"{new.n_obs:,}", "genes": new.n_vars, "seconds": seconds}], 1)


if __name__ == "__main__":
    run_sections(__doc__, accuracy, unknown, subgroups, speed)
