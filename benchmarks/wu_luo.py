"""The simulations of Wu and Luo's supplement (Tables S1 to S5) and its sensitivity analysis.

The section cohort runs the default model, and all others the original one. The sections example,
mixing, sensitivity and cohort read the folder named by SCSC_DATA.
"""

from functools import cache
from itertools import product
from time import process_time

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
from scsc._wu_luo.summary import estimate_subgroups
from scsc.datasets import simulate_wu_luo

REPLICATES = range(3)
COMPOSITION_REPLICATES = range(10)  # Its ARI runs from 0 to over 0.5 between replicates.
ORIGINAL = {"model": "original"}
SHORT = {**ORIGINAL, "n_chains": 1, "n_warmup": 4, "n_draws": 50}
# The paper's mean ARIs of cells and subjects, under SCSC and under SCSC-vs.
SCENARIOS = {
    "markers_50": ("50 markers", "0.73, 0.91", "0.76, 0.94"),
    "markers_100": ("100 markers", "0.83, 0.81", "0.83, 0.95"),
    "main": ("150 markers (main)", "0.98, 0.96", "0.93, 0.95"),
    "effect_in_one_type": ("Effect in one type", "0.83, 0.46", "0.90, 0.57"),
    "correlated_genes": ("20 types, correlated genes", "0.92, 0.77", ""),
    "negative_binomial": ("Negative binomial counts", "0.87, 0.97", ""),
}
PAPER_FPR = {
    "Subgroup 2": 0.006,
    "Subgroup 3": 0.003,
    "Type 2": 0.011,
    "Type 3": 0.008,
    "Type 4": 0.006,
}


def _fit_scenario(scenario, replicate, **options):
    adata = simulate_wu_luo(scenario, rng=replicate)
    if scenario == "correlated_genes" and options.get("model") == "original":
        options |= {"max_states": 30, "max_subgroups": 10}  # As in the paper.
    fit(adata, size_factors=None, rng=replicate, n_jobs=1, **options)
    return adata


def _found_for(adata, level):
    """Our label for each true cluster, in the truth's order."""
    return pd.crosstab(adata.obs[level], adata.obs[f"scsc_{level}"]).idxmax(axis=1).to_list()


def _rates(called, true):
    return called[true].mean(), called[~true].mean()


def _score(scenario, options, replicate):
    """The two ARIs, and with select_genes the markers' true and false positive rates."""
    adata, rates = _fit_scenario(scenario, replicate, **options), ()
    if options.get("select_genes"):
        rates = _rates(adata.var["scsc_marker_probability"] > 0.5, adata.var["true_marker"])
    return cell_ari(adata), subject_ari(adata), *rates


def _mean_scores(scenario, options):
    replicates = COMPOSITION_REPLICATES if scenario == "composition_only" else REPLICATES
    scores = np.mean(in_parallel(_score, product([scenario], [options], replicates)), axis=0)
    return "{:.2f}, {:.2f}".format(*scores), scores[2:]


def clustering():
    """Tables S2 to S5."""
    rows, markers = [], []
    for scenario, (title, paper, paper_vs) in SCENARIOS.items():
        plain, selected = _mean_scores(scenario, SHORT)[0], ""
        if paper_vs:
            selected, (tpr, fpr) = _mean_scores(scenario, SHORT | {"select_genes": True})
            if "markers" in title:
                markers.append({"Scenario": title, "TPR": tpr, "FPR": fpr})
        rows.append((title, paper, paper_vs, plain, selected))
    from_one = _mean_scores("main", SHORT | {"init": "one"})[0]
    rows.append(('Main, from `init="one"`', "", "", from_one, ""))
    columns = "Scenario", "Paper, SCSC", "Paper, SCSC-vs", '`"original"`', "With `select_genes`"
    show("wu_luo_clustering", pd.DataFrame(rows, columns=columns))
    show("wu_luo_markers", markers, 3)


def _calls(adata):
    """True and false positive rates against the first subgroup, then against the first type."""
    for level, truth in (("subgroup", "true_beta"), ("cell_type", "true_mu")):
        reference, *others = _found_for(adata, level)
        scsc.tl.differential_expression(adata, level, reference=reference)
        table = scsc.get.differential_expression(adata, level).query("cell_type == 'all'")
        for index, group in enumerate(others, 1):
            calls = table[table["group"] == group].set_index("gene")["significant"]
            differs = adata.varm[truth][:, index] != adata.varm[truth][:, 0]
            yield _rates(calls.reindex(adata.var_names, fill_value=False), differs)


def _calls_table(fits):
    tpr, fpr = np.mean([list(_calls(adata)) for adata in fits], axis=0).T
    return pd.DataFrame({"Against the first": list(PAPER_FPR), "TPR": tpr, "FPR": fpr})


@cache
def _default_fit(name, replicate=0):
    """The original model with its default chains, and the CPU time that took."""
    adata = simulate_wu_luo(rng=replicate) if name == "main" else real(name)
    size_factors, start = "library" if name == "kang_16" else None, process_time()
    fit(adata, **ORIGINAL, size_factors=size_factors, rng=replicate, n_jobs=1)
    return adata, process_time() - start


def genes():
    """Table S1."""
    table = _calls_table(_default_fit("main", replicate)[0] for replicate in REPLICATES[:2])
    show("wu_luo_genes", table.assign(**{"Paper's FPR": list(PAPER_FPR.values())}), 3)


def mixing():
    """Median R-hat and ESS of the traced genes."""
    fit(simulate_wu_luo()[:100, :20].copy(), **ORIGINAL, n_draws=10)  # Loads the compiled code.
    symbols = {"mu": r"\mu", "beta": r"\beta", "sigma2": r"\sigma^2"}
    symbols |= {"lambda0": r"\lambda_0", "lambda1": r"\lambda_1"}
    rows = []
    for name, title in (
        ("wu_luo_example", "The R package's example"),
        ("main", "The paper's main simulation"),
        ("kang_16", "`kang_16`"),
    ):
        adata, seconds = _default_fit(name, 0)
        table, row = scsc.get.diagnostics(adata), {"Data": title, "CPU seconds": seconds}
        for prefix, symbol in symbols.items():
            medians = table[table["quantity"].str.startswith(f"{prefix}[")][
                ["rhat", "ess"]
            ].median()
            row[f"${symbol}$"] = "{:.2f}, {:.0f}".format(*medians)
        rows.append(row)
    show("original_mixing", rows, 0)


def _composition_only_sampler(counts, priors, rng, n_subgroups=15, n_sweeps=600):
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
    return estimate_subgroups(draws)


def _composition(replicate):
    """Each method's ARIs of cells and subjects."""
    scores, fixed = {}, scsc.TwoLevelPriors(composition_concentration=0.5)
    for name, priors in (('`"original"`', None), (r'`"original"`, $\gamma = 0.5$', fixed)):
        options = ORIGINAL | {"priors": priors, "n_chains": 1}
        adata = _fit_scenario("composition_only", replicate, **options)
        scores[name] = cell_ari(adata), subject_ari(adata)
    counts = pd.crosstab(adata.obs["subject"], adata.obs["cell_type"]).to_numpy()
    rng = np.random.default_rng(replicate)
    found = _composition_only_sampler(counts, scsc.TwoLevelPriors(), rng)
    scores["Given the true cell labels"] = np.nan, ari(by_subject(adata)["subgroup"], found)
    return pd.DataFrame(scores, ["Cells", "Subjects"]).T


def composition():
    """Table S4: subgroups that differ in composition alone."""
    scores = pd.concat(in_parallel(_composition, product(COMPOSITION_REPLICATES)))
    ours = scores.groupby(level=0, sort=False)
    paper = pd.DataFrame(
        {"Cells": [0.92, 0.96], "Subjects": [0.33, 0.36], "SD of the latter": [0.14, 0.15]},
        ["Paper, SCSC", "Paper, SCSC-vs"],
    )
    table = pd.concat([paper, ours.mean().assign(**{"SD of the latter": ours.std()["Subjects"]})])
    show("wu_luo_composition", table.reset_index(names="Method"))


def example():
    """The example data of the authors' package."""
    adata = _default_fit("wu_luo_example", 0)[0]
    varm = adata.varm
    beta = varm["scsc_subgroup_effects"][:, np.array(_found_for(adata, "subgroup"), int)]
    mu = varm["scsc_cell_type_effects"][:, np.array(_found_for(adata, "cell_type"), int)]
    row = {
        "ARI of cells": cell_ari(adata),
        "ARI of subjects": subject_ari(adata),
        r"Error of $\mu$": np.abs(mu + beta[:, :1] - varm["true_mu"]).mean(),
        r"Error of $\beta$": np.abs(beta - beta[:, :1] - varm["true_beta"])[:, 1:].mean(),
    }
    theirs = {
        r"Error of $\mu$": np.abs(varm["reference_mu"] - varm["true_mu"]).mean(),
        r"Error of $\beta$": np.abs(varm["reference_beta"] - varm["true_beta"])[:, 1:].mean(),
    }
    show("wu_luo_example", [{"Fit": '`"original"`', **row}, {"Fit": "R package", **theirs}], 3)


PAPER_PRIORS = {
    "composition_concentration": 0.5,
    "dropout_level_variance": None,
    "dropout_intercept_centre": 2.0,
}
# The two ends of each range in S13.
RANGES = {
    r"Prior of $\alpha$": (("state_concentration_shape", "state_concentration_rate"), 1, 4),
    r"$u_\mu$, $u_\beta$": (("effect_mean_centre", "subgroup_mean_centre"), -1, 2),
    r"$\omega_\mu^2$, $\omega_\beta^2$": (
        ("effect_mean_variance", "subgroup_mean_variance"),
        20**2,
        150**2,
    ),
    r"$b_\mu$": (("effect_variance_shape", "effect_variance_scale"), 1, 4),
    r"$b_\beta$": (("subgroup_variance_shape", "subgroup_variance_scale"), 1, 4),
    r"$b_\sigma$": (("variance_shape", "variance_scale"), 1, 4),
    r"$\eta_{\lambda 0}$": (("dropout_intercept_centre",), 1, 4),
    r"$\eta_{\lambda 1}$": (("dropout_slope_centre",), -1, -4),
    r"$\tau_\lambda^2$": (
        ("dropout_intercept_variance", "dropout_slope_variance"),
        0.05**2,
        0.3**2,
    ),
    r"$\nu$, $\gamma$": (("subgroup_concentration", "composition_concentration"), 0.1, 0.7),
}


def _vary(priors, options):
    adata = real("kang_16")
    fit(adata, priors=scsc.TwoLevelPriors(**priors), n_jobs=1, **options)
    return adata.obs["scsc_cell_type"].to_numpy(), by_subject(adata)["scsc_subgroup"].to_numpy()


def _sensitivity(names, priors, options):
    """S13 on kang_16: the lower ARI with the unchanged fit, of the two ends of each range."""
    changes = {
        name: [(priors | dict.fromkeys(fields, end), options) for end in ends]
        for name, (fields, *ends) in RANGES.items()
        if name in names
    }
    bounds = [{"max_states": n, "max_subgroups": n} for n in (13, 16)]
    changes["$K$, $L$"] = [(priors, options | bound) for bound in bounds]
    changes["Only the seed"] = [(priors, options | {"rng": seed}) for seed in (1, 2)]
    base, rows = _vary(priors, options), []
    for name, tasks in changes.items():
        scores = [list(map(ari, base, varied)) for varied in in_parallel(_vary, tasks)]
        rows.append((name, *np.min(scores, axis=0)))
    return pd.DataFrame(rows, columns=["Changed", "Cells", "Subjects"])


def sensitivity():
    options = SHORT | {"n_draws": 20, "n_top_genes": 500}
    show("wu_luo_sensitivity", _sensitivity(RANGES, PAPER_PRIORS, options))


def cohort():
    """The default model on the same simulations. Of the priors in S13 it has only the weights'."""
    titles = {name: title for name, (title, *_) in SCENARIOS.items()}
    rows = [
        {"Scenario": title, '`"cohort"`': _mean_scores(scenario, {})[0]}
        for scenario, title in (titles | {"composition_only": "Composition only"}).items()
    ]
    show("wu_luo_cohort_clustering", rows)
    show("wu_luo_cohort_genes", _calls_table(_fit_scenario("main", r) for r in REPLICATES[:2]), 3)
    show(
        "wu_luo_cohort_sensitivity",
        _sensitivity((r"Prior of $\alpha$", r"$\nu$, $\gamma$"), {}, {}),
    )


if __name__ == "__main__":
    run_sections(__doc__, mixing, example, genes, clustering, composition, sensitivity, cohort)
