"""Put new subjects on a reference's axes and in its subgroups."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects import cautions
from scsc._cohort.subjects.axes import project
from scsc._cohort.subjects.batches import pool_batches
from scsc._cohort.subjects.classifier import draw_subgroups, subgroup_chances
from scsc._cohort.subjects.composition import measure_composition
from scsc._cohort.subjects.deviations import Deviations
from scsc._cohort.subjects.expression import measure_expression
from scsc._cohort.subjects.outliers import find_tiny, flag_outliers, squared_distances
from scsc._cohort.subjects.result import VIEWS, SubjectFit, ViewMap
from scsc._mcmc.threads import serial_libraries
from scsc._sums import Sums


def place_subjects(
    fit: SubjectFit, types: Sums, columns: NDArray, fine_cells: NDArray, rng: np.random.Generator
) -> SubjectFit:
    """The same record for new subjects, in the reference's subgroup codes.

    ``types`` and ``fine_cells`` use the labels that ``fit`` was made with. ``columns`` gives each
    column of the reference's sums its column in ``types``, or -1.
    """
    model, n_cells, n = fit.model, fine_cells.sum(axis=1), len(fine_cells)
    old = model.features.columns
    features = replace(model.features, columns=np.where(old >= 0, columns[old], -1))
    with serial_libraries():
        found = (
            measure_expression(pool_batches(types), n, features),
            measure_composition(fine_cells, model.proportions),
        )
        known = np.split(model.scores, [model.maps[VIEWS[0]].loadings.shape[1]], axis=1)
        placed = map(_place_view, found, (model.maps[name] for name in VIEWS), known)
        scores, shown, variances, outlier_scores = (
            np.hstack(part) for part in zip(*placed, strict=True)
        )
    chances = subgroup_chances(model.classifier, scores, variances)
    tiny, outlier_score = find_tiny(n_cells, model.usual_cells), outlier_scores.max(axis=1)
    outlier = flag_outliers(outlier_score, len(model.scores)) & ~tiny
    draws = draw_subgroups(chances, fit.draws[..., 0].size, rng)
    return replace(
        fit,
        draws=draws.reshape(*fit.draws.shape[:2], n).astype(np.min_scalar_type(draws.max())),
        point=chances.argmax(axis=1),
        confidence=chances.max(axis=1) * ~outlier,
        axes=shown,
        outlier_score=outlier_score,
        outlier=outlier,
        tiny=tiny,
        model=replace(model, features=features),
        cautions=tuple(cautions.tiny_subjects(tiny)),
    )


def _place_view(found: Deviations, view: ViewMap, known: NDArray) -> tuple[NDArray, ...]:
    """Principal and reported scores, relative variances, and a column of outlier scores."""
    scores, error = project(found, view.loadings, view.gain)
    scores -= view.centre
    values = found.values[:, view.loadings.any(axis=1)]
    off_axes = np.vecdot(values, values) - np.square(found.values @ view.loadings).sum(axis=1)
    # Errors on the axes are amplified where little is measured.
    nearest = squared_distances(scores, known).min(axis=1) / np.maximum(error, 1)
    outlier_score = np.sqrt(np.maximum(nearest + off_axes, 0) / view.usual_square)
    variances = np.maximum(error, 1)[:, None] * np.ones_like(scores)
    return scores, view.reported(scores), variances, outlier_score[:, None]
