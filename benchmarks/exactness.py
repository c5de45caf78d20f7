"""The tests' checks of the original model's sampler, at length."""

import numpy as np
from common import in_parallel, run_sections, show

from tests._wu_luo import exactness, recovery
from tests._wu_luo.reference import VARIANTS
from tests._wu_luo.truncation import truncation_bound

GEWEKE_REPLICATES = 1000


def likelihood():
    rows = [
        {
            "Likelihood of": name,
            "Cases": len(errors),
            "Median error": f"{np.median(errors):.0e}",
            "Largest error": f"{errors.max():.0e}",
        }
        for name, errors in exactness.likelihood_errors(500).items()
    ]
    show("original_likelihood", rows)


def geweke():
    """Under SCSC-vs some genes are markers and some are not, so it reaches every branch."""
    tasks = [("SCSC-vs", move, GEWEKE_REPLICATES, 3, 1) for move in exactness.MOVES]
    scores = in_parallel(exactness.geweke, tasks)
    moves = [move.capitalize() for move in exactness.MOVES]
    show("original_geweke", {"Move": moves, "Largest z-score": scores}, 1)


def _enumeration_error(variant):
    exact = np.mean([exactness.enumerated(variant, 50_000, seed) for seed in range(2)], axis=0)
    return np.abs(exactness.sampled(variant, 4000) - exact).max()


def posterior():
    errors = in_parallel(_enumeration_error, [(variant,) for variant in VARIANTS])
    scores, ratios = recovery.compare_with_oracle(4000, 15_000)
    rows = {
        **{
            f"Enumeration, {variant}: largest error in a probability": error
            for variant, error in zip(VARIANTS, errors, strict=True)
        },
        "Blocked Gibbs: root mean square z-score of the means": np.sqrt(np.mean(scores**2)),
        "Blocked Gibbs: median ratio of standard deviations": np.median(ratios),
        "Coverage of 90% intervals": recovery.coverage(20, 250),
    }
    show("original_posterior", {"Check": list(rows), "Result": list(rows.values())}, 3)


def truncation():
    """At the default nu, and the paper's gamma."""
    concentrations = {r"Theorem 1, $\gamma = 0.5$": 0.5, r"$\alpha = 1$": 1, r"$\alpha = 2$": 2}
    rows = [
        {"Subjects": n_subjects, "Cells": f"{n_cells:,}", "$K$": max_states, "$L$": 15}
        | {
            name: f"{truncation_bound(n_subjects, n_cells, max_states, 15, 0.5, value):.2g}"
            for name, value in concentrations.items()
        }
        for n_subjects, n_cells in ((50, 1250), (100, 100_000))
        for max_states in (15, 30)
    ]
    show("original_truncation", rows)


if __name__ == "__main__":
    run_sections(__doc__, likelihood, geweke, posterior, truncation)
