"""Find the subgroups of subjects from their count sums per cell type."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.chains import Runner
from scsc._posterior.partitions import binder_draw, by_falling_size
from scsc._priors import TwoLevelPriors
from scsc._two_level.subjects.chain import Draws, sample_chain
from scsc._two_level.subjects.confounding import batch_warnings, depth_warnings
from scsc._two_level.subjects.effects import subgroup_effects
from scsc._two_level.subjects.gaps import join_components
from scsc._two_level.subjects.scores import score_subjects
from scsc._two_level.subjects.state import Axes, Prior, stack_axes
from scsc._two_level.subjects.sums import SubjectSums, batch_blocks, block_design

__all__ = ["SubgroupPosterior", "SubjectSums", "fit_subgroups"]

_SPREADS = 4.0 ** np.arange(1, 7)
_VARIANCE_DOF = 0.01  # Nearly free of scale: a large axis alone is no evidence of subgroups.


class SubgroupPosterior(NamedTuple):
    """Draws and summaries of the subject level."""

    labels: NDArray  # chains x draws x subjects; codes without gaps, not matched across draws
    point: NDArray  # per subject: 0, 1, ... by falling number of subjects
    effects: NDArray  # genes x subgroups of ``point``: posterior means, natural log, column 0 zero
    effect_draws: NDArray  # chains x draws x traced genes x subgroups of ``point``
    traces: dict[str, NDArray]  # chains x draws
    warnings: list[str]


def fit_subgroups(
    sums: SubjectSums,
    *,
    max_subgroups: int,
    priors: TwoLevelPriors,
    n_warmup: int,
    n_draws: int,
    traced_genes: NDArray,
    runner: Runner,
    rng: np.random.Generator,
) -> SubgroupPosterior:
    """Sample the subgroups. ``traced_genes`` holds column numbers of ``sums.counts``."""
    blocks = batch_blocks(sums)
    design = block_design(blocks)
    views = score_subjects(sums, blocks, design)
    if views:
        axes = stack_axes(design, views)
        sample = partial(
            sample_chain,
            axes=axes,
            prior=mixture_prior(axes, priors, max_subgroups),
            n_warmup=n_warmup,
            n_draws=n_draws,
        )
        chains = runner.run(sample, rng, n_warmup + n_draws, "subgroups")
    else:  # Nothing varies between subjects.
        together = np.zeros((n_draws, sums.n_subjects), np.int64)
        chains = [Draws(together, np.zeros(n_draws))] * runner.n_chains
    components, n_axes = (np.stack(field) for field in zip(*chains, strict=True))
    draws = join_components(np.concatenate(components), design, views, priors.subgroup_gap)
    labels = draws.reshape(components.shape)
    point = by_falling_size(draws[binder_draw(draws)])
    effects, effect_draws = subgroup_effects(sums, draws, point, np.asarray(traced_genes, int), rng)
    return SubgroupPosterior(
        labels,
        point,
        effects,
        effect_draws.reshape(*labels.shape[:2], *effect_draws.shape[1:]),
        {
            "n_subject_components": components.max(axis=2) + 1,
            "n_subgroup_axes": n_axes,
        },
        batch_warnings(design) + depth_warnings(sums, design, point),
    )


def mixture_prior(axes: Axes, priors: TwoLevelPriors, max_subgroups: int) -> Prior:
    """The kernels' prior. Leading axes are the likeliest to separate subgroups."""
    return Prior(
        concentration=float(priors.subgroup_concentration),
        max_components=int(max_subgroups),
        tail_dof=float(priors.subject_tail_dof),
        variance_dof=_VARIANCE_DOF,
        spreads=_SPREADS,
        odds=1 / (1 + axes.rank),
    )
