"""Map the subjects in both views."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.axes import Axes, fit_axes
from scsc._cohort.subjects.batches import block_design
from scsc._cohort.subjects.composition import composition_profiles, describe_composition
from scsc._cohort.subjects.expression import describe_expression
from scsc._cohort.subjects.outliers import fit_crowd
from scsc._cohort.subjects.result import VIEWS, Crowd, Features, Proportions, ViewMap
from scsc._sums import Sums


class Survey(NamedTuple):
    """All that is known of the subjects before they are grouped."""

    features: Features
    proportions: Proportions
    axes: dict[str, Axes]
    maps: dict[str, ViewMap]
    crowds: dict[str, Crowd]
    coarse: Axes | None  # the composition by type, if that of ``axes`` is by subtype
    design: NDArray
    outlier_score: NDArray

    @property
    def scores(self) -> NDArray:
        """Subjects x the principal axes of both views."""
        return np.hstack([axes.scores for axes in self.axes.values()])

    def columns(self, view: str) -> NDArray:
        """Where a view's axes stand among those of both."""
        widths = [axes.scores.shape[1] for axes in self.axes.values()]
        return np.flatnonzero(np.repeat(VIEWS, widths) == view)


def survey_subjects(
    sums: Sums, fine_cells: NDArray, blocks: list[NDArray], sample: NDArray
) -> Survey:
    """``sums`` has one row per subject and type. The axes are learnt on the ``sample``."""
    design = block_design(blocks)
    expression, features = describe_expression(sums, blocks)
    composition, proportions = describe_composition(fine_cells, blocks)
    views = {
        "expression": fit_axes(expression.deviations, design, sample, features),
        "composition": fit_axes(composition, design, sample),
    }
    profiles = expression.profiles, composition_profiles(fine_cells, proportions)
    crowds, outlier_scores = zip(*(fit_crowd(p, design, sample) for p in profiles), strict=True)
    coarse = None
    if fine_cells.shape[1] > sums.n_labels:
        coarse = fit_axes(describe_composition(sums.cells(), blocks)[0], design, sample)[0]
    return Survey(
        features,
        proportions,
        {name: axes for name, (axes, _) in views.items()},
        {name: view_map for name, (_, view_map) in views.items()},
        dict(zip(VIEWS, crowds, strict=True)),
        coarse,
        design,
        np.max(outlier_scores, axis=0),
    )
