"""SCSC-vs: jumps between one effect for all states and one for each."""

import numpy as np

from scsc._priors import TwoLevelPriors
from scsc._two_level.engine import Engine
from scsc._two_level.likelihood.groups import Groups
from scsc._two_level.moves.laplace import fit_effects, log_importance, propose_effects
from scsc._two_level.moves.metropolis import accepts
from scsc._two_level.state import State


def update_markers(state: State, engine: Engine, groups: Groups, priors: TwoLevelPriors) -> None:
    """Propose to flip every gene's indicator, each with new effects."""
    genes, rng = state.genes, engine.rng
    flipped = genes._replace(is_marker=~genes.is_marker)
    back, forth = (fit_effects(engine, groups, side, state.priors) for side in (genes, flipped))
    flipped = flipped._replace(effects=propose_effects(forth, flipped.is_marker, rng))
    log_odds = np.log(state.marker_share) - np.log1p(-state.marker_share)
    accepted = accepts(
        log_importance(engine, groups, flipped, state.priors, forth)
        - log_importance(engine, groups, genes, state.priors, back)
        + np.where(flipped.is_marker, log_odds, -log_odds),
        rng,
    )
    genes.effects[accepted] = flipped.effects[accepted]
    genes.is_marker[accepted] = flipped.is_marker[accepted]
    if priors.marker_share is None:
        state.marker_share = rng.beta(1 + genes.is_marker.sum(), 1 + (~genes.is_marker).sum())
