"""The simulations of Wu and Luo's supplement (Tables S1 to S5) and its sensitivity analysis.

The sections example and sensitivity read the folder named by SCSC_DATA. To keep the many fits
short, the tables of ARIs use one chain of 50 draws.
"""

from itertools import product

import numpy as np
import pandas as pd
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
from scipy.special import gammaln

import scsc
from scsc._posterior.partitions import binder_draw
from scsc.datasets import simulate_wu_luo

REPLICATES = range(10)
SHORT = {"n_chains": 1, "n_warmup": 4, "n_draws": 50}
MODELS = {
    "original": {"model": "original"},
    "original, select_genes": {"model": "original", "select_genes": True},
    "cohort": {},
}
SCENARIOS = (
    "markers_50",
    "markers_100",
    "main",
    "effect_in_one_type",
    "correlated_genes",
    "negative_binomial",
)


def _fit_scenario(scenario, replicate, **options):
    adata = simulate_wu_luo(scenario, rng=replicate)
    if scenario == "correlated_genes" and options.get("model") == "original":
        options["max_states"] = 30  # As in the paper.
    fit(adata, size_factors=None, rng=replicate, n_jobs=1, **options)
    return adata


def _found_for(adata, level):
    """Our label for each true cluster, in the truth's order."""
    return pd.crosstab(adata.obs[level], adata.obs[f"scsc_{level}"]).idxmax(axis=1).to_list()


def _rates(called, true):
    return called[true].mean(), called[~true].mean()


def _score(scenario, model, replicate):
    adata = _fit_scenario(scenario, replicate, **MODELS[model], **SHORT)
    row = {
        "scenario": scenario,
        "model": model,
        "cells": cell_ari(adata),
        "subjects": subject_ari(adata),
    }
    if "scsc_marker_probability" in adata.var:
        called = adata.var["scsc_marker_probability"] > 0.5
        row["marker TPR"], row["marker FPR"] = _rates(called, adata.var["true_marker"])
    return row


def clustering():
    """Tables S2 to S5."""
    table = pd.DataFrame(in_parallel(_score, product(SCENARIOS, MODELS, REPLICATES)))
    show("Mean ARI", table.groupby(["scenario", "model"], sort=False).mean().reset_index(), 3)


def _recovers(init, replicate):
    adata = _fit_scenario("main", replicate, model="original", init=init, **SHORT)
    return {"init": init, "exact": cell_ari(adata) == subject_ari(adata) == 1}


def start():
    table = pd.DataFrame(in_parallel(_recovers, product(("one", "many"), REPLICATES)))
    show("Replicates with both ARIs 1", table.groupby("init").sum().reset_index())


def _calls(model, replicate):
    adata, rows = _fit_scenario("main", replicate, **MODELS[model]), []
    for level, truth in (("subgroup", "true_beta"), ("cell_type", "true_mu")):
        reference, *others = _found_for(adata, level)
        scsc.tl.differential_expression(adata, level, reference=reference)
        table = scsc.get.differential_expression(adata, level).query("cell_type == 'all'")
        for index, group in enumerate(others, 1):
            calls = table[table["group"] == group].set_index("gene")["significant"]
            differs = adata.varm[truth][:, index] != adata.varm[truth][:, 0]
            tpr, fpr = _rates(calls.reindex(adata.var_names, fill_value=False), differs)
            rows.append({"model": model, "of": f"{level} {index + 1}", "TPR": tpr, "FPR": fpr})
    return pd.DataFrame(rows)


def genes():
    """Table S1, with default chains."""
    table = pd.concat(in_parallel(_calls, product(("original", "cohort"), REPLICATES)))
    show("Against the first", table.groupby(["model", "of"], sort=False).mean().reset_index(), 4)


def _composition_only_sampler(counts, priors, rng, n_subgroups=15, n_sweeps=1500):
    """Gibbs for subgroups given the true cell labels, with xi and gamma by Metropolis steps."""
    labels, draws, nu = np.zeros(len(counts), int), [], priors.subgroup_concentration
    log_shape = np.zeros(counts.shape[1])

    def evidence(totals, shape):
        within = (gammaln(shape + totals) - gammaln(shape)).sum(axis=-1)
        return within + gammaln(shape.sum()) - gammaln(shape.sum() + totals.sum(axis=-1))

    def log_posterior(log_shape, totals):
        # With alpha = 1, the weights of the occupied types have the density 1 / prod(xi).
        gamma = np.exp(log_shape).sum()
        prior = priors.composition_concentration_shape * np.log(gamma)
        return (
            evidence(totals, np.exp(log_shape)).sum()
            + prior
            - priors.composition_concentration_rate * gamma
        )

    for _ in range(n_sweeps):
        members = np.eye(n_subgroups)[labels]
        totals, sizes, shape = members.T @ counts, members.sum(axis=0), np.exp(log_shape)
        for subject, own in enumerate(counts):
            totals[labels[subject]] -= own
            sizes[labels[subject]] -= 1
            weights = np.where(sizes > 0, sizes, nu / max((sizes == 0).sum(), 1))
            odds = np.log(weights) + evidence(totals + own, shape) - evidence(totals, shape)
            labels[subject] = np.argmax(odds + rng.gumbel(size=n_subgroups))
            totals[labels[subject]] += own
            sizes[labels[subject]] += 1
        proposed = log_shape + rng.normal(0, 0.15, len(shape)) + rng.normal(0, 0.3)
        if np.log(rng.random()) < log_posterior(proposed, totals) - log_posterior(
            log_shape, totals
        ):
            log_shape = proposed
        draws.append(labels.copy())
    draws = np.array(draws[n_sweeps // 5 :])
    return draws[binder_draw(draws)]


def _composition(replicate):
    row = {}
    for name, options in {
        "original": MODELS["original"],
        "original, gamma 0.5": {
            "model": "original",
            "priors": scsc.TwoLevelPriors(composition_concentration=0.5),
            "n_chains": 1,
        },
        "cohort": SHORT,
    }.items():
        adata = _fit_scenario("composition_only", replicate, **options)
        row[name], row[f"{name}: cells"] = subject_ari(adata), cell_ari(adata)
    counts = pd.crosstab(adata.obs["subject"], adata.obs["cell_type"]).to_numpy()
    found = _composition_only_sampler(
        counts, scsc.TwoLevelPriors(), np.random.default_rng(replicate)
    )
    return {**row, "given the true cell labels": ari(by_subject(adata)["subgroup"], found)}


def composition():
    """Table S4: subgroups that differ in composition alone."""
    table = pd.DataFrame(in_parallel(_composition, [(replicate,) for replicate in REPLICATES]))
    show("Subject ARI", table.agg(["mean", "std"]).reset_index(), 3)


def example():
    """The example data of the authors' package."""
    adata = real("wu_luo_example")
    fit(adata, model="original", size_factors=None)
    varm = adata.varm
    beta = varm["scsc_subgroup_effects"][:, np.array(_found_for(adata, "subgroup"), int)]
    mu = varm["scsc_cell_type_effects"][:, np.array(_found_for(adata, "cell_type"), int)]
    estimates = {
        "scsc": (mu + beta[:, :1], beta - beta[:, :1]),
        "authors' package": (varm["reference_mu"], varm["reference_beta"]),
    }
    rows = [
        {
            "fit": name,
            "mu": np.abs(mu - varm["true_mu"]).mean(),
            "beta": np.abs(beta - varm["true_beta"])[:, 1:].mean(),
        }
        for name, (mu, beta) in estimates.items()
    ]
    show(f"Mean absolute error (ARIs {cell_ari(adata)}, {subject_ari(adata)})", rows, 4)


# The two ends of each range in S13.
PAPER = {
    "composition_concentration": 0.5,
    "dropout_level_variance": None,
    "dropout_intercept_centre": 2.0,
}
RANGES = {
    "alpha": (("state_concentration_shape", "state_concentration_rate"), 1, 4),
    "u": (("effect_mean_centre", "subgroup_mean_centre"), -1, 2),
    "omega^2": (("effect_mean_variance", "subgroup_mean_variance"), 20**2, 150**2),
    "b_mu": (("effect_variance_shape", "effect_variance_scale"), 1, 4),
    "b_beta": (("subgroup_variance_shape", "subgroup_variance_scale"), 1, 4),
    "b_sigma": (("variance_shape", "variance_scale"), 1, 4),
    "eta_lambda0": (("dropout_intercept_centre",), 1, 4),
    "eta_lambda1": (("dropout_slope_centre",), -1, -4),
    "tau_lambda^2": (("dropout_intercept_variance", "dropout_slope_variance"), 0.05**2, 0.3**2),
    "nu, gamma": (("subgroup_concentration", "composition_concentration"), 0.1, 0.7),
}


def _vary(model, priors, options):
    adata, base = real("kang_16"), PAPER if model == "original" else {}
    priors = scsc.TwoLevelPriors(**base | priors)
    fit(adata, model=model, priors=priors, n_jobs=1, **SHORT | {"n_draws": 20} | options)
    return adata.obs["scsc_cell_type"].to_numpy(), by_subject(adata)["scsc_subgroup"].to_numpy()


def sensitivity():
    """S13 on kang_16: agreement with the unchanged fit, at both ends of each range."""
    changes = {
        name: [(dict.fromkeys(fields, v), {}) for v in ends]
        for name, (fields, *ends) in RANGES.items()
    }
    changes["K, L"] = [({}, {"max_states": n, "max_subgroups": n}) for n in (13, 16)]
    changes["another seed"] = [({}, {"rng": seed}) for seed in (1, 2)]
    rows = {name: {"changed": name} for name in changes}
    for model in ("original", "cohort"):
        tasks = [
            (model, {}, {}),
            *((model, *change) for pair in changes.values() for change in pair),
        ]
        base, *varied = in_parallel(_vary, tasks)
        for index, name in enumerate(changes):
            for level, title in enumerate(("cells", "subjects")):
                scores = [ari(base[level], run[level]) for run in varied[2 * index : 2 * index + 2]]
                rows[name][f"{model}: {title}"] = min(scores)
    show("The lower ARI of the two ends", list(rows.values()))


if __name__ == "__main__":
    run_sections(__doc__, example, start, genes, clustering, composition, sensitivity)
