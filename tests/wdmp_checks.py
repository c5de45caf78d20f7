"""Reference values and scores for W-DMP, shared by the tests and the benchmark."""

import anndata as ad
import numpy as np
import pandas as pd
from scipy import stats

import scsc
from scsc._mcmc.chains import Chain
from scsc._wdmp.dependence import Dependence, from_blocks
from scsc._wdmp.measurements import of_observations
from scsc._wdmp.model import build_model
from scsc._wdmp.sampler import Problem, Sampler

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
    model = build_model(data, priors, alpha, dependence.block)
    start = np.zeros(len(data.group), np.intp)
    problem = Problem(data, model, dependence, priors, start)
    return Sampler(problem, Chain(0, np.random.default_rng(seed)))


def six_points(alpha, psi, n_sweeps, *, as_matrix=False):
    """The sampler's estimates of a row of EXACT. ``as_matrix`` uses the sampler for any Psi."""
    data = of_observations(SIX, np.repeat([0, 1], 3), np.empty((6, 0)))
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
    grid = np.linspace(values.min() - values.std(), values.max() + values.std(), 2000)
    fitted = scsc.get.density(adata, grid).cumsum() * (grid[1] - grid[0])
    gaps = {}
    for name, own in values.groupby(adata.obs[group_key].astype(str)):
        observed = np.searchsorted(np.sort(own), grid) / len(own)
        gaps[name] = len(own), np.abs(fitted[name] - observed).max()
    return pd.DataFrame(gaps, ["n", "gap"]).T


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


def with_pca(adata):
    """The usual preprocessing: normalise, log, scale, 30 PCs."""
    import scanpy as sc

    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    adata.X = adata.X.toarray()
    sc.pp.scale(adata, max_value=10)
    sc.pp.pca(adata, 30, svd_solver="covariance_eigh")
    return adata
