"""The two-level model written down plainly, sharing no arithmetic with the sampler."""

import numpy as np
from scipy import integrate, optimize, sparse, special, stats

from scsc import TwoLevelPriors
from scsc._mcmc.chains import Chain
from scsc._two_level.cells import arrange_cells
from scsc._two_level.engine import Engine
from scsc._two_level.genes import EffectPriors, Genes
from scsc._two_level.state import Model, State, Tuning, Weights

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
    offset_variance_shape=5,
    offset_variance_scale=0.5,
    batch_variance=0.1,
    variance_shape=5,
    variance_scale=1.0,
    dropout_intercept_centre=0.0,
    dropout_intercept_variance=0.2,
    dropout_slope_centre=-0.8,
    dropout_slope_variance=0.2,
    dropout_level_variance=0.1,
)
VARIANTS = ("original", "original_vs", "cohort", "cohort_vs")


def tiny_model(variant, n_units):
    original = variant.startswith("original")
    batches = np.zeros((n_units, 0)) if original else np.eye(2)[np.arange(n_units) % 2]
    return Model(MILD_PRIORS, original, variant.endswith("_vs"), 3, 3, batches)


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


def draw_prior(model, n_genes, n_draws, rng):
    """Everything but labels and proportions, with draws on the first axis."""
    priors, n_units = model.priors, len(model.batch_design)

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
            np.full(n_draws, priors.subgroup_concentration), model.max_subgroups, rng
        ),
        "variance": inverse_gamma(priors.variance_shape, priors.variance_scale, n_genes),
        "marker_share": rng.random(n_draws) if model.select_genes else np.ones(n_draws),
    }
    draw["xi"] = np.maximum(stick_weights(draw["alpha"], model.max_states, rng), 1e-200)
    draw["is_marker"] = rng.random((n_draws, n_genes)) <= draw["marker_share"][:, None]

    own = (1 if model.original else n_genes, 1)
    mean = normal(priors.effect_mean_centre, priors.effect_mean_variance, *own)
    spread = inverse_gamma(priors.effect_variance_shape, priors.effect_variance_scale, *own)
    effects = normal(mean, spread, n_genes, model.max_states)
    draw["effects"] = np.where(draw["is_marker"][..., None], effects, effects[..., :1])
    draw["effect_mean"], draw["effect_variance"] = mean[..., 0], spread[..., 0]
    if model.original:
        mean = normal(priors.subgroup_mean_centre, priors.subgroup_mean_variance, 1, 1)
        spread = inverse_gamma(priors.subgroup_variance_shape, priors.subgroup_variance_scale, 1, 1)
        draw["offsets"] = normal(mean, spread, n_genes, model.max_subgroups)
        draw["offsets"][..., 0] = 0
    else:
        batches = normal(0, priors.batch_variance, n_genes, model.batch_design.shape[1])
        mean = batches @ model.batch_design.T
        spread = inverse_gamma(priors.offset_variance_shape, priors.offset_variance_scale, *own)
        draw["offsets"] = normal(mean, spread, n_genes, n_units)
    draw["offset_mean"], draw["offset_variance"] = mean, spread[..., 0]

    centre = [priors.dropout_intercept_centre, priors.dropout_slope_centre]
    draw["dropout_level"] = level = normal(centre, priors.dropout_level_variance, 2)
    intercept = normal(level[:, :1], priors.dropout_intercept_variance, n_genes)
    scale = np.sqrt(priors.dropout_slope_variance)
    below_zero = special.ndtr(-level[:, 1:] / scale) * rng.random((n_draws, n_genes))
    draw["dropout"] = np.stack([intercept, level[:, 1:] + scale * special.ndtri(below_zero)], -1)
    return draw


def draw_labels(draw, model, unit, rng):
    """The column of each unit and the state of each cell, for one draw of the prior."""
    n_units = unit.max() + 1
    columns = (
        rng.choice(len(draw["phi"]), n_units, p=draw["phi"])
        if model.original
        else np.arange(n_units)
    )
    seen, states = np.zeros((draw["offsets"].shape[1], model.max_states)), []
    for column in columns[unit]:  # Polya's urn, as Dirichlet draws would underflow.
        weights = draw["gamma"] * draw["xi"] + seen[column]
        states.append(rng.choice(model.max_states, p=weights / weights.sum()))
        seen[column, states[-1]] += 1
    return columns, np.array(states)


def draw_counts(genes, states, columns, log_size, rng):
    """Cells x genes."""
    eta = log_size[:, None] + (genes.effects[:, states] + genes.offsets[:, columns]).T
    counts = rng.poisson(np.exp(rng.normal(eta, np.sqrt(genes.variance))))
    return counts * (rng.random(counts.shape) >= dropout_probability(counts, *genes.dropout.T))


def as_state(draw, model, columns, states):
    """One draw of the prior in the sampler's form, with arbitrary but fixed tuning."""
    names = ("effects", "offsets", "variance", "dropout", "is_marker")
    genes = Genes(*(draw[name].copy() for name in names))
    n_genes, n_states = genes.effects.shape
    by_gene = np.zeros(n_genes)
    slope = np.tile(np.linspace(-0.3, 0, n_states), (n_genes, 1))
    return State(
        states=states,
        column_of_unit=columns,
        has_subgroups=model.original,
        genes=genes,
        priors=EffectPriors(
            by_gene + draw["effect_mean"],
            by_gene + draw["effect_variance"],
            np.zeros(genes.offsets.shape) + draw["offset_mean"],
            by_gene + draw["offset_variance"],
        ),
        weights=Weights(draw["xi"].copy(), np.arange(n_states), draw["alpha"], draw["gamma"]),
        dropout_level=draw["dropout_level"].copy(),
        marker_share=draw["marker_share"],
        tuning=Tuning(by_gene + 0.8, slope, np.full((n_genes, len(columns)), 0.7)),
    )


def one_draw(draws, index):
    return {name: values[index] for name, values in draws.items()}


def engine_for(counts, log_size, unit, rng):
    """``unit`` must be sorted, so that the cells keep their order."""
    matrix = sparse.csc_array(counts.astype(np.uint16 if counts.max() < 2**16 else np.uint32))
    return Engine(arrange_cells(matrix, np.asarray(log_size, float), unit)[0], Chain(0, rng))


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
