"""A whole fit: arrange the counts, run the chains, and summarise them."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from scsc._mcmc.chains import Runner
from scsc._mcmc.threads import serial_libraries
from scsc._posterior.diagnostics import choose_traced
from scsc._wu_luo.chain import DRAWS_PER_SWEEP, KeptSweeps, count_sweeps, run_chain
from scsc._wu_luo.counts import sort_counts
from scsc._wu_luo.result import OriginalFit, OriginalSettings
from scsc._wu_luo.search.run import arrange_cohort
from scsc._wu_luo.summary import estimate_subgroups, pool_effects, pool_states

_TRACED_GENES = 20
_GENE_MEANS = ("variance", "dropout_intercept", "dropout_slope", "marker_probability")
_GENE_TRACES = ("sigma2", "lambda0", "lambda1")


def fit_original(
    matrix: sparse.sparray,
    size_factors: NDArray,
    subject: NDArray,
    settings: OriginalSettings,
    runner: Runner,
    rng: np.random.Generator,
) -> OriginalFit:
    """Fit the model to cells x genes unsigned counts. A CSC matrix is used up, to save memory."""
    counts, order = sort_counts(matrix.tocsc(), np.log(size_factors), subject)
    if not isinstance(settings.init, str):
        settings = replace(settings, init=settings.init[order])
    if settings.known_states is not None:
        settings = replace(settings, known_states=settings.known_states[order])
    traced_genes = choose_traced(np.diff(counts.gene_start) > 0, _TRACED_GENES, rng)
    with serial_libraries():
        sample = partial(run_chain, cohort=arrange_cohort(counts, rng), settings=settings)
        chains = runner.run(sample, rng, count_sweeps(settings), "cells")
    return _summarise(chains, settings, np.argsort(order), traced_genes)


def _summarise(
    chains: list[KeptSweeps], settings: OriginalSettings, unsorted: NDArray, traced_genes: NDArray
) -> OriginalFit:
    def by_draw(by_sweep: NDArray | list) -> NDArray:
        return np.repeat(by_sweep, DRAWS_PER_SWEEP, axis=1)[:, : settings.n_draws]

    log_likelihood = np.array(
        [np.concatenate([swept.log_likelihood.sum(axis=1) for swept in c.effects]) for c in chains]
    )
    states, state_draws, chain_states = pool_states(
        chains, log_likelihood.mean(axis=1), labels_are_fixed=settings.known_states is not None
    )
    subgroups = estimate_subgroups(np.concatenate([chain.subgroups for chain in chains]))
    state_effects, subgroup_effects = pool_effects(chains, states, subgroups)
    genes = np.array([chain.genes for chain in chains])
    gene_means = dict(zip(_GENE_MEANS, genes.mean(axis=(0, 1)).T, strict=True))
    if not settings.select_genes:
        del gene_means["marker_probability"]
    scalars = {
        name: by_draw([[sweep[name] for sweep in chain.scalars] for chain in chains])
        for name in chains[0].scalars[0]
    }
    return OriginalFit(
        states=states[unsorted],
        state_draws=state_draws[:, unsorted],
        chain_states=chain_states[:, unsorted],
        subgroups=subgroups,
        subgroup_draws=by_draw([chain.subgroups for chain in chains]),
        chain_subgroups=np.array([estimate_subgroups(np.array(c.subgroups)) for c in chains]),
        state_effects=state_effects,
        subgroup_effects=subgroup_effects,
        gene_means=gene_means,
        traced_genes=traced_genes,
        gene_traces={
            name: by_draw(genes[:, :, traced_genes, index])
            for index, name in enumerate(_GENE_TRACES)
        },
        traces={"log_likelihood": log_likelihood, **scalars},
        acceptance={
            move: np.array([np.mean(chain.acceptance.get(move, np.nan)) for chain in chains])
            for move in sorted({move for chain in chains for move in chain.acceptance})
        },
        seconds={
            stage: np.array([chain.seconds[stage] for chain in chains])
            for stage in chains[0].seconds
        },
    )
