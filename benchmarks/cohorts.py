"""The labelled cohorts of the benchmark, and copies of them under other designs."""

import numpy as np
import pandas as pd
from anndata import AnnData
from common import real
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage

import scsc
from scsc._cohort.cells.genes import variable_genes
from scsc._posterior.partitions import contingency
from scsc._sums import means_by

DEVELOPED_FIRST = ("kang_16", "kang_ctrl", "liu_covid", "baron_human", "onek1k", "tal1")
FILES = (
    *DEVELOPED_FIRST,
    *("vangalen_aml", "marques_oligo", "starmap_mpfc", "kong_crohn", "cillo_tonsil_blood"),
    *("tms_liver", "li_cell_lines", "zheng_sorted", "stoeckius_hashing", "mixology"),
)
_COPY_CELLS = 4000
_SHALLOW = ((300, 150, 0.15), (700, 60, 0.3), (1000, 300, 0.1), (2500, 120, 0.2), (5000, 30, 0.7))
# Labels that their authors took as one population. Others, such as "hepatocyte", are lineages.
_SINGLE_TYPES = {
    "kang_16": ["CD14 Mono"],
    "kang_ctrl": ["CD14+ Monocytes"],
    "liu_covid": ["B_Naive"],
    "baron_human": ["alpha", "beta"],
    "onek1k": ["cd4nc"],
    "tal1": ["Neural crest"],
    "marques_oligo": ["MFOL2"],
    "starmap_mpfc": ["eL6-1"],
    "cillo_tonsil_blood": ["NK cells"],
    "tms_liver": ["endothelial cell of hepatic sinusoid"],
    "li_cell_lines": ["H1", "GM12878"],
    "zheng_sorted": ["CD19+ B"],
    "stoeckius_hashing": ["HEK"],
    "mixology": ["H1975", "H838"],
}


def options(name):
    return {"batch_key": "batch"} if name == "liu_covid" else {}


def study(name):
    """Files and copies that share their first word come from one study."""
    return name.replace(":", "_").split("_")[0]


def mean_f1(truth, found):
    """Over true types of at least 15 cells: the F1 of the cluster that matches best."""
    table = contingency(pd.factorize(truth)[0], pd.factorize(found)[0])
    sizes = table.sum(axis=1)
    best = (2 * table / (sizes[:, None] + table.sum(axis=0))).max(axis=1)
    return best[sizes >= min(15, sizes.max())].mean()


def training_cohorts():
    """By name: the files, their copies, and simulated cohorts."""
    rng = np.random.default_rng(0)
    for name in FILES:
        adata = real(name)
        yield name, adata
        for design, copy in _copies(name, adata, rng):
            yield f"{name}:{design}", copy
    yield "tung_one_line", real("tung_one_line")
    yield from ((f"simulated:{name}", adata) for name, adata in _simulated())


def _copies(name, whole, rng):
    adata = _some(whole, _COPY_CELLS, rng)
    types, subjects = (pd.factorize(adata.obs[key])[0] for key in ("cell_type", "subject"))
    n_types, n_subjects = types.max() + 1, subjects.max() + 1
    yield "few cells", _some(whole, rng.integers(150, 500), rng)
    yield "sorted", _with_subjects(adata, subjects % (1 if n_types > 20 else 3) * n_types + types)
    if n_types <= 5:
        yield "a type each", _with_subjects(adata, types)
    for label in _SINGLE_TYPES.get(name, ()):
        yield f"only {label}", _some(whole[whole.obs["cell_type"] == label], _COPY_CELLS, rng)
    if name == "li_cell_lines":  # Its subjects are its types, so these designs would be moot.
        return
    n_batches, strength = min(n_subjects, rng.integers(2, 5)), rng.uniform(0.4, 0.8)
    logs = rng.normal(0, strength, (n_batches, 1, adata.n_vars))
    logs = logs + rng.normal(0, strength / 3, (n_batches, n_types, adata.n_vars))
    group = rng.permutation(n_subjects)[subjects] % n_batches * n_types + types
    yield "batches", _thinned(adata, group, np.exp(logs - strength).reshape(-1, adata.n_vars), rng)
    if n_subjects >= 4 and adata.n_vars >= 500:
        yield "response", _responding(adata, types, rng.permutation(n_subjects)[subjects] % 2, rng)
    if n_types <= 25:
        # The same subject in two protocols, which the call is not told of.
        few = types < 6
        protocol = rng.integers(2, size=few.sum())
        kept = np.exp(rng.normal(-strength, strength, (2, adata.n_vars)))
        mixed = _thinned(adata[few], protocol, kept, rng)
        yield "a type each, in two protocols", _with_subjects(mixed, types[few])
    if 4 <= n_types <= 25:
        held = rng.random((n_types, n_subjects)) < 0.35
        held[rng.permutation(n_types)[: -(-n_types // 2)]] = True
        yield "private types", adata[held[types, subjects]]
    if 4 <= n_types <= 25 and n_subjects >= 4:
        side = rng.permutation(n_subjects)[subjects] % 2
        yield "siblings apart", adata[~_other_sibling(adata, side)]
    if n_types >= 8:
        lineages = _lineages(adata)
        tissue = sum(n * adata.obs["cell_type"].isin(own) for n, own in enumerate(lineages, 1))
        yield "sorted by lineage", _with_subjects(adata, subjects % 2 * 3 + tissue.to_numpy())
        for number, labels in enumerate(lineages):
            yield f"lineage {number}", _some(whole[whole.obs["cell_type"].isin(labels)], 4000, rng)
    depth = np.median(np.ravel(adata.X.sum(axis=1)))
    if adata.n_vars >= 1000 and 1000 < depth < 100_000:
        yield "shallow", _thinned(adata, 0 * types, np.full((1, adata.n_vars), 250 / depth), rng)
        genes = variable_genes(_counts(adata), 600)
        panel = adata[:, np.sort(rng.choice(genes, 200, replace=False))]
        yield "panel", panel
        yield "panel with background", _with_background(panel, rng)


def _simulated():
    cohort = scsc.datasets.simulate_cohort
    dense = {"density": 0.3, "rarest_ratio": 0.4, "marker_fraction": 0.1}
    yield "default", cohort(rng=101)
    yield "faint", cohort(type_effect=0.7, rng=102)
    yield "faint and large", cohort(8000, type_effect=0.8, rng=103)
    yield "faint again", cohort(type_effect=0.7, rng=115)
    yield "uneven depth", cohort(8000, depth_variation=1.0, rng=116)
    yield "only one", cohort(n_cell_types=1, rng=104)
    yield "only one, varied", cohort(n_cell_types=1, within_type_variation=0.4, rng=105)
    yield "only one, small", cohort(200, 500, 4, 1, rng=106)
    for seed, (n_cells, n_genes, mean) in enumerate(_SHALLOW):
        yield f"only one, shallow {seed}", _noise(n_cells, n_genes, mean, 140 + seed)
    yield "many types", cohort(6000, n_cell_types=14, rng=107)
    yield "large", cohort(12_000, n_subjects=100, rng=108)
    yield "rare", cohort(12_000, n_cell_types=5, rarest_ratio=0.012, rng=109)
    yield "batches", cohort(n_batches=3, batch_effect=0.5, rng=110)
    yield "small", cohort(1200, 300, 12, 3, **dense, rng=111)
    yield "smaller", cohort(600, 200, 8, 3, **dense, rng=112)
    yield "tiny", cohort(300, 100, 6, 2, **dense | {"marker_fraction": 0.2}, rng=113)
    for seed, (n_cells, n_genes) in enumerate([(200, 150), (400, 80), (500, 300), (900, 120)]):
        yield f"tiny {seed}", cohort(n_cells, n_genes, 6, 2 + seed % 2, **dense, rng=120 + seed)
        yield f"only one {seed}", cohort(n_cells, n_genes, 6, 1, **dense, rng=130 + seed)
    for seed in range(24):
        yield f"plain {seed}", _plain(np.random.default_rng(seed))
    for scenario in ("main", "markers_50", "markers_100", "correlated_genes"):
        yield scenario, scsc.datasets.simulate_wu_luo(scenario, rng=114)


def _plain(rng):
    """Poisson-lognormal counts of any depth, under one of four designs."""
    n_cells, n_genes = (int(np.exp(rng.uniform(*np.log(r)))) for r in ((300, 3000), (100, 1000)))
    n_types, design = (
        rng.choice([1, 2, 3, 4, 6]),
        rng.choice(["mixed", "sorted", "private", "response"]),
    )
    types, subjects = rng.integers(n_types, size=n_cells), rng.integers(6, size=n_cells)
    if design == "sorted":
        subjects = subjects % 2 * n_types + types
    if design == "private":
        types[(types == n_types - 1) & (subjects > 1)] = 0
    markers = rng.random((n_types + 1, n_genes)) < rng.uniform(0.05, 0.15)
    logs = rng.normal(rng.uniform(-1.5, 3.5), 1, n_genes) + rng.uniform(1.2, 2) * markers[types]
    logs += rng.normal(0, rng.uniform(0, 0.2), (subjects.max() + 1, n_genes))[subjects]
    if design == "response":
        logs += np.outer((subjects < 3) * rng.uniform(0.5, 1.5, n_types)[types], markers[-1])
    counts = sparse.csr_array(rng.poisson(np.exp(rng.normal(logs, rng.uniform(0.1, 0.5)))))
    obs = pd.DataFrame({"subject": subjects, "cell_type": types}).rename(index=str)
    return AnnData(counts, obs=obs)


def _noise(n_cells, n_genes, mean, seed):
    rng = np.random.default_rng(seed)
    logs = rng.normal(np.log(mean), 1, n_genes) + rng.normal(0, 0.3, (n_cells, 1))
    obs = pd.DataFrame({"subject": rng.integers(6, size=n_cells), "cell_type": 0})
    return AnnData(sparse.csr_array(rng.poisson(np.exp(logs))), obs=obs.rename(index=str))


def _counts(adata):
    return sparse.csr_array(adata.X).astype(np.uint32)


def _some(adata, n_cells, rng):
    return adata[np.sort(rng.permutation(adata.n_obs)[:n_cells])].copy()


def _with_subjects(adata, subjects):
    return AnnData(adata.X, obs=adata.obs.assign(subject=subjects))


def _thinned(adata, group, kept, rng):
    """Keep each count with the probability of its cell's group and its gene."""
    counts = _counts(adata).tocoo()
    counts.data = rng.binomial(counts.data, np.minimum(kept[group[counts.row], counts.col], 1))
    return AnnData(counts.tocsr(), obs=adata.obs.copy())


def _responding(adata, types, treated, rng):
    """Some genes are nearly off without the treatment, and far more of them in some types."""
    n_types, totals = types.max() + 1, np.ravel(adata.X.sum(axis=0))
    genes = rng.permutation(np.argsort(-totals)[: adata.n_vars // 3])[
        : min(adata.n_vars // 12, 400)
    ]
    # All types respond in the first genes, and each goes its own way down the list.
    responds = np.arange(len(genes)) < len(genes) * rng.uniform(0.4, 1, (n_types, 1)) ** 2
    kept = np.ones((2, n_types, adata.n_vars))
    kept[0][:, genes] = np.where(responds, np.exp(-rng.uniform(1, 4, len(genes))), 1)
    return _thinned(adata, treated * n_types + types, kept.reshape(-1, adata.n_vars), rng)


def _with_background(adata, rng):
    """Half of a cell's counts come from the mixture of all cells."""
    counts = _counts(adata).toarray()
    mixture = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    counts = rng.binomial(counts, 0.5) + rng.poisson(mixture / 2)
    return AnnData(sparse.csr_array(counts), obs=adata.obs.copy())


def _similarity_tree(adata):
    """Each cell's code, the labels, and a linkage of those."""
    codes, labels = pd.factorize(adata.obs["cell_type"])
    counts = _counts(adata)
    logs = np.log1p(counts[:, variable_genes(counts, 1000)].toarray().astype(np.float32))
    means = means_by(codes, logs / (logs.mean(axis=1, keepdims=True) + 1e-6))
    return codes, labels, linkage(means - means.mean(axis=0), "average", "cosine")


def _other_sibling(adata, side):
    """Of two types that are each other's closest, each side of the subjects lacks one."""
    codes, labels, tree = _similarity_tree(adata)
    siblings = tree[tree[:, 3] == 2, :2].astype(int)
    lacked_by = np.full(len(labels), -1)
    lacked_by[siblings] = 0, 1
    return lacked_by[codes] == side


def _lineages(adata):
    """The labels of the two largest of three groups of similar types."""
    codes, labels, tree = _similarity_tree(adata)
    group = fcluster(tree, 3, "maxclust")
    sizes = np.bincount(group[codes])
    chosen = [g for g in np.argsort(-sizes) if (group == g).sum() >= 2 and sizes[g] >= 250]
    return [labels[group == g] for g in chosen[:2]]
