"""Put new subjects on a reference's axes and in its subgroups."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects import cautions
from scsc._cohort.subjects.axes import project
from scsc._cohort.subjects.batches import pool_batches
from scsc._cohort.subjects.classifier import draw_subgroups, subgroup_chances
from scsc._cohort.subjects.composition import composition_profiles, measure_composition
from scsc._cohort.subjects.deviations import Deviations
from scsc._cohort.subjects.expression import measure_expression
from scsc._cohort.subjects.outliers import flag_outliers, score_newcomers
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
        expression = measure_expression(pool_batches(types), n, features)
        found = expression.deviations, measure_composition(fine_cells, model.proportions)
        placed = map(_place_view, found, (model.maps[name] for name in VIEWS))
        scores, shown, variances = (np.hstack(part) for part in zip(*placed, strict=True))
        profiles = expression.profiles, composition_profiles(fine_cells, model.proportions)
        crowds = [model.crowds[name] for name in VIEWS]
        outlier_score = np.maximum(*map(score_newcomers, profiles, crowds))
    chances = subgroup_chances(model.classifier, scores, variances)
    tiny = cautions.find_tiny(n_cells, model.usual_cells)
    outlier = flag_outliers(outlier_score, len(crowds[0].logs)) & ~tiny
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


def _place_view(found: Deviations, view: ViewMap) -> tuple[NDArray, NDArray, NDArray]:
    """Principal and reported scores, and their relative variances."""
    scores, error = project(found, view.loadings, view.gain)
    scores -= view.centre
    return scores, view.reported(scores), np.maximum(error, 1)[:, None] * np.ones_like(scores)
