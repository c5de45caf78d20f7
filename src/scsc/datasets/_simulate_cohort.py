"""A cohort with the nuisances of real UMI data, and a known truth."""

import numpy as np
from anndata import AnnData

from scsc._arguments import check_count, make_rng
from scsc.datasets import _cohort_parts as parts
from scsc.datasets._simulated import labelled_counts


def simulate_cohort(
    n_cells: int = 4000,
    n_genes: int = 2000,
    n_subjects: int = 20,
    n_cell_types: int = 6,
    n_subgroups: int = 2,
    n_batches: int = 1,
    *,
    density: float = 0.1,
    depth_variation: float = 0.4,
    cell_noise: float = 0.4,
    type_effect: float = 1.2,
    marker_fraction: float = 0.05,
    rarest_ratio: float = 0.05,
    within_type_variation: float = 0.2,
    subject_noise: float = 0.15,
    noise_correlation: float = 0.5,
    subject_type_noise: float = 0.1,
    composition_noise: float = 0.3,
    subgroup_effect: float = 1.0,
    affected_fraction: float = 0.05,
    type_specific_fraction: float = 0.3,
    composition_effect: float = 0.3,
    batch_effect: float = 0.2,
    rng: int | np.random.Generator = 0,
) -> AnnData:
    """Simulate UMI counts of a cohort whose cell types and subject subgroups are known.

    Strengths are on the natural-log scale, and 0 switches one off. The types, subjects and
    effects do not depend on ``n_cells``, so one seed gives the same cohort at any size.

    Parameters
    ----------
    n_cells, n_genes, n_subjects, n_cell_types, n_subgroups, n_batches
        Sizes. Subgroups are equal in size, and each is spread evenly over the batches.
    density
        Share of the counts that are not zero.
    depth_variation
        Standard deviation of depth between cells. Subjects differ by half as much.
    cell_noise
        Standard deviation of a gene between cells, independently of other genes.
    type_effect, marker_fraction
        Typical rise of a marker gene, and the share of genes that mark each type. Each pair of
        types is a lineage, with as many markers again in common.
    rarest_ratio
        Abundance of the last type relative to the first.
    within_type_variation
        Standard deviation of a gene along the continuous programmes of each type.
    subject_noise, noise_correlation
        Typical standard deviation of a gene between the subjects of a subgroup, and the share of
        that variance that comes from three factors common to all genes.
    subject_type_noise
        Further standard deviation between subjects, apart in each type.
    composition_noise, composition_effect
        Standard deviation of a type's abundance between subjects, and between subgroups.
    subgroup_effect, affected_fraction
        Typical change, up or down, and the share of genes that change in each subgroup but the
        first.
    type_specific_fraction
        Share of those genes that change in one type only.
    batch_effect
        Standard deviation of a gene between batches. A subject lies in one batch.
    rng
        Seed or generator.

    Returns
    -------
    Sparse counts of cells in random order, with the truth:

    ``obs["subject"]``, ``obs["cell_type"]``, ``obs["subgroup"]``, ``obs["batch"]``
        Categorical labels.
    ``obs["true_size_factor"]``
        Depth of each cell.
    ``varm["true_mu"]``
        Log expression, genes x types, in category order.
    ``varm["true_beta_by_type"]``, ``varm["true_beta"]``
        Subgroup effects, genes x types x subgroups, and their mean over types.
    ``var["true_marker"]``
        Whether the gene differs between types.
    """
    for name, count, minimum in [
        ("n_genes", n_genes, 1),
        ("n_cell_types", n_cell_types, 1),
        ("n_subgroups", n_subgroups, 1),
        ("n_batches", n_batches, 1),
        ("n_subjects", n_subjects, max(n_subgroups, n_batches)),
        ("n_cells", n_cells, n_subjects),
    ]:
        check_count(name, count, minimum)
    if not 0 < density < 1:
        raise ValueError(f"density must lie strictly between 0 and 1, not {density!r}.")
    for name, share in {
        "marker_fraction": marker_fraction,
        "rarest_ratio": rarest_ratio,
        "noise_correlation": noise_correlation,
        "affected_fraction": affected_fraction,
        "type_specific_fraction": type_specific_fraction,
    }.items():
        if not 0 <= share <= 1:
            raise ValueError(f"{name} must lie between 0 and 1, not {share!r}.")
    rng, cell_rng = make_rng(rng).spawn(2)

    order = rng.permutation(n_subjects)
    subgroup, batch = order * n_subgroups // n_subjects, order % n_batches
    mu = parts.type_effects(n_genes, n_cell_types, type_effect, marker_fraction, rng)
    beta = subgroup_effect * parts.subgroup_effects(
        (n_subgroups, n_cell_types, n_genes), affected_fraction, type_specific_fraction, rng
    )
    nuisance = subject_noise * parts.correlated_noise(n_subjects, n_genes, noise_correlation, rng)
    nuisance += rng.normal(0, batch_effect * (n_batches > 1), (n_batches, n_genes))[batch]
    abundance = rarest_ratio ** np.linspace(0, 1, n_cell_types) * np.exp(
        rng.normal(0, composition_effect, (n_subgroups, n_cell_types))[subgroup]
        + rng.normal(0, composition_noise, (n_subjects, n_cell_types))
    )
    population = parts.Population(
        log_means=rng.normal(mu + beta[subgroup] + nuisance[:, None], subject_type_noise),
        programmes=within_type_variation * parts.programmes(n_cell_types, n_genes, rng),
        abundance=abundance,
        subject_weights=rng.lognormal(0, 0.3, n_subjects),
        subject_depths=rng.normal(0, depth_variation / 2, n_subjects),
        depth_variation=depth_variation,
        cell_noise=cell_noise,
    )
    level = parts.level_for_density(population, density, rng)
    cells = parts.draw_cells(population, n_cells, cell_rng)

    adata = labelled_counts(
        parts.draw_counts(population, cells, level, cell_rng),
        subject=(cells.subject, n_subjects),
        cell_type=(cells.cell_type, n_cell_types),
        subgroup=(subgroup[cells.subject], n_subgroups),
        batch=(batch[cells.subject], n_batches),
    )
    adata.obs["true_size_factor"] = np.exp(cells.log_depth)
    adata.varm["true_mu"] = mu.T + level
    adata.varm["true_beta_by_type"] = beta.T
    adata.varm["true_beta"] = beta.mean(axis=1).T
    adata.var["true_marker"] = np.ptp(mu, axis=0) > 0
    return adata
