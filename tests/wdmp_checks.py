"""Reference values and scores for W-DMP, shared by the tests and the benchmark."""

import anndata as ad
import numpy as np
import pandas as pd
from scipy import stats

import scsc
from scsc._mcmc.chains import Chain
from scsc._wdmp.dependence import Dependence, from_blocks
from scsc._wdmp.hyperparameters import build_model
from scsc._wdmp.measurements import of_observations
from scsc._wdmp.sampler import MixtureSampler, WdmpTarget

# (alpha, psi): P(K = 2), P(K = 3), P(units 0 and 3 together), E[M], by enumeration, for SIX.
EXACT = {
    (1.0, 0.0): (0.4137, 0.4077, 0.7657, 3.4639),
    (1.0, 0.9): (0.4732, 0.3910, 0.8231, 3.5098),
    (1.0, 0.99): (0.4986, 0.3783, 0.8413, 3.5109),
    (0.5, 0.9): (0.5081, 0.3717, 0.8292, 3.6182),
    (0.1, 0.9): (0.5248, 0.2834, 0.7815, 3.7336),
    (1.0, None): (0.4310, 0.4046, 0.7845, 3.4829),
}
SIX = np.array([-2, -1.5, 1, -1.8, 1.2, 2.5])[:, None]
SIX_PRIORS = scsc.WdmpPriors(mean=0, variance_shape=2, variance_scale=1, psi_shape1=2, psi_shape2=2)
Y_GENES = ["RPS4Y1", "DDX3Y"]


def new_sampler(data, dependence, priors, alpha=1.0, seed=0):
    rng = np.random.default_rng(seed)
    target = WdmpTarget(
        data, build_model(data, priors, alpha, dependence.block, rng), dependence, priors
    )
    return MixtureSampler(target, np.zeros(len(data.group), np.intp), Chain(0, rng))


def six_points(alpha, psi, n_sweeps, *, as_matrix=False):
    """The sampler's estimates of a row of EXACT. ``as_matrix`` uses the sampler for any Psi."""
    data = of_observations(SIX, np.repeat([0, 1], 3), np.empty((6, 0)), np.random.default_rng(0))
    dependence = from_blocks(np.zeros(2, np.intp), psi)
    if as_matrix:
        dependence = Dependence(dependence.pool, dependence.block, np.array([[1, psi], [psi, 1]]))
    sampler = new_sampler(data, dependence, SIX_PRIORS, alpha)
    total = np.zeros(4)
    for _ in range(n_sweeps):
        sampler.sweep()
        labels = sampler.mixture.labels.tolist()
        n_clusters = len(set(labels))
        total += n_clusters == 2, n_clusters == 3, labels[0] == labels[3], len(sampler.weights)
    return total / n_sweeps


def density_error(adata):
    """L1 distance of the fitted densities from those of ``simulate_grouped``, over the groups."""
    grid, truth = np.linspace(-9, 9, 361), adata.uns["truth"]
    true = stats.norm.pdf(grid[:, None], truth["means"][:, 0]) @ truth["weights"].T
    return np.trapezoid(np.abs(scsc.get.density(adata, grid) - true), grid, axis=0).mean()


def distance_to_data(adata, feature, group_key):
    """Per group, the largest gap between the fitted and the empirical distribution function."""
    values = adata.obs[feature]
    levels = np.unique(values)
    grid = (levels[1:] + levels[:-1]) / 2  # Between the values, which may be rounded.
    fitted = scsc.get.density(adata, grid, cumulative=True)
    gaps = {}
    for name, own in values.groupby(adata.obs[group_key].astype(str)):
        observed = np.searchsorted(np.sort(own), grid) / len(own)
        gaps[name] = len(own), np.abs(fitted[name] - observed).max()
    return pd.DataFrame(gaps, ["n", "gap"]).T


def arrays():
    """12 subjects x 3 labs. Gene "x" is high in women, "y" in men, and labs shift all genes."""
    rng = np.random.default_rng(0)
    subject, lab = np.divmod(np.arange(36), 3)
    values = rng.normal(0, 0.1, (36, 3)) + 0.3 * lab[:, None]
    values[:, 1:] += np.outer(subject % 2, [2, -2])
    obs = {
        "subject": subject,
        "lab": np.array([*"abc"])[lab],
        "sex": np.array([*"mf"])[subject % 2],
    }
    obs = pd.DataFrame(obs).rename(index=str)
    return ad.AnnData(values, obs, pd.DataFrame(index=["unused", "x", "y"]))


def read_table(path, group_key, feature):
    table = pd.read_csv(path)[[group_key, feature]].dropna()
    return ad.AnnData(obs=table.rename(index=str))


def gene_clusters(adata):
    """Subjects x modelled genes clusters, and each subject's recorded sex."""
    subjects = adata.uns["wdmp"]["groups"]
    clusters = pd.DataFrame(adata.varm["wdmp_cluster"].T, subjects, adata.var_names)
    sexes = adata.obs["sex"].astype(str).groupby(adata.obs["subject"].astype(str)).first()
    return clusters.loc[:, clusters.min() >= 0], sexes[subjects]


def share_with_recorded_sex(brain):
    """Subjects whose XIST and Y probes share no cluster, with the higher as their sex predicts."""
    clusters, sexes = gene_clusters(brain)
    levels = brain.uns["wdmp"]["cluster_means"][clusters.to_numpy(), 0]
    is_xist = clusters.columns.str.startswith("XIST")
    xist, y_linked = levels[:, is_xist], levels[:, ~is_xist]
    female, male = xist.min(axis=1) > y_linked.max(axis=1), y_linked.min(axis=1) > xist.max(axis=1)
    return np.where(sexes == "female", female, male).mean()


def flu_genes(flu):
    variances = pd.Series(np.var(flu.X, axis=0), flu.var_names).drop(Y_GENES)
    return [*Y_GENES, *variances.nlargest(18).index]


def genes_split_by_sex(adata):
    """The genes for which no man shares a cluster with a woman."""
    clusters, sexes = gene_clusters(adata)
    first = sexes == sexes.iloc[0]
    return [gene for gene, own in clusters.items() if not set(own[first]) & set(own[~first])]


def _peaks(n_peaks, apart=6, n=1000, tail_dof=None, n_noise=0, noise_scale=1, wild=()):
    """Each row's peak (-1 for a wild value), and the values."""
    rng = np.random.default_rng(1)
    peak = rng.integers(0, n_peaks, n)
    values = apart * peak + (rng.standard_t(tail_dof, n) if tail_dof else rng.normal(size=n))
    values[: len(wild)], peak[: len(wild)] = wild, -1
    return peak, np.c_[values, rng.normal(0, noise_scale, (n, n_noise))]


def _falling_peaks():
    rng, shares = np.random.default_rng(1), 0.8 ** np.arange(20)
    peak = rng.choice(20, 2000, p=shares / shares.sum())
    return peak, rng.normal(8 * peak)[:, None]


def _grid_of_peaks():
    peak, values = _peaks(25, apart=0, n=2500, n_noise=1)
    return peak, values + 5 * np.column_stack(np.divmod(peak, 5))


def _rotated(peak, values):
    return peak, values @ stats.ortho_group.rvs(values.shape[1], random_state=0)


def _rounded(draw):
    rng = np.random.default_rng(1)
    peak = rng.integers(0, 2, 1000)
    return peak, draw(rng, peak)[:, None]


AWKWARD = {
    "Two peaks, and one value of -9999": lambda: _peaks(2, wild=[-9999]),
    "Two peaks, and 30% of values at -9999": lambda: _peaks(2, wild=[-9999] * 300),
    "Two peaks, and values of 1e30": lambda: _peaks(2, wild=[1e30, -1e30]),
    "Two peaks amid scattered wild values": lambda: _peaks(2, wild=np.linspace(-500, 500, 40)),
    "Two Student peaks (2 degrees of freedom), 10 apart": lambda: _peaks(2, 10, tail_dof=2),
    "40 peaks": lambda: _peaks(40, n=2000),
    "12 peaks in 200 values, 8 apart": lambda: _peaks(12, 8, n=200),
    "20 peaks, each 0.8 times the size of the last, 8 apart": _falling_peaks,
    "5 x 5 peaks in a plane, 5 apart": _grid_of_peaks,
    "20 peaks, 5 apart, beside 3 features of noise": lambda: _peaks(20, 5, n=2000, n_noise=3),
    "12 peaks, 5 apart, beside 30 features of noise": lambda: _peaks(12, 5, n=2000, n_noise=30),
    "Two peaks beside 30 features of wider noise": lambda: _peaks(2, n_noise=30, noise_scale=20),
    "Two peaks and 30 features of noise, rotated": lambda: _rotated(*_peaks(2, n_noise=30)),
    "Counts of mean 2 or 20": lambda: _rounded(lambda rng, peak: rng.poisson(2 + 18 * peak)),
    "Zeros beside a peak": lambda: _rounded(lambda rng, peak: peak * rng.normal(3, 0.5, 1000)),
}


def in_ten_groups(values):
    obs = pd.DataFrame({"subject": np.arange(len(values)) % 10}).rename(index=str)
    return ad.AnnData(np.asarray(values, float).reshape(len(obs), -1), obs)
