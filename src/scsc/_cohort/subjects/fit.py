"""Find the subgroups of subjects from their count sums per cell type."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.chain import sample_chain
from scsc._cohort.subjects.confounding import batch_warnings, depth_warnings
from scsc._cohort.subjects.gaps import join_components
from scsc._cohort.subjects.result import Loadings, SubjectFit, SubjectSettings
from scsc._cohort.subjects.scores import score_subjects
from scsc._cohort.subjects.state import Prior, stack_axes
from scsc._cohort.subjects.sums import SubjectSums, batch_blocks, block_design
from scsc._mcmc.chains import Runner
from scsc._posterior.partitions import binder_draw, by_falling_size, match_share
from scsc._sums import Sums


def fit_subjects(
    types: Sums,
    fine_cells: NDArray,
    settings: SubjectSettings,
    runner: Runner,
    rng: np.random.Generator,
) -> SubjectFit:
    """Map and group the subjects. ``fine_cells`` is subjects x subtypes, in numbers of cells."""
    n, priors, n_draws = types.n_subjects, settings.priors, settings.n_draws
    counts = types.counts[:, np.sort(np.argsort(-types.counts.sum(axis=0))[:2000])]
    rows = types.subject, types.label, types.batch, types.n_cells, types.size
    sums = SubjectSums(counts, *rows, types.counts.sum(axis=1))
    blocks = batch_blocks(sums)
    design = block_design(blocks)
    views = score_subjects(sums, blocks, design)
    components = np.zeros((runner.n_chains, n_draws, n), np.int64)
    if views:
        axes = stack_axes(design, views)
        prior = Prior(
            float(priors.subgroup_concentration),
            int(settings.max_subgroups),
            float(priors.subject_tail_dof),
            0.01,
            4.0 ** np.arange(1, 7),
            1 / (1 + axes.rank),
        )
        sample = partial(sample_chain, axes=axes, prior=prior, n_warmup=50, n_draws=n_draws)
        components = np.stack([c[0] for c in runner.run(sample, rng, 50 + n_draws, "subgroups")])
    draws = join_components(np.concatenate(components), design, views, priors.subgroup_gap)
    point = by_falling_size(draws[binder_draw(draws)])
    return SubjectFit(
        draws=draws.reshape(components.shape).astype(np.min_scalar_type(draws.max())),
        point=point,
        confidence=match_share(draws, point),
        axes=np.zeros((n, 0)),
        axis_names=(),
        loadings=Loadings(
            gene=np.zeros(0, int),
            cell_type=np.zeros(0, int),
            expression=np.zeros((0, 0)),
            composition=np.zeros((fine_cells.shape[1], 0)),
        ),
        separation=np.zeros(0),
        parted_by="nothing",
        outlier_score=np.zeros(n),
        outlier=np.zeros(n, bool),
        tiny=np.zeros(n, bool),
        traces={},
        cautions=(*batch_warnings(design), *depth_warnings(sums, design, point)),
    )
