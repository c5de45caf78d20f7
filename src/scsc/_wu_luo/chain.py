"""One chain from start to end: search, warm-up, and the draws it keeps."""

from collections import defaultdict
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.chains import Chain
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.moves.effects import SweptEffects
from scsc._wu_luo.position import Position
from scsc._wu_luo.result import OriginalSettings
from scsc._wu_luo.search.run import ArrangedCohort, search
from scsc._wu_luo.search.tuning import level_period, retune_noise, tune_level
from scsc._wu_luo.sweep import Periods, Sweeper

DRAWS_PER_SWEEP = 5
"""Of the effects, whose credible intervals need many. All else is drawn once a sweep."""


@dataclass
class KeptSweeps:
    """One entry per sweep, in the chain's own labels."""

    states: list[NDArray] = field(default_factory=list)
    subgroups: list[NDArray] = field(default_factory=list)
    effects: list[SweptEffects] = field(default_factory=list)
    genes: list[NDArray] = field(default_factory=list)
    """Genes x (variance, dropout intercept, dropout slope, marker indicator)."""
    scalars: list[dict[str, float]] = field(default_factory=list)
    acceptance: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    seconds: dict[str, float] = field(default_factory=dict)


def count_sweeps(settings: OriginalSettings) -> int:
    return settings.n_warmup + -(-settings.n_draws // DRAWS_PER_SWEEP)


def run_chain(chain: Chain, cohort: ArrangedCohort, settings: OriginalSettings) -> KeptSweeps:
    """``settings`` have the cells in the order of ``cohort``."""
    likelihood, kept, times = CountLikelihood(cohort.counts, chain), KeptSweeps(), [perf_counter()]
    position, guides = search(likelihood, cohort, settings)
    times.append(perf_counter())

    sweeper = Sweeper(position, likelihood, settings, guides, Periods())
    for done in range(1, settings.n_warmup + 1):
        sweeper.sweep()
        if done == settings.n_warmup * 2 // 3:
            guides.noise = retune_noise(position, likelihood, settings.priors, guides.noise)
        chain.tick()
    if settings.priors.dropout_level_variance is not None:
        guides.noise = tune_level(position, likelihood, settings.priors, guides.noise)
        sweeper.periods = Periods(dropout_level=level_period(guides.noise, settings.priors))
    times.append(perf_counter())

    for first in range(0, settings.n_draws, DRAWS_PER_SWEEP):
        swept, rates = sweeper.sweep(min(DRAWS_PER_SWEEP, settings.n_draws - first))
        genes = position.genes
        kept.states.append(position.states.astype(np.min_scalar_type(position.n_slots - 1)))
        kept.subgroups.append(position.subgroups)
        kept.effects.append(swept)
        kept.genes.append(np.column_stack([genes.variance, genes.dropout, genes.is_marker]))
        kept.scalars.append(_scalars(position, settings))
        for move, rate in rates.items():
            kept.acceptance[move].append(rate)
        chain.tick()
    times.append(perf_counter())
    kept.seconds = dict(zip(("search", "warmup", "draws"), np.diff(times), strict=True))
    return kept


def _scalars(position: Position, settings: OriginalSettings) -> dict[str, float]:
    scalars = {
        "n_states": np.count_nonzero(position.sizes()),
        "alpha": position.weights.alpha,
        "gamma": position.weights.concentration,
        "effect_mean": position.state_prior.mean,
        "effect_variance": position.state_prior.variance,
        "dropout_intercept_level": position.dropout_level[0],
        "dropout_slope_level": position.dropout_level[1],
        "subgroup_effect_mean": position.subgroup_prior.mean,
        "subgroup_effect_variance": position.subgroup_prior.variance,
    }
    if settings.select_genes:
        scalars["marker_share"] = position.marker_share
    return scalars
