"""Label half of each real cohort's subjects from the other half, beside logistic regression.

Real data are read from the folder named by SCSC_DATA.
"""

import time
import warnings
from itertools import product

import numpy as np
import pandas as pd
from common import by_subject, fit, real, run_sections, show, subject_ari
from scipy.cluster.hierarchy import cut_tree, linkage

import scsc

# Not zheng_sorted and stoeckius_hashing, whose subjects are random or aliquots, nor li_cell_lines,
# whose subjects share no type.
COHORTS = [
    *("baron_human", "cillo_tonsil_blood", "kang_16", "kang_ctrl", "kong_crohn", "liu_covid"),
    *("marques_oligo", "mixology", "onek1k", "starmap_mpfc", "tal1", "tms_liver", "vangalen_aml"),
]
SMALLEST_LINEAGE = 0.05


def halves(adata):
    """A reference and a new cohort, each with every second donor of every condition."""
    subjects = by_subject(adata)
    subjects = subjects.sort_values([c for c in ["condition"] if c in subjects], kind="stable")
    donors = subjects.get("donor", subjects.index.to_series())
    first = subjects.index[donors.isin(donors.unique()[::2])]
    is_first = adata.obs["subject"].isin(first).to_numpy()
    return adata[is_first].copy(), adata[~is_first].copy()


def batches(adata):
    return {"batch_key": "batch"} if "batch" in adata.obs else {}


def ingest(new, reference, **options):
    fit(reference, **batches(reference), **options)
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
    """Remove the second largest lineage from the reference."""
    rows = []
    for name in COHORTS:
        adata = real(name)
        adata.obs["removed"] = in_second_lineage(adata)
        reference, new = halves(adata)
        reference = reference[~reference.obs["removed"]].copy()
        is_unknown = ingest(new, reference, cell_type_key="cell_type") == "unknown"
        kept = new.obs["cell_type"].isin(reference.obs["cell_type"])
        rows.append(
            {
                "cohort": name,
                "unknown in the removed lineage": is_unknown[new.obs["removed"]].mean(),
                "unknown in the other types": is_unknown[kept].mean(),
            }
        )
    show("ingest_unknown", with_mean(rows), 3)


def subgroups():
    """A subgroup stands for the commonest condition of its fitted subjects."""
    rows = []
    types = {"given": "cell_type", "found": None}
    for name, source, half in product(("kang_16", "liu_covid"), types, (1, 2)):
        reference, new = halves(real(name))[:: 1 if half == 1 else -1]
        ingest(new, reference, cell_type_key=types[source])
        fitted, placed = scsc.get.subjects(reference), scsc.get.subjects(new)
        meaning = pd.crosstab(fitted["subgroup"].astype(str), fitted["condition"]).idxmax(axis=1)
        right = placed["subgroup"].astype(str).map(meaning) == placed["condition"].astype(str)
        rows.append(
            {
                "cohort": name,
                "types": source,
                "half": half,
                "subgroups": len(meaning),
                "their ARI with condition": subject_ari(reference, "condition"),
                "new subjects": len(placed),
                "in a subgroup of their condition": right.sum(),
                "mean confidence": placed["confidence"].mean(),
            }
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
