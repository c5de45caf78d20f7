"""What holds for all plots, on every kind of fit and object."""

import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pytest
from matplotlib import pyplot as plt

import scsc
from tests.forms import assert_same, cohort, opened, snapshot
from tests.pl.drawn import collisions, figure_of, legend_of, rendered_texts, ticks
from tests.pl.fits import fit

PANELS = [
    (scsc.pl.similarity, {"level": "subject"}),
    (scsc.pl.similarity, {"level": "cell"}),
    (scsc.pl.trace, {}),
    (scsc.pl.composition, {}),
    (scsc.pl.composition, {"by": "subject", "kind": "bars"}),
    (scsc.pl.composition, {"by": "arm"}),
    (scsc.pl.effects, {}),
    (scsc.pl.effects, {"groupby": "subgroup"}),
    (scsc.pl.embedding, {}),
    (scsc.pl.state_tree, {}),
    (scsc.pl.differential_expression, {}),
    (scsc.pl.differential_expression, {"groupby": "cell_type"}),
    (scsc.pl.differential_expression, {"gene": "gene2"}),
    (scsc.pl.differential_expression, {"gene": "gene2", "groupby": "cell_type"}),
]
MAP_PANELS = [(scsc.pl.subjects, {"color": "arm"}), (scsc.pl.subject_loadings, {})]
WDMP_PANELS = [
    (scsc.pl.similarity, {"level": "cell", "key": "wdmp"}),
    (scsc.pl.similarity, {"level": "gene", "key": "genes"}),
    (scsc.pl.composition, {"key": "wdmp", "kind": "bars"}),
    (scsc.pl.embedding, {"key": "wdmp"}),
]


def marks(ax):
    """The numbers, colours and names on some axes, for ``assert_same``."""
    found = [image.get_array() for inner in (ax, *ax.child_axes) for image in inner.images]
    found += [line.get_xydata() for line in ax.lines]
    found += [patch.get_path().vertices for patch in ax.patches]
    for collection in ax.collections:
        found += [collection.get_offsets(), collection.get_facecolor()]
    found += [text.get_text() for text in ax.texts]
    return dict(enumerate([*found, ticks(ax.xaxis), ticks(ax.yaxis)]))


def all_marks(data, calls=(*PANELS, *MAP_PANELS, *WDMP_PANELS), **options):
    drawn = {}
    for index, (plot, own) in enumerate(calls):
        ax = plt.figure(1, clear=True).add_subplot()
        assert plot(data, ax=ax, **own, **options) is ax
        assert ax.has_data() or ax.texts
        drawn[index] = marks(ax)
    return drawn


@pytest.fixture(scope="module")
def expected(all_fits):
    return all_marks(all_fits)


@pytest.mark.slow
def test_nothing_is_modified_not_even_a_view(adata):
    view = adata[np.arange(adata.n_obs)]
    before = snapshot(view)
    all_marks(view)
    assert_same(snapshot(view), before)


@pytest.mark.slow
@pytest.mark.parametrize("store", ["backed", "lazy_h5ad"])
def test_reloaded_objects_give_the_same_plots(adata, expected, store, tmp_path):
    with opened(adata, store, tmp_path) as loaded:
        assert_same(all_marks(loaded), expected)


@pytest.mark.slow
def test_mudata_with_subjects_and_umap_of_its_own(adata, expected):
    mudata = pytest.importorskip("mudata")
    other = ad.AnnData(np.ones((adata.n_obs + 1, 2)))
    other.obs_names = ["extra", *adata.obs_names[::-1]]
    subjects, umap = adata.obs.pop("subject"), adata.obsm.pop("X_umap")
    mdata = mudata.MuData({"protein": other, "rna": adata})
    mdata.obs["subject"] = subjects
    mdata.obsm["X_umap"] = umap[adata.obs_names.get_indexer(mdata.obs_names)]
    assert_same(all_marks(mdata, mod="rna"), expected)
    assert len(scsc.pl.two_level_cluster(mdata, mod="rna", show=False)) == 8
    assert len(scsc.pl.wdmp(mdata, mod="rna", show=False)) == 6


@pytest.mark.slow
def test_a_subset_draws_its_own_subjects_cells_and_genes(adata):
    subset = adata[adata.obs["arm"] == "treated", :12].copy()
    drawn = all_marks(subset, PANELS + MAP_PANELS)
    assert drawn[0][0].shape == (3, 3)
    assert drawn[1][0].shape == (90, 90)
    assert set(ticks(scsc.pl.effects(subset, show=False).xaxis)) <= set(subset.var_names)


def test_the_overview_of_a_partial_subset_leaves_out_the_composition(adata):
    panels = scsc.pl.two_level_cluster(adata[adata.obs["truth"] == 0], show=False)
    assert [ax.has_data() for ax in panels] == [True] * 7


@pytest.mark.slow
@pytest.mark.parametrize("key", ["scsc", "original"])
def test_files_of_the_first_release_are_drawn(key):
    adata = ad.read_h5ad(Path(__file__).parents[1] / "data" / "format_1.h5ad")
    adata.obsm.pop("X_umap", None)
    all_marks(adata, [call for call in PANELS if "gene" not in call[1]], key=key)
    assert all(ax.has_data() for ax in scsc.pl.two_level_cluster(adata, key=key, show=False))
    volcano = scsc.pl.differential_expression(adata, key=key, show=False)
    assert "false sign rate" in volcano.get_ylabel()


@pytest.mark.slow
def test_an_ingested_cohort_that_lacks_a_type_and_has_unknown_cells(adata):
    scsc.tl.annotate(adata, {"0": "T", "1": "B"})
    new = cohort(n_cells=240, seed=1)
    new = new[new.obs["truth"] == adata.obs.query("scsc_cell_type == 'T'")["truth"].iloc[0]].copy()
    new.X[:18] = np.random.default_rng(0).poisson(0.5 + 20 * (np.arange(30) % 5 == 4), (18, 30))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        scsc.tl.ingest(new, adata, "subject", progress=False)
    all_marks(new, [call for call in PANELS + MAP_PANELS if call[0] is not scsc.pl.trace])
    assert all(ax.has_data() for ax in scsc.pl.two_level_cluster(new, show=False))
    assert ticks(scsc.pl.composition(new, show=False).xaxis) == ["T", "unknown"]
    assert ticks(scsc.pl.effects(new, show=False).yaxis) == ["T", "unknown"]
    assert list(legend_of(scsc.pl.embedding(new, level="cell_type", show=False))) == [
        "T",
        "unknown",
    ]


@pytest.mark.slow
def test_one_subject_has_no_subgroups_to_compare():
    adata = cohort()
    adata.obs[["subject", "arm"]] = "only"
    fit(adata, n_chains=1)
    all_marks(adata, PANELS)
    for plot in (scsc.pl.effects, scsc.pl.differential_expression):
        note = plot(adata, "subgroup", show=False).texts[0].get_text()
        assert "one subgroup" in note.replace("\n", " ")
    assert all(ax.has_data() for ax in scsc.pl.two_level_cluster(adata, show=False))


@pytest.mark.slow
def test_dollars_and_underscores_are_drawn_as_typed():
    adata = cohort()
    adata.var_names = [rf"_$\{name}^$" for name in adata.var_names]
    adata.obs["subject"] = r"_$\x" + adata.obs["subject"] + "$"
    adata.obs["truth"] = r"_$\x" + adata.obs["truth"].astype(str) + "$"
    adata.obs[r"$\arm$"] = adata.obs["truth"].iloc[0]
    fit(adata, cell_type_key="truth", n_subgroups=2)
    # Read as formulas, these names would make drawing fail.
    panels = scsc.pl.two_level_cluster(adata, color=r"$\arm$", show=False)
    texts = {t.get_text().replace(r"\$", "$") for t in rendered_texts(figure_of(panels))}
    assert {r"_$\x0$", r"_$\xs0$", r"_$\gene0^$", r"$\arm$"} <= texts
    assert list(legend_of(panels[0])) == [r"_\$\x0\$", r"_\$\x1\$"]
    for panel in (
        scsc.pl.trace(adata, show=False),
        scsc.pl.state_tree(adata, show=False),
        scsc.pl.differential_expression(adata, "cell_type", show=False),
        scsc.pl.differential_expression(adata, gene=adata.var_names[0], show=False),
    ):
        assert any(r"_\$" in text.get_text() for text in rendered_texts(figure_of(panel)))


@pytest.mark.slow
@pytest.mark.parametrize("n_subjects", [4, 63])
def test_no_labels_collide(n_subjects):
    adata = scsc.datasets.simulate_cohort(2000, 60, n_subjects, 17, density=0.5, rarest_ratio=0.5)
    fit(adata, cell_type_key="cell_type", n_warmup=2, n_draws=4)
    for panels in (
        scsc.pl.two_level_cluster(adata, color="subgroup", show=False),
        scsc.pl.similarity(adata, "subject", color=["subject", "true_size_factor"], show=False),
        scsc.pl.composition(adata, "subject", color="true_size_factor", show=False),
    ):
        assert collisions(figure_of(panels)) == []


@pytest.mark.slow
@pytest.mark.parametrize("key", ["wdmp", "genes"])
def test_the_wdmp_overview(adata, key):
    panels = scsc.pl.wdmp(adata, key=key, show=False)
    assert all(ax.has_data() for ax in panels)
    posterior = adata.uns[key]["n_clusters"]
    bars = {round(bar.get_center()[0]): bar.get_height() for bar in panels[4].containers[0]}
    assert bars == {count: posterior[count] for count in np.flatnonzero(posterior)}
    assert collisions(figure_of(panels)) == []


def test_by_default_a_figure_is_shown(adata, monkeypatch):
    shown = []
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gcf()))
    assert scsc.pl.state_tree(adata) is None
    assert len(shown) == 1


@pytest.mark.parametrize(
    ("plot", "options", "message"),
    [
        ("similarity", {"level": "gene"}, "level must be one of"),
        ("similarity", {"level": "cell", "color": "armm"}, "Did you mean 'arm'"),
        ("similarity", {"level": "cell", "names": []}, "no cells to draw"),
        ("similarity", {"level": "subject", "color": "scsc_cell_type"}, "varies within"),
        ("trace", {"quantities": "nsubgroups"}, "Did you mean 'n_subgroups'"),
        ("trace", {"quantities": []}, "quantities is empty"),
        ("composition", {"kind": "pie"}, "kind must be"),
        ("composition", {"by": "truth"}, "varies within"),
        ("composition", {"by": "age", "kind": "bars"}, "holds a quantity"),
        ("effects", {"groupby": "age"}, "Run scsc.tl.differential_expression"),
        ("effects", {"genes": "SYM2"}, "Pass gene_symbols='symbol'"),
        ("embedding", {"basis": "tsne"}, "not in obsm"),
        ("embedding", {"level": "types"}, "level must be one of"),
        ("embedding", {"key": "genes"}, "clusters of genes"),
        ("differential_expression", {"groupby": "age"}, "Run scsc.tl.differential_expression"),
        ("differential_expression", {"gene": "gen2"}, "gene2"),
        ("differential_expression", {"group": "7"}, "compared groups"),
        ("differential_expression", {"gene": "gene2", "cell_type": "B"}, "scsc_cell_type"),
        ("differential_expression", {"donor_key": "donor"}, "name a gene"),
        ("subjects", {"axes": ["expression_1"]}, "must name two"),
        ("subjects", {"axes": ["expression_1", "x"]}, "subject_axes"),
        ("subject_loadings", {"axis": "expression1"}, "Did you mean 'expression_1'"),
        ("two_level_cluster", {"gene_symbols": "symbols"}, "Did you mean 'symbol'"),
        ("two_level_cluster", {"color": "armm"}, "Did you mean 'arm'"),
        ("state_tree", {"key": "wdmp"}, "needs a result of scsc.tl.two_level_cluster"),
    ],
)
def test_a_bad_argument_is_named_before_a_figure_opens(all_fits, plot, options, message):
    with pytest.raises((KeyError, ValueError), match=message):
        getattr(scsc.pl, plot)(all_fits, **options)
    assert plt.get_fignums() == []
