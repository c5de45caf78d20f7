"""Accuracy and speed of ``scsc.tl.wdmp``, as Markdown tables.

    python benchmarks/wdmp.py [section ...] [--peer wdmp_scratch.py]

The sections ``genes``, ``densities`` and ``cells`` read the
folder named by ``SCSC_DATA``; ``mixing`` compares with the prototype given as ``--peer``.
"""

import argparse
import importlib
import os
import sys
import time
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
from sklearn.metrics import adjusted_rand_score

import scsc
from scsc._posterior.diagnostics import rhat_and_ess

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests import wdmp_checks as checks

TALK = {"features": "value", "psi_key": "subgroup"}


def fit(adata, group_key="subject", **options):
    """Fit in place; return the wall seconds and whether the tool warned."""
    start = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        scsc.tl.wdmp(adata, group_key, progress=False, **options)
    warned = any(issubclass(entry.category, scsc.ConvergenceWarning) for entry in caught)
    return time.perf_counter() - start, warned


def real(name):
    return Path(os.environ["SCSC_DATA"]) / name


def weights_ess(adata):
    table = adata.uns["wdmp"]["diagnostics"]
    return table["ess"][table["quantity"].str.startswith("weight[")].median()


def exact(_):
    """Both samplers against enumeration, over 60,000 sweeps."""
    yield "sampler", "alpha", "psi", "largest error of a probability", "error of E[M]"
    for (alpha, psi), reference in checks.EXACT.items():
        for as_matrix in (False, True)[: 1 + (psi is not None and alpha >= 0.5)]:
            errors = np.abs(checks.six_points(alpha, psi, 60_000, as_matrix=as_matrix) - reference)
            name, shown = "matrix" if as_matrix else "blocks", "learnt" if psi is None else psi
            yield name, alpha, shown, f"{errors[:3].max():.4f}", f"{errors[3]:.3f}"


def simulation(_):
    """The talk's simulation, 10 replicates: L1 density error / ARI / fits with 3 clusters."""
    settings = 0.0, 0.5, 0.9, "learn"
    yield "per group", *(f"psi = {psi}" for psi in settings)
    for n_per_group in (10, 25, 100):
        cells = []
        for psi in settings:
            scores = []
            for replicate in range(10):
                adata = scsc.datasets.simulate_grouped(n_per_group, rng=replicate)
                fit(adata, psi=psi, **TALK)
                found = adata.obs["wdmp_cluster"]
                ari = adjusted_rand_score(adata.obs["cell_type"], found)
                scores.append((checks.density_error(adata), ari, 10 * (found.nunique() == 3)))
            cells.append("{:.3f} / {:.2f} / {:.0f}".format(*np.mean(scores, axis=0)))
        yield n_per_group, *cells


def mixing(arguments):
    """ESS of the number of raw clusters per CPU second, warm-up and summaries included."""
    sys.path.insert(0, str(arguments.peer.parent))
    peer = importlib.import_module(arguments.peer.stem)
    block, place = np.divmod(np.arange(30), 10)
    # Falling correlations within the blocks need the sampler for any Psi.
    falling = (block[:, None] == block) * 0.9 ** np.abs(place[:, None] - place)
    priors = scsc.WdmpPriors(mean=0, variance_shape=2, variance_scale=1)
    yield "Psi", "per group", "scsc", "prototype", "ratio"
    for name, ours, theirs in (
        ("blocks, 0.9", {"psi": 0.9, "psi_key": "subgroup"}, {"psi": 0.9, "blk": block}),
        ("0.9 ** lag in blocks", {"psi": falling}, {"Psi": falling}),
    ):
        for n_per_group in (10, 25, 100):
            adata = scsc.datasets.simulate_grouped(n_per_group)
            values, groups = adata.X[:, 0], adata.obs["subject"].cat.codes

            def run_ours(n, adata=adata, ours=ours):
                fit(adata, features="value", priors=priors, n_chains=1, n_draws=n, n_jobs=1, **ours)
                return scsc.get.trace(adata, key="wdmp")["n_raw_clusters"].to_numpy()

            def run_theirs(n, values=values, groups=groups, theirs=theirs):
                return peer.fit(values, groups, 0, 0.1, 4, 2, Lam=2, nit=n, burn=200, **theirs)["K"]

            rates = [_ess_per_second(run) for run in (run_ours, run_theirs)]
            yield name, n_per_group, *(f"{x:.1f}" for x in (*rates, rates[0] / rates[1]))


def _ess_per_second(run):
    run(10)  # Compiles.
    start = time.process_time()
    trace = run(6000)
    seconds = time.process_time() - start
    return rhat_and_ess(trace[None, :, None])[1][0] / seconds


def genes(_):
    """(Subject, gene) pairs of three array studies, with psi learnt within each sex."""
    yield "data", "genes", "clusters", "result", "warned"
    for name, covariates in (("brain", ["lab"]), ("flu", None), ("vawter", ["lab", "region"])):
        adata = ad.read_h5ad(real(f"array_{name}.h5ad"))
        features = checks.flu_genes(adata) if name == "flu" else adata.var_names
        options = {"features": features, "psi_key": "sex", "covariates": covariates}
        warned = fit(adata, cluster="genes", **options)[1]
        split = checks.genes_split_by_sex(adata)
        if name == "brain":
            result = f"{checks.share_with_recorded_sex(adata):.1%} match their recorded sex"
        else:
            result = f"split by sex: {', '.join(split) or 'none'}"
        if name == "vawter":
            clusters, sexes = checks.gene_clusters(adata)
            ari = adjusted_rand_score(sexes.repeat(len(features)), clusters.to_numpy().ravel())
            result += f"; ARI with sex {ari:.3f}"
        yield name, len(features), len(adata.uns["wdmp"]["clusters"]), result, warned


def densities(_):
    """The largest gap between a group's fitted and empirical distribution functions."""
    yield "data", "groups", "median gap", "largest gap x sqrt(n)", "clusters", "warned"
    for name, group_key, feature in (
        ("cpp", "hosp", "gest"),
        ("cpp", "hosp", "weight"),
        ("shotput", "SeasonNumber", "Result"),
    ):
        adata = checks.read_table(real(f"{name}.csv"), group_key, feature)
        warned = fit(adata, group_key, features=feature)[1]
        table = checks.distance_to_data(adata, feature, group_key)
        gaps = f"{table['gap'].median():.3f}", f"{(table['gap'] * table['n'] ** 0.5).max():.2f}"
        yield f"{name} {feature}", len(table), *gaps, adata.obs["wdmp_cluster"].nunique(), warned


def cells(_):
    """30 PCs, from one cluster and from 20 k-means clusters with another seed."""
    yield "data", "cell-type ARI", "ARI between starts", "clusters", "weight ESS", "warned"
    for name in ("kang_ctrl", "onek1k", "baron_human", "tal1"):
        adata = ad.read_h5ad(real(f"{name}.h5ad"))
        if adata.n_vars > 2000:
            import scanpy as sc

            logged = sc.pp.log1p(sc.pp.normalize_total(adata, target_sum=1e4, copy=True), copy=True)
            chosen = sc.pp.highly_variable_genes(logged, n_top_genes=2000, inplace=False)
            adata = adata[:, chosen["highly_variable"].to_numpy()].copy()
        fit(checks.with_pca(adata), init="kmeans", rng=1, key_added="other")
        warned = fit(adata)[1]
        found = adata.obs["wdmp_cluster"]
        scores = (adjusted_rand_score(adata.obs[c], found) for c in ("cell_type", "other_cluster"))
        yield (
            name,
            *(f"{x:.2f}" for x in scores),
            found.nunique(),
            round(weights_ess(adata)),
            warned,
        )


def scale(_):
    """100 groups, 30 dimensions, 8 clusters, two chains."""
    yield "cells", "seconds", "ARI", "weight ESS", "warned"
    rng = np.random.default_rng(0)
    truth = {"weights": rng.dirichlet(np.full(8, 3), 100), "means": rng.normal(0, 1.5, (8, 30))}
    fit(scsc.datasets.simulate_grouped(5, n_groups=100, **truth), use_rep="X")  # Compiles.
    for n_cells in (10_000, 100_000, 300_000):
        adata = scsc.datasets.simulate_grouped(n_cells // 100, n_groups=100, **truth)
        seconds, warned = fit(adata, use_rep="X")
        ari = adjusted_rand_score(adata.obs["cell_type"], adata.obs["wdmp_cluster"])
        yield f"{n_cells:,}", f"{seconds:.1f}", f"{ari:.2f}", round(weights_ess(adata)), warned


SECTIONS = {f.__name__: f for f in (exact, simulation, mixing, genes, densities, cells, scale)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"of {list(SECTIONS)}; default: the timed ones")
    parser.add_argument("--peer", type=Path, help="the path of wdmp_scratch.py")
    arguments = parser.parse_args()
    names = arguments.sections or ["mixing", "scale"][arguments.peer is None :]
    if not set(names) <= set(SECTIONS) or ("mixing" in names and arguments.peer is None):
        parser.error(f"choose sections from {list(SECTIONS)}; mixing needs --peer")
    for name in names:
        print(f"\n## {name}\n\n{SECTIONS[name].__doc__}\n")
        for index, row in enumerate(SECTIONS[name](arguments)):
            print("|", " | ".join(map(str, row)), "|", flush=True)
            if index == 0:
                print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
