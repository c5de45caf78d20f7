"""Reduce the subjects to their scores on the main axes of expression and of composition."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.deviations import Deviations, deviations
from scsc._cohort.subjects.sums import SubjectSums

_EXPRESSION_AXES = 10
_COMPOSITION_AXES = 2
_ABOVE_NOISE = 1.4  # An axis's variance over that of a typical axis of noise.
_MAX_EXCESS = 50
_SHARED_WEIGHT = 2  # Of the deviations that all types share, against those of one type.
_FEW_GENES = 5
_FEW_GENES_SHARE = 0.75
_LEAST_COMPOSITION_NOISE = 0.03  # In root proportions; keeps rare types from defining subgroups.


class Scores(NamedTuple):
    """Where the subjects lie on some axes, by falling variance."""

    values: NDArray  # subjects x axes
    precision: NDArray  # subjects x axes: at most 1, and less for poorly measured subjects
    least_variance: NDArray  # per axis: what even identical subjects would show
    noise: float  # squared length of a subject's own noise, as far as the axes can fit it


class _Features(NamedTuple):
    """Deviations, standardised and weighted for the principal axes."""

    subjects: NDArray
    genes: NDArray
    values: NDArray  # subjects x genes
    gain: NDArray  # subjects x genes: how strongly a true change shows, relative to the average
    counting_variance: NDArray  # per gene


def score_subjects(sums: SubjectSums, blocks: list[NDArray], design: NDArray) -> list[Scores]:
    """The scores on expression and on composition, each only if the subjects differ in it."""
    dof = len(design) - design.shape[1]
    views = [_expression(sums, blocks, dof), _composition(sums, design, dof)] if dof else []
    return [view for view in views if view.values.size]


def _expression(sums: SubjectSums, blocks: list[NDArray], dof: int) -> Scores:
    """Principal axes of the deviations; each subject is scored on what it has measured."""
    n, n_genes = sums.n_subjects, sums.counts.shape[1]
    parts = [_weigh(part) for part in deviations(sums, blocks)]
    loadings, noise = _principal_axes(parts, n, dof)
    narrow = _narrow_genes(parts, loadings, n_genes)
    if narrow.any():
        for part in parts:
            part.values[:, narrow[part.genes]] = 0
        loadings, noise = _principal_axes(parts, n, dof)
    n_axes = loadings[0].shape[1] if parts else 0
    projection, information = np.zeros((n, n_axes)), np.zeros((n, n_axes**2))
    least_variance = np.zeros(n_axes)
    for part, loading in zip(parts, loadings, strict=True):
        products = (loading[:, :, None] * loading[:, None]).reshape(len(loading), n_axes**2)
        projection[part.subjects] += (part.values * part.gain) @ loading
        information[part.subjects] += part.gain**2 @ products
        least_variance += part.counting_variance @ loading**2
    error = np.linalg.inv(information.reshape(n, n_axes, n_axes) + 1e-4 * np.eye(n_axes))
    values = np.einsum("jab,jb->ja", error, projection)
    return Scores(values, _relative_precision(np.einsum("jaa->ja", error)), least_variance, noise)


def _weigh(part: Deviations) -> _Features:
    """Favour the genes that are measured well and that vary more between subjects than most.

    Subgroups change few genes, which would drown if all genes had the same variance.
    """
    precision = part.precision.mean(axis=0)
    reliability = np.minimum(part.subject_variance * precision, 0.99)
    counting = (1 - reliability) / precision
    usual = np.median(part.subject_variance[counting <= np.median(counting)])
    weight = reliability**2 * np.clip(1 / (precision * (counting + usual)), 1, _MAX_EXCESS)
    weight *= _SHARED_WEIGHT if part.shared else 1
    values = part.values * np.sqrt(part.precision * weight)
    gain = np.sqrt(part.precision / precision)
    return _Features(part.subjects, part.genes, values, gain, weight * (1 - reliability))


def _principal_axes(parts: list[_Features], n: int, dof: int) -> tuple[list[NDArray], float]:
    """Each part's loadings on the axes that stand out from the noise, and the noise's level."""
    gram = np.zeros((n, n))
    for part in parts:
        gram[np.ix_(part.subjects, part.subjects)] += part.values @ part.values.T
    variances, mixtures = _spectrum(gram, _EXPRESSION_AXES, dof)
    noise = float(np.median(variances[min(mixtures.shape[1], dof - 1) : dof]))
    n_axes = max(int(np.count_nonzero(variances > _ABOVE_NOISE * noise)), 1)
    mixtures = mixtures[:, :n_axes].astype(np.float32)
    return [part.values.T @ mixtures[part.subjects] for part in parts], noise


def _narrow_genes(parts: list[_Features], loadings: list[NDArray], n_genes: int) -> NDArray:
    """Mask of the genes that carry an axis nearly alone, as sex or a common allele does."""
    narrow = np.zeros(n_genes, bool)
    if parts and n_genes >= 20 * _FEW_GENES:
        # Principal axes mix causes, so look along the heaviest genes' own shared loadings.
        lengths = np.linalg.norm(loadings[-1], axis=1) + 1e-9
        heaviest = np.argsort(-lengths)[:_FEW_GENES]
        directions = loadings[-1][heaviest].T / lengths[heaviest]
        shares = np.zeros((n_genes, len(heaviest)))
        for part, loading in zip(parts, loadings, strict=True):
            shares[part.genes] += (loading @ directions) ** 2
        top = np.argsort(-shares, axis=0)[:_FEW_GENES]
        narrow[top[:, np.take_along_axis(shares, top, 0).sum(axis=0) > _FEW_GENES_SHARE]] = True
    return narrow


def _composition(sums: SubjectSums, design: NDArray, dof: int) -> Scores:
    """Principal axes of the square roots of the proportions, on which rare types weigh little."""
    cells = np.zeros((sums.n_subjects, sums.cell_type.max() + 1))
    np.add.at(cells, (sums.subject, sums.cell_type), sums.n_cells)
    n_cells = cells.sum(axis=1, keepdims=True)
    roots, error = np.sqrt(cells / n_cells), 1 / (4 * n_cells)
    precision = _relative_precision(error)
    weight = np.sqrt(precision)
    roots -= design @ np.linalg.lstsq(design * weight, roots * weight)[0]
    scaled, n_types = roots * weight, int(np.count_nonzero(cells.sum(axis=0)))
    mixtures = _spectrum(scaled @ scaled.T, min(_COMPOSITION_AXES, n_types - 1), dof)[1]
    n_axes, typical = mixtures.shape[1], float(np.median(error))
    least_variance = np.full(n_axes, typical + _LEAST_COMPOSITION_NOISE**2)
    values = roots @ (scaled.T @ mixtures)
    return Scores(values, np.tile(precision, n_axes), least_variance, typical * n_types)


def _relative_precision(error: NDArray) -> NDArray:
    """Precision relative to the median subject's; capped, as more cells do not shrink biology."""
    return np.minimum(np.median(error, axis=0) / error, 1)


def _spectrum(gram: NDArray, n_axes: int, dof: int) -> tuple[NDArray, NDArray]:
    """Falling eigenvalues, and the mixtures of subjects that give the leading unit loadings.

    Half of the degrees of freedom are left for judging the noise.
    """
    variances, vectors = np.linalg.eigh(gram)
    variances, vectors = variances[::-1], vectors[:, ::-1]
    rank = int(np.count_nonzero(variances > 1e-5 * variances[0] + 1e-9))
    n_axes = min(n_axes, rank, max(dof // 2, 1))
    return variances, vectors[:, :n_axes] / np.sqrt(variances[:n_axes])
