"""Fit the normal approximation that the noise is proposed from, by finite differences."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from scsc._priors import TwoLevelPriors
from scsc._wu_luo.likelihood.count_table import MAX_VARIANCE, MIN_VARIANCE
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.moves.noise import NoiseMoves
from scsc._wu_luo.moves.noise_laplace import (
    NoiseLaplace,
    dropout_centre,
    dropout_precision,
    noise_rows,
    times,
)
from scsc._wu_luo.position import Position
from scsc._wu_luo.search.variances import LONGEST_STEP, log_evidence

_FIRST_PROBES = np.array([0.25, 0.02, 0.005])
_LONGEST_PROBE = 1.0  # In log variance.
_LEAST_INFORMATION = 0.25  # On the log variance, where the posterior is flat.
_NEGLIGIBLE_SHARE = 0.1  # Of the variance between genes.
_NO_DROPOUT = (-2.0, -2.0)  # A level at which 3 in 100,000 counts of one are lost.
_PLATEAU_ADVANTAGE = 5.0  # In log density: a plateau this far below a peak may hold as much mass.


def tune_noise(
    position: Position, likelihood: CountLikelihood, priors: TwoLevelPriors
) -> NoiseLaplace:
    """Climb to each gene's best noise by Newton's method, and return the approximation there."""
    n_genes = likelihood.counts.n_genes
    unmoved = np.zeros((n_genes, position.n_slots, 3))
    laplace = NoiseLaplace(np.zeros((n_genes, 3)), np.zeros((n_genes, 3, 3)), unmoved)
    axes = np.tile(np.diag(_FIRST_PROBES), (n_genes, 1, 1))
    laplace = _expand(position, likelihood, priors, laplace, noise_rows(position.genes), axes)
    position.genes = laplace.move(position.genes, _towards_mode(position, priors, laplace)[0])
    laplace = retune_noise(position, likelihood, priors, laplace)
    position.genes = laplace.move(position.genes, _towards_mode(position, priors, laplace)[0])
    return laplace


def retune_noise(
    position: Position, likelihood: CountLikelihood, priors: TwoLevelPriors, laplace: NoiseLaplace
) -> NoiseLaplace:
    """Expand afresh at an approximation's mode, over one of its standard deviations."""
    mode, covariance = _towards_mode(position, priors, laplace)
    axes = np.linalg.cholesky(covariance)
    axes[..., 0] *= np.minimum(_LONGEST_PROBE / axes[:, :1, 0], 1)
    return _expand(position, likelihood, priors, laplace, mode, axes)


def tune_level(
    position: Position, likelihood: CountLikelihood, priors: TwoLevelPriors, laplace: NoiseLaplace
) -> NoiseLaplace:
    """Fit the level's proposals to the true posterior, at a typical position."""
    groups = likelihood.group(position.states, position.subgroups, position.genes)
    current = likelihood.by_gene(groups, position.genes)
    moves = NoiseMoves(position, likelihood, groups, priors, current)
    vanished = np.minimum(dropout_centre(priors), _NO_DROPOUT)
    gain_on_plateau = moves.try_level(laplace.on_plateau(), vanished)[0]
    laplace = laplace._replace(plateau_share=expit(gain_on_plateau + _PLATEAU_ADVANTAGE))

    mean, covariance, _ = laplace.of_level(priors)
    axes = np.linalg.cholesky(covariance)
    heights = np.array([moves.try_level(laplace, mean + axes @ step)[0] for step in _stencil(2)])
    if not np.isfinite(heights).all():
        return laplace
    slope, curvature = _differences(heights, 2, least_curvature=1)
    return laplace._replace(level_correction=axes @ np.linalg.solve(curvature, slope))


def level_period(laplace: NoiseLaplace, priors: TwoLevelPriors) -> int:
    """Shifting the level costs a pass, so one that is too certain to matter to a gene can wait."""
    variance = laplace.of_level(priors)[1].diagonal() * dropout_precision(priors)
    return 1 if variance.max() > _NEGLIGIBLE_SHARE or laplace.plateau_share > 0.1 else 3


def _towards_mode(
    position: Position, priors: TwoLevelPriors, laplace: NoiseLaplace
) -> tuple[NDArray, NDArray]:
    """A step of limited length to noise that is allowed, and the covariance."""
    noise = noise_rows(position.genes)
    mode, covariance = laplace.given_level(position.dropout_level, priors)
    longest = np.append(LONGEST_STEP, 5 / np.sqrt(dropout_precision(priors)))
    noise += (mode - noise) / np.abs((mode - noise) / longest).max(axis=1, initial=1)[:, None]
    bounds = np.log(MIN_VARIANCE) + _LONGEST_PROBE, np.log(MAX_VARIANCE) - _LONGEST_PROBE / 2
    noise[:, 0], noise[:, 2] = np.clip(noise[:, 0], *bounds), np.minimum(noise[:, 2], -0.01)
    return noise, covariance


def _expand(
    position: Position,
    likelihood: CountLikelihood,
    priors: TwoLevelPriors,
    previous: NoiseLaplace,
    centre: NDArray,
    axes: NDArray,
) -> NoiseLaplace:
    """The quadratic through the stencil at ``centre``; the columns of ``axes`` are its steps."""
    groups = likelihood.group(position.states, position.subgroups, position.genes)
    points = centre + np.einsum("gij,pj->pgi", axes, _stencil(3))
    points[..., 0] = np.clip(points[..., 0], np.log(MIN_VARIANCE), np.log(MAX_VARIANCE))
    probes = [
        log_evidence(
            likelihood, groups, previous.move(position.genes, point), position.state_prior, priors
        )
        for point in points
    ]
    heights, effects = (np.array(values) for values in zip(*probes, strict=True))
    slope, curvature = _differences(heights.T, 3, least_curvature=0)

    per_unit = np.linalg.inv(axes)
    information = per_unit.mT @ curvature @ per_unit
    information[:, 0, 0] += _LEAST_INFORMATION
    score = times(per_unit.mT, slope) + times(information, centre)

    points[..., 0] = np.exp(points[..., 0])
    changes, responses = points[1:4] - points[4:7], effects[1:4] - effects[4:7]
    effect_slope = np.linalg.solve(changes.swapaxes(0, 1), responses.swapaxes(0, 1)).mT
    # Empty states may be filled later.
    used = groups.state_used
    effect_slope[:, ~used] = effect_slope[:, used].mean(axis=1, keepdims=True)
    return NoiseLaplace(score, information, effect_slope)


def _stencil(n_axes: int) -> NDArray:
    """The fewest points that fix a quadratic: the centre, each step both ways, and their pairs."""
    steps, (first, second) = np.eye(n_axes), np.triu_indices(n_axes, 1)
    return np.vstack([np.zeros(n_axes), steps, -steps, steps[first] + steps[second]])


def _differences(heights: NDArray, n_axes: int, least_curvature: float) -> tuple[NDArray, NDArray]:
    """Gradient and negative Hessian from heights at the stencil, which is the last axis."""
    above, below, pairs = np.split(heights[..., 1:] - heights[..., :1], [n_axes, 2 * n_axes], -1)
    first, second = np.triu_indices(n_axes, 1)
    curvature = -(above + below)[..., None] * np.eye(n_axes)
    curvature[..., second, first] = above[..., first] + above[..., second] - pairs
    values, vectors = np.linalg.eigh(curvature, "L")
    curvature = vectors * np.maximum(values, least_curvature)[..., None, :] @ vectors.mT
    return (above - below) / 2, curvature
