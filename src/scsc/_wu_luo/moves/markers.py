"""SCSC-vs: reversible jumps (Green 1995) between one effect for all states and one for each."""

import numpy as np

from scsc._mcmc.metropolis import accepts
from scsc._priors import TwoLevelPriors
from scsc._wu_luo.likelihood.groups import CellGroups
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.moves.laplace import climb_from_prior, log_importance
from scsc._wu_luo.position import Position


def update_markers(
    position: Position, likelihood: CountLikelihood, groups: CellGroups, priors: TwoLevelPriors
) -> float:
    """Propose to flip every gene's indicator, with new effects; returns the share accepted."""
    genes, prior, rng = position.genes, position.state_prior, likelihood.rng
    flipped = genes._replace(is_marker=~genes.is_marker)
    back, forth = (climb_from_prior(likelihood, groups, side, prior) for side in (genes, flipped))
    flipped = flipped._replace(state_effects=forth.draw(flipped.is_marker, rng))
    log_odds = np.log(position.marker_share) - np.log1p(-position.marker_share)
    accepted = accepts(
        log_importance(likelihood, groups, flipped, prior, forth)
        - log_importance(likelihood, groups, genes, prior, back)
        + np.where(flipped.is_marker, log_odds, -log_odds),
        rng,
    )
    genes.state_effects[accepted] = flipped.state_effects[accepted]
    genes.is_marker[accepted] = flipped.is_marker[accepted]
    if priors.marker_share is None:
        position.marker_share = rng.beta(1 + genes.is_marker.sum(), 1 + (~genes.is_marker).sum())
    return accepted.mean()
