"""Reasons to doubt a two-level fit, each with what to do."""

from __future__ import annotations

import numpy as np

from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.traces import agreements, named_traces
from scsc._adata.unmeasured import unmeasured_genes
from scsc._posterior.rhat import LARGEST_RHAT, rhat

_LEAST_SHARE = 0.9
# With fewer draws, R-hat exceeds its bound by chance for a tenth of well-mixed quantities.
_FEWEST_PER_CHAIN, _FEWEST_IN_ALL = 16, 40
_LEAST_AGREEMENT = 0.75
_NOISE = ("sigma2[", "lambda0[", "lambda1[")


def cautions(result: TwoLevelResult) -> list[str]:
    """About the input and the subgroups."""
    names, posterior = result.subjects.names, result.posterior
    of_subjects = posterior.subject_fit.cautions if posterior.has_model else ()
    unmeasured = unmeasured_genes(result.type_sums, result.genes.summed, names)
    return [*unmeasured, *(message.format(*names) for message in of_subjects)]


def convergence_problems(result: TwoLevelResult) -> list[str]:
    disagreements = _disagreements(result) if result.model == "original" else []
    return [*_unmixed(result), *disagreements, *_bounds_reached(result)]


def _unmixed(result: TwoLevelResult) -> list[str]:
    names, values = named_traces(result)
    n_chains, n_draws = values.shape[:2]
    needed = max(_FEWEST_PER_CHAIN, -(-_FEWEST_IN_ALL // n_chains))
    if n_draws < needed:
        return [
            f"With n_chains={n_chains} and n_draws={n_draws}, the chains are too short to tell "
            f"whether they have converged. Raise n_draws to at least {needed}."
        ]
    found = rhat(values)
    is_noise = np.array([name.startswith(_NOISE) for name in names])
    problems = []
    for what, chosen, cure in (
        ("traced quantities", ~is_noise, "Raise n_warmup and n_draws"),
        ("noise parameters (sigma2, lambda0, lambda1)", is_noise, "To use them, raise n_draws"),
    ):
        judged = np.flatnonzero(chosen & ~np.isnan(found))
        if len(judged) and (share := np.mean(found[judged] <= LARGEST_RHAT)) < _LEAST_SHARE:
            worst = judged[found[judged].argmax()]
            problems.append(
                f"The chains have not converged: {share:.0%} of the {what} have an R-hat of at "
                f"most {LARGEST_RHAT}, and {names[worst]} has {found[worst]:.3g}. {cure}; see "
                "scsc.pl.trace."
            )
    return problems


def _disagreements(result: TwoLevelResult) -> list[str]:
    """The cohort model pools its chains, so there the confidence shows their disagreement."""
    found = agreements(result)
    return [
        f"The chains disagree on the {name.replace('_', ' ')}s (ARI {found[name]:.2f}). Look at "
        "the confidence and the similarity, and run more or longer chains."
        for name in ("cell_type", "subgroup")
        if found[name] < _LEAST_AGREEMENT
    ]


def _bounds_reached(result: TwoLevelResult) -> list[str]:
    """A cohort's states tile continua and may use any number, so there only the types count."""
    params, problems = result.params, []
    for level, bound, n_items, fixed_by in (
        ("cell_type", "max_states", result.adata.n_obs, "cell_type_key"),
        ("subgroup", "max_subgroups", len(result.subgroup_of_subject), "n_subgroups"),
    ):
        most = params.get(bound, 0)
        if fixed_by in params or not 1 < most < n_items:
            continue
        if result.posterior.number_of(level)[most:].sum() > 0.5:
            advice = ", or use model='cohort'" if result.model == "original" else ""
            problems.append(f"The fit reached {bound}={most}. Raise it{advice}.")
    return problems
