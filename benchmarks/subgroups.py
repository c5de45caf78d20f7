"""The subject level of the cohort model alone, given the annotated or true cell types."""

import time

import numpy as np
import pandas as pd
from common import ari, real, run_sections, show
from scipy import sparse

from scsc._posterior.diagnostics import agreement, rhat_and_ess
from scsc._posterior.partitions import binder_draw, match_labels, membership, relabel
from scsc.datasets import simulate_cohort, simulate_wu_luo
from tests._two_level.subjects.cohorts import fit, simulate_sums, sum_cells

SEEDS = range(100, 110)  # Not those on which the constants were chosen.


def _codes(column):
    return pd.factorize(column)[0]


def _from_cells(adata, truth=None, *, batch=(), library=True):
    """Sums of the 2,000 best-expressed genes, and the subjects' true labels."""
    counts, obs = sparse.csr_array(adata.X), adata.obs
    size = counts.sum(axis=1) if library else np.ones(len(obs))
    counts = counts[:, np.sort(np.argsort(-counts.sum(axis=0))[:2000])]
    subject, batches = _codes(obs["subject"]), obs.apply(_codes)[list(batch)].to_numpy(int)
    labels = np.zeros(subject.max() + 1, int)
    labels[subject] = _codes(obs[truth]) if truth else 0
    return sum_cells(counts, subject, _codes(obs["cell_type"]), batches, size / size.mean()), labels


def _row(name, cases):
    found = [(fit(sums, seed=seed), truth) for seed, (sums, truth) in enumerate(cases)]
    chains = [[draws[binder_draw(draws)] for draws in result.labels] for result, _ in found]
    return {
        "cohort": name,
        "subgroups found": " ".join(str(result.point.max() + 1) for result, _ in found),
        "ARI": np.mean([ari(truth, result.point) for result, truth in found]),
        "P(one subgroup)": np.mean([~result.labels.any(axis=2) for result, _ in found]),
        "chains' ARI": np.mean([agreement(pair) for pair in chains]),
    }


def _shuffled(adata, seed):
    adata = adata.copy()
    adata.obs["subject"] = np.random.default_rng(seed).permutation(adata.obs["subject"])
    return _from_cells(adata)


def _planted(adata, seed):
    """Halve 50 of the 300 best-expressed genes in half of the subjects."""
    rng, adata = np.random.default_rng(seed), adata.copy()
    counts, subject = sparse.coo_array(adata.X), _codes(adata.obs["subject"])
    genes = rng.choice(np.argsort(-counts.sum(axis=0))[:300], 50, replace=False)
    adata.obs["half"] = half = (rng.permutation(subject.max() + 1) % 2)[subject]
    thinned = np.isin(counts.col, genes) & (half[counts.row] == 1)
    counts.data[thinned] = rng.binomial(counts.data[thinned].astype(int), 0.5)
    adata.X = counts.tocsr()
    return _from_cells(adata, "half")


def cohorts():
    liu, onek1k, controls = real("liu_covid"), real("onek1k"), real("kang_ctrl")
    cases = {
        "kang_16": [_from_cells(real("kang_16"), "condition")] * 3,
        "tal1": [_from_cells(real("tal1"), "condition")] * 3,
        "liu_covid, with batch": [_from_cells(liu, "condition", batch=["batch"])] * 3,
        "onek1k": [_from_cells(onek1k)] * 3,
        "onek1k, shuffled": [_shuffled(onek1k, seed) for seed in SEEDS[:5]],
        "onek1k, planted": [_planted(onek1k, seed) for seed in SEEDS[:5]],
        "kang_ctrl, planted": [_planted(controls, seed) for seed in SEEDS[:5]],
    }
    show("Real cohorts", [_row(*case) for case in cases.items()])


def paper():
    scenarios = "markers_50 markers_100 main effect_in_one_type correlated_genes negative_binomial"
    rows = []
    for scenario in [*scenarios.split(), "composition_only"]:
        data = (simulate_wu_luo(scenario, rng=seed) for seed in SEEDS[:3])
        rows.append(_row(scenario, (_from_cells(a, "subgroup", library=False) for a in data)))
    show("Wu and Luo's scenarios", rows)


def _cohort(n_subjects, n_subgroups, seeds, cells=200):
    sizes = {"n_subjects": n_subjects, "n_subgroups": n_subgroups, "n_cells": cells * n_subjects}
    data = (simulate_cohort(**sizes, rng=seed) for seed in seeds)
    return _row(
        f"{n_subjects} subjects in {n_subgroups}", (_from_cells(a, "subgroup") for a in data)
    )


def sizes():
    rows = [_cohort(n, 2, SEEDS[:5]) for n in (4, 6, 8, 12, 20)]
    rows += [_cohort(30, 5, SEEDS[:3]), _cohort(500, 3, SEEDS[:1], 50)]
    show("simulate_cohort with subgroups", rows)


def nulls():
    rows = [_cohort(8, 1, SEEDS), _cohort(20, 1, SEEDS), _cohort(500, 1, SEEDS[:1], 50)]
    strong = {"n_factors": 1, "loading": 0.3}
    for name, n, options in [
        ("one strong normal factor", 12, strong),
        ("one strong uniform factor", 30, {"factor": "uniform", **strong}),
        ("skewed factors", 30, {"factor": "skewed"}),
        ("heavy-tailed factors", 30, {"factor": "heavy-tailed"}),
        ("2 to 2,000 cells each", 30, {"cells": (2, 2000)}),
    ]:
        truth = np.zeros(n, int)
        cases = ((simulate_sums(truth, seed=seed, **options)[0], truth) for seed in SEEDS)
        rows.append(_row(f"{n} subjects, {name}", cases))
    show("No subgroups, correlated noise", rows)


def calibration():
    truth, confidence, right, errors, covered = np.arange(60) % 3, [], [], [], []
    for seed in SEEDS:
        sums, effects = simulate_sums(truth, seed=seed, cells=(1, 300), effect=1.0, depth=0.2)
        found = fit(sums, traced_genes=range(800))
        if found.point.max() != 2:
            continue
        shares = membership(relabel(np.concatenate(found.labels), found.point), 3)
        confidence.extend(shares[np.arange(60), found.point])
        matched = match_labels(found.point, truth)
        right.extend(matched[found.point] == truth)
        true = (effects[matched] - effects[matched[0]]).T
        lower, upper = np.quantile(found.effect_draws, [0.025, 0.975], axis=(0, 1))
        errors.append(np.abs(found.effects - true)[true != 0].mean())
        covered.append(((lower <= true) & (true <= upper))[true != 0].mean())
    table = pd.DataFrame({"confidence": confidence, "right": right})
    bins = table.groupby(pd.cut(table["confidence"], [0, 0.7, 0.95, 1]), observed=True)
    show(
        "Confidence, with 1 to 300 shallow cells each", bins.mean().assign(subjects=bins.size()), 3
    )
    row = {"cohorts with 3": len(errors), "error": np.mean(errors), "95% cover": np.mean(covered)}
    show("Effects of the genes that change", [row])


def speed():
    fit(simulate_sums(np.arange(6) % 2)[0])  # Compile.
    rows = []
    for n, n_genes in ((63, 1000), (500, 2000)):
        options = {"n_types": 15, "n_genes": n_genes, "abundance": 0.4 * np.arange(15)}
        sums, _ = simulate_sums(np.arange(n) % 3, cells=(300, 1000), **options)
        start = time.process_time()
        found = fit(sums, n_draws=200)
        seconds = time.process_time() - start
        ess = np.median(rhat_and_ess(found.effect_draws[..., 1])[1])
        rows.append({"subjects": n, "genes": n_genes, "CPU s": seconds, "ESS of 400": round(ess)})
    show("Two chains, 15 cell types", rows, 1)


if __name__ == "__main__":
    run_sections(__doc__, cohorts, paper, sizes, nulls, calibration, speed)
