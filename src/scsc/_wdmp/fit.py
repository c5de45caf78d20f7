"""The whole W-DMP fit, on arrays."""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.chains import Runner
from scsc._mcmc.threads import serial_libraries
from scsc._wdmp.chain import run_chain
from scsc._wdmp.dependence import Dependence
from scsc._wdmp.hyperparameters import build_model
from scsc._wdmp.measurements import of_genes, of_observations
from scsc._wdmp.result import WdmpFit, WdmpSettings
from scsc._wdmp.sampler import WdmpTarget
from scsc._wdmp.summary import summarise

_SAVED_DRAWS = 200


def default_separation(n_dims: int) -> float:
    """The distance, in standard deviations, from which two clusters are reported apart.

    In one dimension, two equal Gaussians closer than 2 have a single mode. With more directions
    to choose from, the pieces of one skewed cloud lie further apart.
    """
    return 2 + 0.3 * math.log(n_dims)


def fit_wdmp(
    values: NDArray,
    group: NDArray,
    covariates: NDArray,
    dependence: Dependence,
    settings: WdmpSettings,
    runner: Runner,
    rng: np.random.Generator,
) -> WdmpFit:
    """Fit rows x columns ``values``, given each row's group code and its ``covariates``."""
    with serial_libraries():
        if settings.items == "genes":
            data = of_genes(values, group, covariates, rng)
        else:
            data = of_observations(values, group, covariates, rng, settings.items == "embedding")
        model = build_model(data, settings.priors, settings.alpha, dependence.block, rng)
        target = WdmpTarget(data.pooled(dependence.pool), model, dependence, settings.priors)
        task = partial(run_chain, target, settings, max(_SAVED_DRAWS // runner.n_chains, 1))
        chains = runner.run(task, rng, settings.n_warmup + settings.n_draws, "wdmp")
        return summarise(chains, data, dependence.pool, values, rng)
