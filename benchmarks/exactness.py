"""The tests' checks of the two-level sampler, at length."""

import numpy as np
from common import in_parallel, run_sections, show

from tests._two_level import exactness, recovery
from tests._two_level.reference import VARIANTS


def likelihood():
    errors = exactness.likelihood_errors(500)
    rows = [
        {"of": name, "cases": len(e), "median": f"{np.median(e):.0e}", "largest": f"{e.max():.0e}"}
        for name, e in errors.items()
    ]
    show("Error in log against adaptive quadrature", rows)


def geweke():
    tasks = [(variant, move, 5000) for variant in VARIANTS for move in exactness.moves_of(variant)]
    scores = dict(zip(tasks, in_parallel(exactness.geweke, tasks), strict=True))
    rows = [
        {
            "move": move,
            **{variant: scores.get((variant, move, 5000), np.nan) for variant in VARIANTS},
        }
        for move in exactness.MOVES
    ]
    show("Largest z-score among the statistics that a move changes", rows, 1)


def _enumeration_error(variant):
    exact = np.mean([exactness.enumerated(variant, 50_000, seed) for seed in range(6)], axis=0)
    return np.abs(exactness.sampled(variant, 30_000) - exact).max()


def enumeration():
    errors = in_parallel(_enumeration_error, [(variant,) for variant in VARIANTS])
    show("Largest error in a posterior probability", [dict(zip(VARIANTS, errors, strict=True))], 3)


def oracle():
    scores, ratios = recovery.compare_with_oracle(10_000, 40_000)
    row = {
        "parameters": len(scores),
        "root mean square z": np.sqrt(np.mean(scores**2)),
        "largest z": np.abs(scores).max(),
        "median ratio of spreads": np.median(ratios),
    }
    show("Against the blocked Gibbs sampler", [row])


def coverage():
    show("Coverage of 90% intervals", [{"coverage": recovery.coverage(40, 600)}], 3)


if __name__ == "__main__":
    run_sections(__doc__, likelihood, geweke, enumeration, oracle, coverage)
