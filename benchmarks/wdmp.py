"""Accuracy and speed of ``scsc.tl.wdmp``, with default arguments.

    python benchmarks/wdmp.py [section ...]

``real``, ``cells`` and ``timing`` read the folder named by SCSC_DATA.
"""

import os
import time
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from common import ari, run_sections, show
from common import fit as fit_two_level
from common import real as read

import scsc
from tests import wdmp_checks as checks


def fit(adata, group_key="subject", **options):
    """Fit in place; returns "yes" if the tool warned."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        scsc.tl.wdmp(adata, group_key, progress=False, **options)
    return "yes" if caught else "no"


def data_file(name):
    return Path(os.environ["SCSC_DATA"]) / name


def embedded(name):
    """A cohort with obsm["X_scsc"], and without its counts."""
    adata = read(name)
    fit_two_level(adata, batch_key="batch" if name == "liu_covid" else None)
    return ad.AnnData(
        obs=adata.obs[["subject", "cell_type"]], obsm={"X_scsc": adata.obsm["X_scsc"]}
    )


def weights_ess(adata):
    table = scsc.get.diagnostics(adata, key="wdmp")
    return table["ess"][table["quantity"].str.startswith("weight[")]


def exact():
    """Both samplers against enumeration, over 30,000 sweeps."""
    rows = []
    for as_matrix in (False, True):
        errors = [
            np.abs(checks.six_points(alpha, psi, 30_000, as_matrix=as_matrix) - reference)
            for (alpha, psi), reference in checks.EXACT.items()
            if not as_matrix or (psi == 0.9 and alpha >= 0.5)
        ]
        rows.append(
            {
                "Sampler": "Any matrix" if as_matrix else "Blocks",
                "Settings": len(errors),
                "Largest error of a probability": np.max(errors, axis=0)[:3].max(),
                "Largest error of E[M]": np.max(errors, axis=0)[3],
            }
        )
    show("wdmp_exact", rows, 3)


def simulation(n_replicates=5):
    """The talk's simulation: L1 error of the densities, ARI, and the fits that have 3 clusters."""
    rows = []
    for n_per_group in (10, 25, 100):
        row = {"Per group": n_per_group}
        for psi in (0, 0.5, 0.9, "learn"):
            scores = []
            for replicate in range(n_replicates):
                adata = scsc.datasets.simulate_grouped(n_per_group, rng=replicate)
                fit(adata, features="value", psi=psi, psi_key="subgroup")
                found = adata.obs["wdmp_cluster"]
                accuracy = ari(adata.obs["cell_type"], found)
                scores.append((checks.density_error(adata), accuracy, found.nunique() == 3))
            error, accuracy, right = np.mean(scores, axis=0)
            name = "Learnt" if psi == "learn" else f"psi = {psi}"
            row[name] = f"{error:.3f}, {accuracy:.2f}, {right * n_replicates:.0f} of {n_replicates}"
        rows.append(row)
    show("wdmp_simulation", rows)


def awkward():
    """Wild values, heavy tails, many peaks, noise and ties."""
    rows = []
    for name, simulate in checks.AWKWARD.items():
        peak, values = simulate()
        adata = checks.in_ten_groups(values)
        fit(adata, use_rep="X")
        found = adata.obs["wdmp_cluster"][peak >= 0]
        rows.append({"Data": name, "Clusters": found.nunique(), "ARI": ari(peak[peak >= 0], found)})
    show("wdmp_awkward", rows)


def real():
    """(Subject, gene) pairs of three array studies, and densities of three measurements."""
    brain, flu, vawter = (read(f"array_{name}") for name in ("brain", "flu", "vawter"))
    unlogged = brain.copy()
    unlogged.X[0, 3] = 2 ** unlogged.X[0, 3]
    rows = []
    for name, adata, genes, covariates in (
        ("Brain (Toker et al. 2016), adjusted for lab", brain, brain.var_names, "lab"),
        ("The same, with one value unlogged", unlogged, brain.var_names, "lab"),
        ("Blood (Huang et al. 2011)", flu, checks.flu_genes(flu), None),
        (
            "Brain (Vawter et al. 2004), for lab and region",
            vawter,
            vawter.var_names,
            ["lab", "region"],
        ),
    ):
        fit(adata, cluster="genes", features=genes, psi_key="sex", covariates=covariates)
        if covariates == "lab":
            share = checks.share_with_recorded_sex(adata)
            outcome = (
                f"XIST and the Y genes are ordered as the recorded sex in {share:.0%} of subjects"
            )
        else:
            parting = ", ".join(checks.genes_split_by_sex(adata)) or "none"
            outcome = f"Genes that part the sexes: {parting}"
        n_clusters = len(adata.uns["wdmp"]["clusters"])
        rows.append({"Data": name, "Genes": len(genes), "Clusters": n_clusters, "Result": outcome})
    show("wdmp_genes", rows)

    rows = []
    for name, file, group_key, feature in (
        ("Weeks of gestation (Longnecker et al. 2001)", "cpp.csv", "hosp", "gest"),
        ("Birth weight (the same)", "cpp.csv", "hosp", "weight"),
        ("Shot put (Colombi et al. 2024)", "shotput.csv", "SeasonNumber", "Result"),
    ):
        adata = checks.read_table(data_file(file), group_key, feature)
        fit(adata, group_key, features=feature)
        table = checks.distance_to_data(adata, feature, group_key)
        rows.append(
            {
                "Data": name,
                "Groups": len(table),
                "Clusters": adata.obs["wdmp_cluster"].nunique(),
                "Median gap": table["gap"].median(),
                "Largest scaled gap": (table["gap"] * np.sqrt(table["n"])).max(),
            }
        )
    show("wdmp_densities", rows, {"Median gap": 3})


def cells():
    """X_scsc of every labelled cohort."""
    rows = []
    for name in pd.read_csv(data_file("baselines.csv"))["file"]:
        adata = embedded(name)
        warned = fit(adata, use_rep="X_scsc")
        truth, found = adata.obs["cell_type"], adata.obs["wdmp_cluster"]
        rows.append(
            {
                "Data": f"`{name}`",
                "Types": truth.nunique(),
                "Clusters": found.nunique(),
                "ARI": ari(truth, found),
                "ARI between chains": scsc.get.diagnostics(adata, key="wdmp")["agreement"].max(),
                "Warned": warned,
            }
        )
    means = pd.DataFrame(rows)[["ARI", "ARI between chains"]].mean()
    show("wdmp_cells", [*rows, dict.fromkeys(rows[0], "") | {"Data": "**Mean**", **means}])


def timing():
    """``onek1k``, repeated with noise of a fifth of each dimension's deviation."""
    cohort, rng, rows = embedded("onek1k"), np.random.default_rng(0), []
    fit(cohort[:500].copy(), use_rep="X_scsc", n_draws=5)  # Compiles.
    points = cohort.obsm["X_scsc"]
    for n_cells in (10_000, 100_000):
        source = np.arange(n_cells) % cohort.n_obs
        adata = ad.AnnData(obs=cohort.obs.iloc[source].reset_index(drop=True).rename(index=str))
        adata.obsm["X_scsc"] = rng.normal(points[source], 0.2 * points.std(axis=0))
        wall, cpu = time.perf_counter(), time.process_time()
        fit(adata, use_rep="X_scsc")
        rows.append(
            {
                "Cells": f"{n_cells:,}",
                "Seconds": time.perf_counter() - wall,
                "CPU seconds": time.process_time() - cpu,
                "ARI": ari(adata.obs["cell_type"], adata.obs["wdmp_cluster"]),
                "Median ESS of the weights": round(weights_ess(adata).median()),
                "Lowest decile": round(weights_ess(adata).quantile(0.1)),
            }
        )
    show("wdmp_timing", rows, {"Seconds": 1, "CPU seconds": 1})


if __name__ == "__main__":
    run_sections(__doc__.splitlines()[0], exact, simulation, awkward, real, cells, timing)
