"""Calibration, power and speed of differential expression, beside pydeseq2.

    python benchmarks/differential_expression.py [null] [calibration] [power] [kang] [speed]

The sections null and kang read real data from the folder named by SCSC_DATA.
"""

import argparse
import os
import time
import warnings
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import scanpy as sc
from pydeseq2.dds import DeseqDataSet
from pydeseq2.ds import DeseqStats
from threadpoolctl import threadpool_limits

import scsc

COHORTS = {
    "default (20 subjects)": {},
    "8 subjects": {"n_subjects": 8, "n_cells": 5000},
    "noisy subjects (12)": {"n_subjects": 12, "subject_noise": 0.35, "density": 0.3},
    "weak effects (40)": {"n_subjects": 40, "n_cells": 10_000, "subgroup_effect": 0.5},
}


def fit(adata):
    """Store the sums by annotated type. The tests use nothing else, so the chain is short."""
    scsc.tl.two_level_cluster(
        adata,
        "subject",
        cell_type_key="cell_type",
        mask_var=np.arange(adata.n_vars) % (adata.n_vars // 50) == 0,
        n_chains=1,
        n_warmup=2,
        n_draws=4,
        progress=False,
    )
    return adata


def real(name):
    return fit(anndata.read_h5ad(Path(os.environ["SCSC_DATA"]) / f"{name}.h5ad"))


def simulated(settings, seed):
    return fit(scsc.datasets.simulate_cohort(n_genes=1000, n_cell_types=4, rng=seed, **settings))


def ours(adata, column, covariates=()):
    start = time.process_time()
    scsc.tl.differential_expression(adata, f"obs:{column}", covariates=covariates)
    return scsc.get.differential_expression(adata, f"obs:{column}"), time.process_time() - start


def peer(adata, column, cell_type, covariates=()):
    """The genes that pydeseq2 calls in one type with its defaults, and its CPU time."""
    cells = adata[adata.obs["cell_type"] == cell_type]
    sums = sc.get.aggregate(cells, "subject", "sum").to_df("sum").astype(int)
    subjects = cells.obs.groupby("subject", observed=True).first().loc[sums.index]
    reference, group = adata.obs[column].cat.categories
    start = time.process_time()
    data = DeseqDataSet(
        counts=sums.loc[:, sums.any()],
        metadata=subjects[[*covariates, column]].astype(str).set_axis(sums.index),
        design="~" + "+".join([*covariates, column]),
        n_cpus=1,
        quiet=True,
    )
    data.deseq2()
    stats = DeseqStats(data, contrast=[column, group, reference], n_cpus=1, quiet=True)
    stats.summary()
    return stats.results_df.query("padj <= 0.05").index, time.process_time() - start


def with_truth(adata, table):
    by_type = adata.varm["true_beta_by_type"][..., 1]
    effects = np.column_stack([by_type, adata.varm["true_beta"][:, 1]]) / np.log(2)
    types = pd.Index([*adata.obs["cell_type"].cat.categories, "all"]).get_indexer(
        table["cell_type"]
    )
    return table.assign(truth=effects[adata.var_names.get_indexer(table["gene"]), types])


def null():
    """Genes called between random halves of the subjects, all cell types together."""
    for name in ("onek1k", "liu_covid", "kang_ctrl"):
        adata, rng, by_type = real(name), np.random.default_rng(0), []
        subject = pd.factorize(adata.obs["subject"])[0]
        for _ in range(10):
            adata.obs["half"] = rng.permutation(subject.max() + 1)[subject] % 2
            by_type.append(ours(adata, "half")[0].groupby("cell_type")["significant"].sum())
        called = np.sum(by_type, axis=1)
        yield {
            "data": name,
            "subjects": subject.max() + 1,
            "cell types": adata.obs["cell_type"].nunique(),
            "median": f"{np.median(called):g}",
            "mean": f"{np.mean(called):.1f}",
            "most": max(called),
            "tests with any call": f"{np.mean(np.array(by_type) > 0):.0%}",
        }


def calibration():
    """False discovery rate at 0.05 and coverage of 99% intervals, over 10 cohorts each."""
    for name, settings in COHORTS.items():
        scores = []
        for seed in range(10):
            adata = simulated(settings, seed)
            table = with_truth(adata, ours(adata, "subgroup")[0]).dropna()
            false = table["significant"] & (table["truth"] == 0)
            covered = table["truth"].between(table["lower"], table["upper"])
            shared = table["cell_type"] == "all"
            scores.append(
                {
                    "FDR, by type": false[~shared].sum()
                    / max(table["significant"][~shared].sum(), 1),
                    "FDR, shared": false[shared].sum() / max(table["significant"][shared].sum(), 1),
                    "coverage": covered.mean(),
                    "coverage, changed genes": covered[table["truth"] != 0].mean(),
                }
            )
        yield {"cohort": name, **pd.DataFrame(scores).mean().map("{:.3f}".format)}


def power():
    """True and false calls in four types, over 2 cohorts each, and the ratio of CPU times."""
    for name, settings in COHORTS.items():
        totals = np.zeros((2, 3))
        for seed in range(2):
            adata = simulated(settings, seed)
            table, seconds = ours(adata, "subgroup")
            totals[0, 2] += seconds
            for cell_type in adata.obs["cell_type"].unique():
                rows = with_truth(adata, table[table["cell_type"] == cell_type])
                genes, seconds = peer(adata, "subgroup", cell_type)
                totals[1, 2] += seconds
                for i, called in enumerate([rows["significant"], rows["gene"].isin(genes)]):
                    totals[i, :2] += np.bincount(rows["truth"][called] == 0, minlength=2)
        yield {
            "cohort": name,
            "scsc true / false": "{:.0f} / {:.0f}".format(*totals[0]),
            "pydeseq2 true / false": "{:.0f} / {:.0f}".format(*totals[1]),
            "times faster": f"{totals[1, 2] / totals[0, 2]:.0f}",
        }


def kang():
    """Interferon against control in CD14 monocytes of kang_16, paired by donor."""
    adata = real("kang_16")
    table, _ = ours(adata, "condition", ["donor"])
    called = table.query("cell_type == 'CD14 Mono' and significant").set_index("gene")
    genes, _ = peer(adata, "condition", "CD14 Mono", ["donor"])
    known = called["log2_fold_change"].reindex(["ISG15", "IFIT2", "IFIT3", "MX1", "CXCL11"])
    yield {
        "scsc": len(called),
        "pydeseq2": len(genes),
        "of those, also scsc's": f"{genes.isin(called.index).mean():.1%}",
        "known genes called up": ", ".join(known.index[known > 0]),
    }


def speed():
    """CPU seconds for 15,000 genes and 20 cell types."""
    for n_subjects in (60, 500):
        adata = fit(scsc.datasets.simulate_cohort(15_000, 15_000, n_subjects, 20))
        start = time.process_time()
        scsc.tl.differential_expression(adata, "cell_type")
        yield {
            "subjects": n_subjects,
            "markers": f"{time.process_time() - start:.1f}",
            "two groups": f"{ours(adata, 'subgroup')[1]:.1f}",
        }


if __name__ == "__main__":
    sections = {section.__name__: section for section in (null, calibration, power, kang, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {list(sections)}; all by default")
    # The short chains have not converged, and pydeseq2 reports each fallback that it takes.
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for section in [sections[name] for name in parser.parse_args().sections or sections]:
            rows = list(section())
            print(f"\n{section.__doc__}\n")
            for line in [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]:
                print("|", " | ".join(map(str, line)), "|", flush=True)
