"""Map the subjects: their axes in both views, and who is too small or too odd to shape groups."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.axes import Axes, fit_axes
from scsc._cohort.subjects.batches import block_design, residuals
from scsc._cohort.subjects.composition import describe_composition
from scsc._cohort.subjects.expression import describe_expression, subjects_differ
from scsc._cohort.subjects.outliers import isolation
from scsc._cohort.subjects.result import SubjectMap
from scsc._sums import Sums

_MOST_SUBJECTS = 400  # Axes and subgroups are learnt on a sample, so that time grows linearly.
_TINY_CELLS = 10
_TINY_SHARE = 0.1  # Of the median subject's cells.


class Survey(NamedTuple):
    """All that is known of the subjects before they are grouped."""

    axes: dict[str, Axes]
    map: SubjectMap
    design: NDArray
    sample: NDArray  # the subjects that the axes were learnt on
    outlier_score: NDArray
    alike: bool  # whether the subjects show no expression of their own


def find_tiny(n_cells: NDArray, usual: float) -> NDArray:
    """Subjects with few cells, both outright and beside the ``usual`` number."""
    return n_cells < min(_TINY_CELLS, _TINY_SHARE * usual)


def draw_sample(tiny: NDArray, rng: np.random.Generator) -> NDArray:
    return np.sort(rng.permutation(np.flatnonzero(~tiny))[:_MOST_SUBJECTS])


def survey_subjects(
    sums: Sums, fine_cells: NDArray, blocks: list[NDArray], sample: NDArray
) -> Survey:
    """``sums`` has one row per subject and type."""
    design = block_design(blocks)
    expression, features = describe_expression(sums, blocks)
    composition, type_shape = describe_composition(fine_cells, blocks)
    axes, scores = {}, []
    for name, found, gene in (
        ("expression", expression, features.gene),
        ("composition", composition, None),
    ):
        axes[name] = fit_axes(found, design, sample, gene)
        points = residuals(found.values[:, axes[name].loadings.any(axis=1)], design)
        scores.append(
            isolation(points, points[sample], 2 * found.counting.sum(), sample)
            * (axes[name].signal[:1] > 0).any()
        )
    subject_map = SubjectMap(
        features=features,
        expression=axes["expression"].loadings,
        type_shape=type_shape,
        composition=axes["composition"].loadings,
    )
    alike = not subjects_differ(expression, features)
    return Survey(axes, subject_map, design, sample, np.max(scores, axis=0), alike)
