"""The original model written down plainly, sharing no arithmetic with the sampler."""

import numpy as np
from scipy import integrate, optimize, sparse, special, stats

from scsc import TwoLevelPriors
from scsc._mcmc.chains import Chain
from scsc._mcmc.nested_weights import StateWeights
from scsc._wu_luo.counts import sort_counts
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.moves.noise_laplace import NoiseLaplace
from scsc._wu_luo.position import EffectPrior, GeneParameters, Position
from scsc._wu_luo.result import OriginalSettings
from scsc._wu_luo.sweep import Guides

# Narrow enough that prior draws give small counts, which leave all labels in doubt.
MILD_PRIORS = TwoLevelPriors(
    state_concentration_shape=4,
    state_concentration_rate=2,
    subgroup_concentration=1.0,
    composition_concentration_shape=4,
    composition_concentration_rate=1,
    effect_mean_centre=0.7,
    effect_mean_variance=0.2,
    effect_variance_shape=5,
    effect_variance_scale=2.5,
    subgroup_mean_centre=0.2,
    subgroup_mean_variance=0.1,
    subgroup_variance_shape=5,
    subgroup_variance_scale=1.5,
    variance_shape=5,
    variance_scale=1.0,
    dropout_intercept_centre=0.0,
    dropout_intercept_variance=0.2,
    dropout_slope_centre=-0.8,
    dropout_slope_variance=0.2,
    dropout_level_variance=0.1,
)
VARIANTS = ("SCSC", "SCSC-vs")


def tiny_settings(variant):
    return OriginalSettings(
        priors=MILD_PRIORS,
        select_genes=variant == "SCSC-vs",
        max_states=3,
        max_subgroups=3,
        n_warmup=0,
        n_draws=1,
    )


def dropout_probability(count, intercept, slope):
    return special.ndtr(intercept + slope * np.log2(count + 1))


def log_lognormal_mass(count, eta, variance):
    """The Poisson-lognormal mass by adaptive quadrature around the integrand's mode."""

    def log_integrand(theta):
        poisson = count * theta - np.exp(theta) - special.gammaln(count + 1)
        return poisson - (theta - eta) ** 2 / (2 * variance) - np.log(2 * np.pi * variance) / 2

    mode = optimize.brentq(lambda t: count - np.exp(t) - (t - eta) / variance, -1e3, 50, xtol=1e-14)
    width, peak = (np.exp(mode) + 1 / variance) ** -0.5, log_integrand(mode)
    area = integrate.quad(
        lambda z: np.exp(log_integrand(mode + width * z) - peak), -30, 9, points=[0], epsrel=1e-6
    )
    return peak + np.log(width * area[0])


def log_mass(count, eta, variance, intercept, slope):
    """The observed count's mass, with dropout."""
    if count:
        kept = special.log_ndtr(-intercept - slope * np.log2(count + 1))
        return log_lognormal_mass(count, eta, variance) + kept
    lost = np.arange(3000)
    weights = np.where(lost, dropout_probability(lost, intercept, slope), 1)
    log_factorial, spread = special.gammaln(lost + 1), np.sqrt(variance)

    def integrand(z):
        theta = eta + spread * z
        return weights @ np.exp(lost * theta - np.exp(theta) - log_factorial - z * z / 2)

    area = integrate.quad(integrand, -12, 8, epsabs=0, epsrel=1e-6, limit=200)[0]
    return np.log(area / np.sqrt(2 * np.pi))


def stick_weights(concentration, n_sticks, rng):
    """One row of truncated stick-breaking weights per concentration."""
    left = rng.beta(np.asarray(concentration)[..., None], 1, (*np.shape(concentration), n_sticks))
    left[..., -1] = 0
    return (1 - left) * np.cumprod(np.insert(left[..., :-1], 0, 1, axis=-1), axis=-1)


def draw_prior(settings, n_genes, n_draws, rng):
    """Everything but labels and proportions, with draws on the first axis."""
    priors = settings.priors

    def normal(mean, variance, *shape):
        return rng.normal(mean, np.sqrt(variance), (n_draws, *shape))

    def inverse_gamma(shape, scale, *size):
        return scale / rng.gamma(shape, 1, (n_draws, *size))

    def gamma(shape, rate):
        return rng.gamma(shape, 1 / rate, n_draws)

    draw = {
        "alpha": gamma(priors.state_concentration_shape, priors.state_concentration_rate),
        "gamma": gamma(
            priors.composition_concentration_shape, priors.composition_concentration_rate
        ),
        "phi": stick_weights(
            np.full(n_draws, priors.subgroup_concentration), settings.max_subgroups, rng
        ),
        "variance": inverse_gamma(priors.variance_shape, priors.variance_scale, n_genes),
        "marker_share": rng.random(n_draws) if settings.select_genes else np.ones(n_draws),
    }
    draw["xi"] = np.maximum(stick_weights(draw["alpha"], settings.max_states, rng), 1e-200)
    draw["is_marker"] = rng.random((n_draws, n_genes)) <= draw["marker_share"][:, None]

    mean = normal(priors.effect_mean_centre, priors.effect_mean_variance, 1, 1)
    spread = inverse_gamma(priors.effect_variance_shape, priors.effect_variance_scale, 1, 1)
    effects = normal(mean, spread, n_genes, settings.max_states)
    draw["state_effects"] = np.where(draw["is_marker"][..., None], effects, effects[..., :1])
    draw["state_prior"] = np.hstack([mean, spread])[..., 0]
    mean = normal(priors.subgroup_mean_centre, priors.subgroup_mean_variance, 1, 1)
    spread = inverse_gamma(priors.subgroup_variance_shape, priors.subgroup_variance_scale, 1, 1)
    draw["subgroup_effects"] = normal(mean, spread, n_genes, settings.max_subgroups)
    draw["subgroup_effects"][..., 0] = 0
    draw["subgroup_prior"] = np.hstack([mean, spread])[..., 0]

    centre = [priors.dropout_intercept_centre, priors.dropout_slope_centre]
    draw["dropout_level"] = level = normal(centre, priors.dropout_level_variance, 2)
    intercept = normal(level[:, :1], priors.dropout_intercept_variance, n_genes)
    scale = np.sqrt(priors.dropout_slope_variance)
    below_zero = special.ndtr(-level[:, 1:] / scale) * rng.random((n_draws, n_genes))
    draw["dropout"] = np.stack([intercept, level[:, 1:] + scale * special.ndtri(below_zero)], -1)
    return draw


def draw_position(draw, subject, rng):
    """One draw of the prior in the sampler's form, with labels for the subjects and cells."""
    subgroups = rng.choice(len(draw["phi"]), subject.max() + 1, p=draw["phi"])
    seen, states = np.zeros((len(draw["phi"]), len(draw["xi"]))), []
    for subgroup in subgroups[subject]:  # Polya's urn, as Dirichlet draws would underflow.
        weights = draw["gamma"] * draw["xi"] + seen[subgroup]
        states.append(rng.choice(len(weights), p=weights / weights.sum()))
        seen[subgroup, states[-1]] += 1
    order = np.arange(len(draw["xi"]))
    return Position(
        states=np.array(states),
        subgroups=subgroups,
        genes=GeneParameters(*(draw[name].copy() for name in GeneParameters._fields)),
        state_prior=EffectPrior(*draw["state_prior"]),
        subgroup_prior=EffectPrior(*draw["subgroup_prior"]),
        weights=StateWeights(draw["xi"].copy(), order, draw["alpha"], draw["gamma"]),
        dropout_level=draw["dropout_level"].copy(),
        marker_share=draw["marker_share"],
    )


def draw_counts(genes, states, subgroups, log_size, rng):
    """Cells x genes; ``subgroups`` are by cell."""
    means = genes.state_effects[:, states] + genes.subgroup_effects[:, subgroups]
    counts = rng.poisson(np.exp(rng.normal(log_size[:, None] + means.T, np.sqrt(genes.variance))))
    return counts * (rng.random(counts.shape) >= dropout_probability(counts, *genes.dropout.T))


def arbitrary_guides(n_genes, subject):
    """A move must be right whatever guides it, so these owe nothing to the counts."""
    information = np.array([[4, 1, -1], [1, 2, 0.5], [-1, 0.5, 2]])
    noise = NoiseLaplace(
        score=np.tile(information @ [-1.2, 0.3, -1.0], (n_genes, 1)),
        information=np.tile(information, (n_genes, 1, 1)),
        effect_slope=np.tile(np.linspace(-0.5, 0.3, 9).reshape(3, 3), (n_genes, 1, 1)),
        level_correction=np.array([0.1, -0.05]),
        plateau_share=0.3,
    )
    embedding = np.random.default_rng(0).normal(size=(len(subject), 4)).astype(np.float32)
    return Guides(embedding, np.full((n_genes, subject.max() + 1), 0.7), noise)


def one_draw(draws, index):
    return {name: values[index] for name, values in draws.items()}


def likelihood_of(counts, log_size, subject, rng):
    """``subject`` must be sorted, so that the cells keep their order."""
    matrix = sparse.csc_array(counts.astype(np.uint32))
    arranged = sort_counts(matrix, np.asarray(log_size, float), subject)[0]
    return CountLikelihood(arranged, Chain(0, rng))


def small_count_mass(count, eta, variance, dropout):
    """``log_mass`` for arrays of parameters and small counts, by Gauss-Hermite quadrature."""
    nodes, weights = special.roots_hermitenorm(16)
    rate = np.exp(eta[..., None] + np.sqrt(variance)[..., None] * nodes)
    weights = weights / weights.sum()
    if count:
        kept = 1 - dropout_probability(count, dropout[..., 0], dropout[..., 1])
        return stats.poisson.pmf(count, rate) @ weights * kept
    poisson = np.exp(-rate)
    total = poisson @ weights
    for lost in range(1, 30):
        poisson *= rate / lost
        total += poisson @ weights * dropout_probability(lost, dropout[..., 0], dropout[..., 1])
    return total
