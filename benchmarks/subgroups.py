"""The subgroups and the map of the subjects, through the default public call."""

import os
import time
import warnings
from itertools import product
from pathlib import Path
from unittest import mock

import anndata
import numpy as np
import pandas as pd
from common import ari, fit, real, run_sections, show
from scipy import sparse

import scsc
from scsc._cohort import fit as stages
from scsc._posterior.partitions import match_labels
from scsc.datasets import simulate_cohort
from tests._cohort.subjects import cohorts as on_sums

SEEDS = range(200, 240)  # Not those on which the constants were chosen.
COMPOSITIONS = ["pelka_colon", "gong_cmv", "adams_lung", "stephenson_covid"]
COMPOSITIONS += ["kfoury_marrow", "lee_glioma", "wu_breast"]


def _run(adata, truth=None, **options):
    """One fit's subjects, and its scores against the column ``truth``."""
    fit(adata, **options)
    subjects = scsc.get.subjects(adata)
    return subjects, {
        "found": subjects["subgroup"].nunique(),
        "ARI": ari(subjects[truth], subjects["subgroup"]) if truth else np.nan,
        "P(one subgroup)": adata.uns["scsc"]["n_subgroups"][1],
    }


def _row(name, cohorts, truth=None, **options):
    runs = pd.DataFrame(
        [_run(adata, truth, rng=seed, **options)[1] for seed, adata in enumerate(cohorts)]
    )
    return {"cohort": name, **runs.mean(), "found": " ".join(map(str, runs["found"]))}


def _thinned(adata, genes, kept, rng):
    """A copy in which each subject has ``kept`` of its counts of the genes."""
    adata, counts = adata.copy(), sparse.coo_array(adata.X, copy=True)
    subject, hit = pd.factorize(adata.obs["subject"])[0], np.isin(counts.col, genes)
    counts.data[hit] = rng.binomial(counts.data[hit].astype(int), kept[subject[counts.row[hit]]])
    adata.X, adata.obs["planted"] = counts.tocsr(), np.log(kept)[subject]
    return adata


def _well_expressed(adata, n_genes, among, rng):
    return rng.choice(np.argsort(-np.ravel(adata.X.sum(axis=0)))[:among], n_genes, replace=False)


def halved(adata, seed):
    rng = np.random.default_rng(seed)
    kept = 0.5 ** (rng.permutation(adata.obs["subject"].nunique()) % 2)
    adata = _thinned(adata, _well_expressed(adata, 50, 300, rng), kept, rng)
    adata.obs["planted"] = adata.obs["planted"] < 0
    return adata


def cohorts():
    names = "kang_16", "tal1", "cillo_tonsil_blood", "mixology"
    cases = [(f"`{name}`", real(name), {}) for name in names]
    liu, batch = real("liu_covid"), {"batch_key": "batch"}
    cases += [("`liu_covid`", liu, batch), ("`liu_covid`, every 12th cell", liu[::12], batch)]
    rows = [
        _row(name, (adata.copy() for _ in range(3)), "condition", **options)
        for name, adata, options in cases
    ]
    planted = (halved(real("onek1k"), seed) for seed in SEEDS[:2])
    rows.append(_row("`onek1k`, 50 genes halved in 20 of 40 donors", planted, "planted"))
    for n, k in ((4, 2), (6, 2), (12, 2), (30, 5)):
        sizes = {"n_cells": 150 * n, "n_subjects": n, "n_subgroups": k}
        data = (simulate_cohort(**sizes, rng=seed) for seed in SEEDS[: 1 if k > 2 else 3])
        rows.append(_row(f"`simulate_cohort`, {n} subjects in {k}", data, "subgroup_obs"))
    show("subgroups_cohorts", rows)


def composition_table(name, seed=0):
    """Cells per sample and type, at most 1,000 a sample, and each sample's condition."""
    table = pd.read_csv(Path(os.environ["SCSC_DATA"]) / "compositions" / f"{name}.csv")
    rng, cells = np.random.default_rng(seed), table.filter(like="n:").to_numpy()
    cells = np.array([rng.multivariate_hypergeometric(row, min(row.sum(), 1000)) for row in cells])
    return cells[:, cells.any(axis=0)], pd.factorize(table["condition"])[0]


def _cells(table, condition):
    """Cells of those types, with eight genes of noise."""
    subject, cell_type = (
        np.repeat(codes.ravel(), table.ravel()) for codes in np.indices(table.shape)
    )
    columns = {"subject": subject, "cell_type": cell_type, "condition": condition[subject]}
    obs = pd.DataFrame(columns, dtype="category").rename(index=str)
    return anndata.AnnData(
        sparse.csr_array(np.random.default_rng(0).poisson(1, (len(obs), 8))), obs
    )


def _logistic_normal(table, seed):
    """Numbers of cells from one normal with the mean and covariance of the table's log ratios."""
    rng, logs = np.random.default_rng(seed), np.log(table + 0.5)
    logs -= logs.mean(axis=1, keepdims=True)
    mixing = rng.normal(size=(len(table),) * 2) / np.sqrt(len(table) - 1)
    shares = np.exp(logs.mean(axis=0) + mixing @ (logs - logs.mean(axis=0)))
    return rng.multinomial(table.sum(axis=1), shares / shares.sum(axis=1, keepdims=True))


def compositions():
    rows, options = [], {"cell_type_key": "cell_type", "size_factors": None}
    for name in COMPOSITIONS:
        table, condition = composition_table(name)
        k = condition.max() + 1
        free = _run(_cells(table, condition), "condition", **options)[1]
        given = _run(_cells(table, condition), "condition", n_subgroups=k, **options)[1]
        nulls = (_cells(_logistic_normal(table, seed), condition) for seed in SEEDS[:4])
        whole = np.mean([_run(adata, **options)[1]["found"] == 1 for adata in nulls])
        sizes = {"cohort": f"`{name}`", "samples": str(len(table)), "conditions": str(k)}
        scores = {"found": str(free["found"]), "ARI": free["ARI"], "ARI given k": given["ARI"]}
        rows.append(sizes | scores | {"nulls left whole": whole})
    means = pd.DataFrame(rows).mean(numeric_only=True)
    show("subgroups_compositions", [*rows, {"cohort": "mean", **means}])


def _with_factor(factor, seed):
    """A cohort without subgroups in which one strong factor moves all genes."""
    rng = np.random.default_rng(seed)
    adata = simulate_cohort(2400, 600, 30, 4, 1, density=0.3, rng=seed)
    logs = np.outer(on_sums.FACTORS[factor](rng, 30), rng.normal(0, 0.3, 600))
    counts, subject = sparse.coo_array(adata.X), adata.obs["subject"].cat.codes.to_numpy()
    kept = np.minimum(np.exp(logs) / 2, 1)[subject[counts.row], counts.col]
    counts.data = rng.binomial(counts.data.astype(int), kept)
    adata.X = counts.tocsr()
    return adata


def nulls():
    onek1k, rng = real("onek1k"), np.random.default_rng(0)
    shuffled, dealt = onek1k.copy(), onek1k[rng.permutation(onek1k.n_obs)[:4000]].copy()
    shuffled.obs["subject"] = rng.permutation(shuffled.obs["subject"])
    dealt.obs["subject"] = np.arange(4000) // 4
    cases = {
        "`zheng_sorted`": [real("zheng_sorted")],
        "`onek1k`": [onek1k],
        "`onek1k`, cells shuffled": [shuffled],
        "`onek1k`, 1,000 random subjects of 4 cells": [dealt],
    }
    for n, n_cells, n_runs in ((8, 1600, 3), (20, 4000, 3), (500, 25_000, 1)):
        data = [
            simulate_cohort(n_cells, 1000, n, n_subgroups=1, rng=seed) for seed in SEEDS[:n_runs]
        ]
        cases[f"`simulate_cohort`, {n} subjects"] = data
    for factor in on_sums.FACTORS:
        cases[f"30 subjects, a strong {factor} factor"] = [
            _with_factor(factor, s) for s in SEEDS[:3]
        ]
    show(
        "subgroups_nulls", pd.DataFrame([_row(*case) for case in cases.items()]).drop(columns="ARI")
    )


def gradient():
    rows = []
    mild = product(("onek1k", "kang_ctrl", "kang_16", "liu_covid"), [0.5])
    for name, least in [*mild, *product(("vangalen_aml", "marques_oligo"), (0.5, 0.25))]:
        adata, rng = real(name), np.random.default_rng(SEEDS[0])
        genes = _well_expressed(adata, 200, 1000, rng)
        adata = _thinned(adata, genes, least ** rng.random(adata.obs["subject"].nunique()), rng)
        fit(adata)
        tests = scsc.get.subject_associations(adata).query("column == 'planted'")
        best = tests[tests["axis"].str.startswith("expression")].iloc[0]
        loadings = scsc.get.subject_loadings(adata)
        top = loadings["gene"][loadings["axis"] == best["axis"]].drop_duplicates()[:50]
        row = {"cohort": f"`{name}`", "range": f"{1 / least:.0f}-fold", "axis": f"`{best['axis']}`"}
        row["variance explained"] = best["variance_explained"]
        rows.append(row | {"top 50 genes planted": top.isin(adata.var_names[genes]).mean()})
    show("subgroups_gradient", rows)


def _odd_in_genes(adata, cells, rng):
    """The cells get eight times the counts in 100 genes, or in a tenth of a panel."""
    genes = _well_expressed(adata, min(100, adata.n_vars // 10), 1000, rng)
    adata, counts = adata.copy(), sparse.coo_array(adata.X, dtype=np.int64, copy=True)
    counts.data[cells[counts.row] & np.isin(counts.col, genes)] *= 8
    adata.X = counts.tocsr()
    return adata


def _odd_in_types(adata, cells, _):
    """The cells lose the cohort's commonest types, which hold half of all cells or more."""
    shares = adata.obs["cell_type"].value_counts(normalize=True)
    common = shares.index[shares.cumsum().shift(fill_value=0) < 0.5]
    return adata[~(cells & adata.obs["cell_type"].isin(common))].copy()


def outliers():
    rows = []
    for name in ("onek1k", "kang_16", "kang_ctrl", "cillo_tonsil_blood", "vangalen_aml"):
        adata, rng = real(name), np.random.default_rng(SEEDS[0])
        odd = adata.obs["subject"].value_counts().index[2]
        subjects = _run(adata.copy())[0]
        row = {"cohort": f"`{name}`", "flagged": f"{subjects['outlier'].sum()} of {len(subjects)}"}
        row["highest score"] = subjects["outlier_score"].max()
        for what, plant in (("odd genes", _odd_in_genes), ("odd types", _odd_in_types)):
            planted = plant(adata, (adata.obs["subject"] == odd).to_numpy(), rng)
            row[what] = _run(planted)[0].loc[odd, "outlier_score"]
        rows.append(row)
    show("subgroups_outliers", rows, 1)


def calibration():
    """Half of the cohorts have two subgroups, from faint to clear."""
    counts, members = [], []
    for index, seed in enumerate(SEEDS[:24]):
        rng, k = np.random.default_rng(seed), 1 + index % 2
        n, n_cells, effect = rng.choice([6, 12, 30]), rng.choice([20, 100]), 2 ** rng.uniform(-1, 1)
        adata = simulate_cohort(n * n_cells, 600, n, 4, k, subgroup_effect=effect, rng=seed)
        subjects, scores = _run(adata)
        counts.append((scores["P(one subgroup)"], k == 1))
        if scores["found"] > 1:
            found, truth = (
                subjects[name].cat.codes.to_numpy() for name in ("subgroup", "subgroup_obs")
            )
            members += zip(
                subjects["confidence"], match_labels(found, truth)[found] == truth, strict=True
            )
    rows = []
    for what, pairs, edges in (
        ("one subgroup", counts, [0.5, 0.8]),
        ("own subgroup", members, [0.9]),
    ):
        table = pd.DataFrame(pairs, columns=["stated", "true"])
        for _, part in table.groupby(np.digitize(table["stated"], edges)):
            rows.append({"probability of": what, **part.mean(), "cases": len(part)})
    show("subgroups_calibration", rows)


def speed():
    """Run on a quiet machine."""
    seconds = []

    def timed(*arguments, fit_subjects=stages.fit_subjects):
        start = time.perf_counter()
        found = fit_subjects(*arguments)
        seconds.append(time.perf_counter() - start)
        return found

    cases = {f"`{name}`": real(name) for name in ("kang_16", "marques_oligo", "vangalen_aml")}
    for n in (500, 5000):
        cases[f"{n:,} subjects of 20 cells"] = simulate_cohort(20 * n, 1000, n, rng=SEEDS[0])
    fit(real("tal1"))  # Load the kernels.
    rows = []
    with mock.patch.object(stages, "fit_subjects", timed):
        for name, adata in cases.items():
            start = time.perf_counter()
            fit(adata)
            share = seconds[-1] / (time.perf_counter() - start)
            rows.append(
                {"cohort": name, "subject level, s": seconds[-1], "share of the fit": share}
            )
    show("subgroups_speed", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", anndata.ImplicitModificationWarning)
    sections = cohorts, compositions, nulls, gradient, outliers, calibration, speed
    run_sections(__doc__, *sections)
