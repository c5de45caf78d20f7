"""The usual workflow that scsc replaces: scanpy, Harmony, Leiden and pseudobulk clustering."""

import warnings

import harmonypy
import numpy as np
import scanpy as sc
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import silhouette_score


def build_graph(counts, seed=0):
    """Log-normalised data with a neighbour graph on Harmony's components."""
    logged = counts.copy()
    sc.pp.filter_genes(logged, min_cells=3)
    sc.pp.normalize_total(logged, target_sum=1e4)
    sc.pp.log1p(logged)
    chosen = slice(None)
    if logged.n_vars > 2000:
        chosen = sc.pp.highly_variable_genes(logged, n_top_genes=2000, inplace=False)
        chosen = chosen["highly_variable"].to_numpy()
    scaled = sc.pp.scale(logged.X[:, chosen].astype(np.float32).toarray(), max_value=10)
    components = sc.pp.pca(scaled, n_comps=30, svd_solver="covariance_eigh", random_state=seed)
    del scaled
    harmony = harmonypy.run_harmony(
        components, logged.obs, "subject", ncores=1, random_state=seed, verbose=False
    )
    logged.obsm["X_harmony"] = harmony.Z_corr
    sc.pp.neighbors(logged, use_rep="X_harmony", random_state=seed)
    return logged


def leiden(graph, resolution=1.0, seed=0):
    sc.tl.leiden(graph, resolution, flavor="igraph", n_iterations=2, random_state=seed)
    return graph.obs["leiden"].to_numpy()


def whole_workflow(counts):
    """From counts to clusters and their markers."""
    graph = build_graph(counts)
    leiden(graph)
    with warnings.catch_warnings(action="ignore"):
        sc.tl.rank_genes_groups(graph, "leiden", method="wilcoxon")
    return graph


def cluster_pseudobulk(counts):
    """Subgroups by Ward's method on log CPM, with their number chosen by silhouette."""
    sums = sc.get.aggregate(counts, "subject", "sum").to_df("sum")
    cpm = 1e6 * sums.div(sums.sum(axis=1), axis=0)
    logged = np.log1p(cpm.loc[:, cpm.mean() >= 10])
    logged = logged[logged.var().nlargest(2000).index]
    left, scales, _ = np.linalg.svd(logged - logged.mean(), full_matrices=False)
    points = (left * scales)[:, :10]
    tree = linkage(points, "ward")
    cuts = (fcluster(tree, k, "maxclust") for k in range(2, min(11, len(points))))
    return dict(
        zip(sums.index, max(cuts, key=lambda cut: silhouette_score(points, cut)), strict=True)
    )
