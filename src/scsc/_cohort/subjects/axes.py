"""Principal axes of the subjects' deviations, and each subject's place on them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.batches import residuals
from scsc._cohort.subjects.deviations import Deviations

MAX_AXES = 10
_ABOVE_BULK = 1.4  # A clear axis's variance over that of a typical later one.
_EDGE_MARGIN = 1.5  # Times the standard error of the largest variance of noise.
_RIDGE = 0.05  # Keeps subjects with next to no information from flying off the map.
_FEW_GENES = 10
_FEW_GENES_SHARE = 2 / 3


class Axes(NamedTuple):
    """One view of the subjects, expression or composition, by falling variance."""

    loadings: NDArray  # features x axes
    scores: NDArray  # subjects x axes
    precision: NDArray  # per subject: at most 1, and less for the poorly measured
    counting: NDArray  # axes x axes: the covariance that counting alone gives
    signal: NDArray  # per axis: the share of its variance that counting cannot reach
    bulk: float  # the sum of squares on a typical later axis
    n_clear: int  # the axes that stand out from the later ones
    varies: bool  # whether the subjects differ by more than noise

    def among(self, subjects: NDArray, design: NDArray) -> "Axes":
        """The principal axes of some subjects, within these; an outlier's own axis then goes."""
        precision = self.precision[subjects]
        scores = residuals(self.scores[subjects], design, precision)
        variances, turn = np.linalg.eigh((scores.T * precision) @ scores)
        variances, turn = variances[::-1], turn[:, ::-1]
        n_clear = np.count_nonzero(variances[: self.n_clear] > _ABOVE_BULK * self.bulk)
        return self._replace(
            scores=scores @ turn,
            precision=precision / precision.mean(),
            counting=turn.T @ self.counting @ turn,
            n_clear=int(n_clear),
        )


def fit_axes(found: Deviations, design: NDArray, sample: NDArray, gene: NDArray | None) -> Axes:
    """Learn the axes on a ``sample`` of the subjects, and score all."""
    values = residuals(found.values, design)[sample]
    dof = min(len(sample), len(design) - design.shape[1])
    variances, loadings = _principal(values, dof)
    if gene is not None and (narrow := _narrow_features(values, loadings, gene)).any():
        values[:, narrow] = 0
        variances, loadings = _principal(values, dof)
    scores, error = project(found, loadings, found.gain.mean(axis=0))
    counting = (loadings.T * found.counting) @ loadings
    # The largest variance that a principal axis of pure noise attains (Marchenko and Pastur).
    edge = (np.sqrt(found.counting.sum()) + np.sqrt(dof * counting.diagonal())) ** 2
    leading = variances[: len(edge)]
    bulk = np.median(variances[min(len(edge), len(variances) // 2) :]) if len(edge) else 0
    n_clear = int(np.count_nonzero(leading > _ABOVE_BULK * bulk))
    noise = np.minimum(edge / leading, 1)
    share = noise[: max(n_clear, 1)].mean() if len(edge) else 0
    precision = 1 / (1 + share * np.maximum(error / np.median(error) - 1, 0))
    return Axes(
        loadings,
        residuals(scores, design, precision),
        precision,
        counting.astype(float),
        1 - noise,
        float(bulk),
        n_clear,
        bool(
            len(edge)
            and noise[0] * (1 + _EDGE_MARGIN / np.sqrt(dof)) < 1
            and (n_clear or gene is None)
        ),
    )


def project(found: Deviations, loadings: NDArray, usual_gain: NDArray) -> tuple[NDArray, NDArray]:
    """Scores by least squares on what each subject has measured, and their relative variance."""
    n, n_axes = len(found.values), loadings.shape[1]
    if not n_axes:
        return np.zeros((n, 0)), np.ones(n)
    pairs = (loadings[:, :, None] * loadings[:, None]).reshape(len(loadings), -1)
    information = (found.gain / (usual_gain + 1e-12)) @ pairs
    error = np.linalg.inv(information.reshape(n, n_axes, n_axes) + _RIDGE * np.eye(n_axes))
    scores = (1 + _RIDGE) * np.einsum("jab,jb->ja", error, found.values @ loadings)
    return scores, np.einsum("jaa->j", error) / n_axes


def _principal(values: NDArray, dof: int) -> tuple[NDArray, NDArray]:
    """All variances that are not zero, and the leading loadings, whose largest are positive."""
    wide = values.shape[1] >= len(values)
    variances, vectors = np.linalg.eigh(
        (values @ values.T if wide else values.T @ values).astype(float)
    )
    rank = min(np.count_nonzero(variances > 1e-5 * variances.max(initial=0) + 1e-6), dof)
    variances, loadings = variances[::-1][:rank], vectors[:, ::-1][:, : min(rank, MAX_AXES)]
    loadings = loadings.astype(values.dtype)
    if wide:
        loadings = values.T @ loadings / np.sqrt(variances[:MAX_AXES], dtype=values.dtype)
    return variances, np.where((loadings**3).sum(axis=0) < 0, -loadings, loadings)


def _narrow_features(values: NDArray, loadings: NDArray, gene: NDArray) -> NDArray:
    """Mask of the genes that carry a direction nearly alone, as sex or a common allele does."""
    genes, gene = np.unique(gene, return_inverse=True)
    narrow, n_few = np.zeros(len(genes), bool), min(_FEW_GENES, len(genes) // 50)
    if n_few and loadings.size:
        # Principal axes mix causes, so look along the heaviest features' own loadings.
        lengths = np.linalg.norm(loadings, axis=1)
        for feature in np.argsort(-lengths)[: 2 * _FEW_GENES]:
            shares = np.bincount(gene, (loadings @ loadings[feature] / lengths[feature]) ** 2)
            top = np.argpartition(-shares, n_few)[:n_few]
            narrow[top] |= shares[top].sum() > _FEW_GENES_SHARE
    return narrow[gene]
