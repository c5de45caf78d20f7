"""Principal axes of the subjects' deviations, and each subject's place on them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.batches import residuals
from scsc._cohort.subjects.deviations import Deviations
from scsc._cohort.subjects.result import Features, ViewMap
from scsc._sums import means_by

_MAX_AXES = 10
_ABOVE_BULK = 1.4  # A clear axis's variance over that of a typical later one.
_EDGE_MARGIN = 1.5  # Over the root of the number of subjects: how far chance passes the edge.
_RIDGE = 0.05  # Keeps subjects with next to no information from flying off the map.
_STRONG_AXIS = 0.05  # As a share of the first one's variance.
_ROTATION_STEPS = 40
_SWITCH_SHAPE = 2.5  # As dispersed as a gene that is over four times higher in half the subjects.
_FEW_GENES = 10
_GENES_PER_FEW = 50  # In a small panel, ten genes are a programme.
_FEW_GENES_SHARE = 2 / 3


class Axes(NamedTuple):
    """One view of the subjects, expression or composition, by falling variance."""

    scores: NDArray  # subjects x axes
    precision: NDArray  # per subject: less for the poorly measured
    counting: NDArray  # axes x axes: the covariance that counting alone gives
    signal: float  # the share of the first axis's variance that counting cannot reach
    bulk: float  # the sum of squares on a typical later axis
    n_clear: int  # the axes that stand out from the later ones
    varies: bool  # whether the subjects differ by more than counting noise

    def among(self, subjects: NDArray, design: NDArray) -> "Axes":
        """The principal axes of some subjects, within these; an outlier's own axis then goes."""
        precision = self.precision[subjects]
        scores = residuals(self.scores[subjects], design, precision)
        variances, turn = np.linalg.eigh((scores.T * precision) @ scores)
        variances, turn = variances[::-1], turn[:, ::-1]
        return self._replace(
            scores=scores @ turn,
            precision=precision / precision.mean(),
            counting=turn.T @ self.counting @ turn,
            n_clear=int(np.count_nonzero(variances[: self.n_clear] > _ABOVE_BULK * self.bulk)),
        )


def fit_axes(
    found: Deviations, design: NDArray, sample: NDArray, features: Features | None = None
) -> tuple[Axes, ViewMap]:
    """Learn the axes on a ``sample`` of the subjects, and score all.

    Given the ``features`` of expression, directions that a few genes carry alone are set aside,
    and the axes are turned towards gene programmes.
    """
    values, dof = residuals(found.values, design), min(len(sample), len(design) - design.shape[1])
    variances, loadings = _principal(values[sample], dof)
    if features is not None and loadings.size:
        strong = loadings[:, variances[:_MAX_AXES] > _STRONG_AXIS * variances[0]]
        values += _unmeasured(found._replace(values=values), strong)
        values[:, _narrow_features(loadings, features)] = 0
        variances, loadings = _principal(values[sample], dof)
    n_axes, gain, noise = loadings.shape[1], found.gain.mean(axis=0), found.counting.sum()
    bulk = float(np.median(variances[min(n_axes, len(variances) // 2) :])) if n_axes else 0
    n_clear = int(np.count_nonzero(variances[:n_axes] > _ABOVE_BULK * bulk))
    turned = features is not None and n_axes > 1
    pattern = _programmes(loadings, variances[:n_axes]) if turned else np.eye(n_axes)
    pattern *= np.where(((loadings @ pattern) ** 3).sum(axis=0) < 0, -1, 1)
    scores, error = project(found, loadings, gain)
    view_map = ViewMap(loadings=loadings, pattern=pattern, gain=gain, centre=scores.mean(axis=0))
    if not n_axes:
        return Axes(scores, error, np.zeros((0, 0)), 0, 0, 0, False), view_map

    counting = ((loadings.T * found.counting) @ loadings).astype(float)
    # The largest variance that a principal axis of pure noise attains (Marchenko and Pastur).
    edge = (np.sqrt(noise) + np.sqrt(dof * counting.diagonal())) ** 2
    noise_share = np.minimum(edge / variances[:n_axes], 1)
    # More cells shrink the counting noise, but not the subjects' own differences.
    excess = np.maximum(error / np.median(error) - 1, 0)
    precision = 1 / (1 + noise_share[: max(n_clear, 1)].mean() * excess)
    varies = bool(noise_share[0] * (1 + _EDGE_MARGIN / np.sqrt(dof)) < 1)
    scores = residuals(scores, design, precision)
    axes = Axes(scores, precision, counting, 1 - noise_share[0], bulk, n_clear, varies)
    return axes, view_map


def project(found: Deviations, loadings: NDArray, usual_gain: NDArray) -> tuple[NDArray, NDArray]:
    """Scores by least squares on what each subject has measured, and their relative variance."""
    n, n_axes = len(found.values), loadings.shape[1]
    if not n_axes:
        return np.zeros((n, 0)), np.ones(n)
    pairs = (loadings[:, :, None] * loadings[:, None]).reshape(len(loadings), -1)
    information = (found.gain / (usual_gain + 1e-12)) @ pairs
    error = np.linalg.inv(information.reshape(n, n_axes, n_axes) + _RIDGE * np.eye(n_axes))
    scores = (1 + _RIDGE) * np.einsum("jab,jb->ja", error, found.values @ loadings)
    return scores, 1 / np.maximum(n_axes / np.einsum("jaa->j", error) - _RIDGE, 1e-6)


def variance_between(scores: NDArray, labels: NDArray) -> NDArray:
    """Per axis: that of the groups' means."""
    return means_by(labels, scores)[labels].var(axis=0)


def _unmeasured(found: Deviations, loadings: NDArray) -> NDArray:
    """What the axes predict in the types that a subject lacks.

    Left at zero, those features would give such subjects an axis, and a subgroup, of their own.
    """
    scores = project(found, loadings, found.gain.mean(axis=0))[0]
    return (found.gain == 0) * (scores.astype(loadings.dtype) @ loadings.T)


def _principal(values: NDArray, dof: int) -> tuple[NDArray, NDArray]:
    """All variances that are not zero, and the leading loadings."""
    wide = values.shape[1] >= len(values)
    gram = values @ values.T if wide else values.T @ values
    variances, vectors = np.linalg.eigh(gram.astype(float))
    rank = min(int(np.count_nonzero(variances > 1e-5 * variances.max(initial=0) + 1e-6)), dof)
    variances = variances[::-1][:rank]
    loadings = vectors[:, ::-1][:, : min(rank, _MAX_AXES)].astype(values.dtype)
    if wide:
        loadings = values.T @ loadings / np.sqrt(variances[:_MAX_AXES]).astype(values.dtype)
    return variances, np.ascontiguousarray(loadings)


def _programmes(loadings: NDArray, variances: NDArray) -> NDArray:
    """Mixtures of the axes in which some features rise together, by falling variance.

    Principal axes of like variance are blends of gene programmes. The turn maximises the cubes of
    the loadings of one sign; varimax, which is blind to signs, misses a broad programme. The new
    scores stay uncorrelated.
    """
    deviations = np.sqrt(variances / variances[0])
    scaled, turn = (loadings - loadings.mean(axis=0)) * deviations, np.eye(len(variances))
    for _ in range(_ROTATION_STEPS):
        turned = scaled @ turn
        signs = np.where(np.vecdot(np.square(turned.T), turned.T) < 0, -1, 1)
        left, _, right = np.linalg.svd(scaled.T @ np.square(np.maximum(turned * signs, 0)))
        turn = left @ right
    pattern = deviations[:, None] * turn
    lengths = np.linalg.norm(pattern, axis=0)
    return (pattern / lengths)[:, np.argsort(-lengths)]


def _narrow_features(loadings: NDArray, features: Features) -> NDArray:
    """Mask of the genes that carry a direction nearly alone.

    That is one gene, as with a common allele, or a few that are on or off, as with sex.
    """
    genes, gene = np.unique(features.gene, return_inverse=True)
    switches = np.bincount(gene, features.shape < _SWITCH_SHAPE) > 0
    narrow, n_few = np.zeros(len(genes), bool), min(_FEW_GENES, len(genes) // _GENES_PER_FEW)
    if n_few and loadings.size:
        # Principal axes mix causes, so look along the heaviest features' own loadings.
        lengths = np.linalg.norm(loadings, axis=1) + 1e-12
        for feature in np.argsort(-lengths)[: 3 * _FEW_GENES]:
            shares = np.bincount(gene, (loadings @ loadings[feature] / lengths[feature]) ** 2)
            narrow |= shares > _FEW_GENES_SHARE
            top = np.argpartition(-shares * switches, n_few)[:n_few]
            narrow[top] |= switches[top] & (shares[top] @ switches[top] > _FEW_GENES_SHARE)
    return narrow[gene]
