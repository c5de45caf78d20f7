"""The subjects' expression: a feature is a gene in one cell type, or over all types."""

from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.deviations import Deviations, fit_blocks, fit_shapes, shrink
from scsc._cohort.subjects.outliers import Profiles
from scsc._cohort.subjects.predictions import FULL_COUNT, Part, Prediction, anchors, mean_counts
from scsc._cohort.subjects.result import Features
from scsc._sums import Sums

_N_FEATURES = 3000
_MAX_VARIANCE = 2.0  # Of a feature, relative to that of a typical gene as well measured.
_MAX_DEVIATIONS = 2.0  # Of a subject in a feature, so that a few extreme ones make no axis.
_MIN_RECURRENCE = 0.01  # As a share of their variance; less is no difference worth the name.


class Expression(NamedTuple):
    """What is measured of some subjects."""

    deviations: Deviations
    profiles: Profiles
    """Of the best-expressed genes, over all types."""


def describe_expression(sums: Sums, blocks: list[NDArray]) -> tuple[Expression, Features]:
    """Choose among all genes the features that vary most between subjects, and measure them."""
    n, means = sums.n_subjects, mean_counts(sums)
    prediction = Prediction(sums, n, means, np.ones(means.shape[1], bool))
    whole = prediction.over_types()
    profiles = _profiles(whole, means)
    parts, columns = [], [np.zeros((6, 0))]
    for part in chain(prediction.in_types(), [whole]):
        before = part.expected.sum(axis=0) + 1e-9
        n_fitted = fit_blocks(part.observed, part.expected, [b[part.subjects] for b in blocks])
        if n_fitted < len(part.subjects) and len(part.genes):
            shape, scale, variance = _weigh(part, n_fitted, n)
            best, cell_type = _most_variable(variance), np.full(len(shape), part.cell_type)
            parts.append(part.only(np.flatnonzero(best)))
            level = part.expected.sum(axis=0) / before
            columns.append(
                np.array([part.genes, cell_type, level, shape, scale, variance])[:, best]
            )
    table = np.hstack(columns)
    gene, cell_type, level, shape, scale = table[:-1, _most_variable(table[-1])]
    features = Features(
        columns=np.arange(means.shape[1]),
        means=means,
        gene=gene.astype(int),
        cell_type=cell_type.astype(int),
        level=level.astype(np.float32),
        shape=shape.astype(np.float32),
        scale=scale.astype(np.float32),
    )
    found = Expression(_measure(parts, features, np.ones_like(features.level), n), profiles)
    needed = np.union1d(features.gene, anchors(means))
    trimmed = {"columns": needed, "means": means[:, needed], "gene": needed.searchsorted(gene)}
    return found, replace(features, **trimmed)


def measure_expression(sums: Sums, n_subjects: int, features: Features) -> Expression:
    """New subjects against a reference. ``features.columns`` are those of ``sums``."""
    needed = replace(sums, counts=sums.counts[:, np.maximum(features.columns, 0)])
    prediction = Prediction(needed, n_subjects, features.means, features.columns >= 0)
    whole = prediction.over_types()
    found = _measure([*prediction.in_types(), whole], features, features.level, n_subjects)
    return Expression(found, _profiles(whole, features.means))


def subjects_differ(sums: Sums, features: Features) -> bool:
    """Whether a subject's residuals recur in its other cell types, as those of chance do not."""
    genes, n = anchors(features.means), sums.n_subjects
    best = replace(sums, counts=sums.counts[:, features.columns[genes]])
    totals, squares = np.zeros((n, len(genes))), np.zeros(n)
    for part in Prediction(best, n, features.means[:, genes], np.ones(len(genes), bool)).in_types():
        errors = (part.observed - part.expected) / np.sqrt(part.expected + 1)
        totals[np.ix_(part.subjects, part.genes)] += errors
        squares[part.subjects] += np.vecdot(errors, errors)
    recurring = np.vecdot(totals, totals) - squares
    error = np.linalg.norm(recurring - recurring.mean())
    return bool(recurring.sum() >= 2 * error + _MIN_RECURRENCE * squares.sum())


def _most_variable(variance: NDArray) -> NDArray:
    """Mask of the features that are kept."""
    return variance >= np.sort(variance)[-_N_FEATURES:].min(initial=np.inf)


def _profiles(whole: Part, means: NDArray) -> Profiles:
    genes = anchors(means)
    _, kept, wanted = np.intersect1d(whole.genes, genes, return_indices=True)
    observed, expected = np.zeros((2, len(whole.subjects), len(genes)), np.float32)
    observed[:, wanted], expected[:, wanted] = whole.observed[:, kept], whole.expected[:, kept]
    return Profiles.of(observed, expected)


def _weigh(part: Part, n_fitted: int, n_subjects: int) -> tuple[NDArray, NDArray, NDArray]:
    """Each feature's shape, its scale, and its variance once scaled.

    The unit is the noise of a typical gene with as many counts. A gene that varies more counts for
    more, but only up to a bound: a change in many genes is to outweigh a wild one in a few.
    """
    shape = fit_shapes(part.observed, part.expected, n_fitted)
    mean = part.expected.mean(axis=0) + 1e-6
    usual = np.median(1 / shape[mean >= np.median(mean)])
    variance = mean / (mean + shape) / shape * len(part.subjects) / n_subjects
    weight = mean / (mean + FULL_COUNT) / (1 / mean + usual + variance / _MAX_VARIANCE)
    return shape, np.sqrt(weight), weight * variance


def _measure(parts: list[Part], features: Features, level: NDArray, n_subjects: int) -> Deviations:
    values, gain = np.zeros((2, n_subjects, len(features.gene)), np.float32)
    counting = np.zeros(len(features.gene), np.float32)
    for part in parts:
        own = np.flatnonzero(features.cell_type == part.cell_type)
        _, kept, wanted = np.intersect1d(part.genes, features.gene[own], return_indices=True)
        if len(kept):
            chosen, own = part.only(kept), own[wanted]
            found = shrink(chosen.observed, chosen.expected * level[own], features.shape[own])
            entries = np.ix_(part.subjects, own)
            values[entries], gain[entries] = found.values, found.gain
            counting[own] = found.counting * len(part.subjects) / n_subjects
    bound = _MAX_DEVIATIONS / np.sqrt(features.shape)
    return Deviations(bound * np.tanh(values / bound), gain, counting).scaled(features.scale)
