"""Error rates, power and speed of the tests of genes and composition, on real cohorts.

    python benchmarks/differential_expression.py [null] [visits] [power] [designs] [paired]
                                                 [peers] [speed]

Reads the folder named by SCSC_DATA. The last two sections are timings.
"""

import os
import time
import warnings
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from common import fit, real, run_sections, show
from scipy import sparse, stats
from threadpoolctl import threadpool_limits

import scsc

NULL_SPLITS = {"onek1k": 80, "kang_ctrl": 50, "liu_covid": 25}
PLANTED = [
    ("onek1k", 20, 20),
    ("onek1k", 5, 5),
    ("onek1k", 3, 37),
    ("liu_covid", 15, 15),
    ("liu_covid", 3, 30),
    ("kang_ctrl", 4, 4),
    ("vangalen_aml", 8, 8),
]


def annotated(adata, **options):
    """The tests use only the sums by annotated type, so one chain serves."""
    fit(adata, cell_type_key="cell_type", n_chains=1, n_subgroups=1, **options)
    return adata


def batches_of(name):
    return {"batch_key": "batch"} if name == "liu_covid" else {}


def drawn(adata, rng, kind, unit="subject"):
    """Per cell, a random quantity of its subject or donor, or a random group of some size."""
    codes, units = pd.factorize(adata.obs[unit])
    if kind == "slope":
        return rng.normal(size=len(units))[codes]
    return (rng.permutation(len(units)) < (len(units) // 2 if kind == "half" else kind))[codes]


def genes_of(adata, groupby="x", **options):
    scsc.tl.differential_expression(adata, groupby, n_jobs=1, **options)
    return scsc.get.differential_expression(adata, groupby).dropna(subset="p_value")


def thinned(adata, rng, x, effects):
    """Plant log2 changes per unit of x by binomial thinning, which keeps the real noise."""
    counts, x = sparse.coo_array(adata.X), np.asarray(x, float)
    highest = np.maximum(effects * x.min(), effects * x.max())
    kept = 2 ** (effects[counts.col] * x[counts.row] - highest[counts.col])
    counts.data = rng.binomial(counts.data.astype(int), kept)
    return anndata.AnnData(counts.tocsr(), adata.obs.copy(), adata.var[[]])


def some_effects(rng, n_genes):
    """A tenth of the genes change by 1.4 to 5.7 times, up or down."""
    return rng.choice([-1, 0, 1], n_genes, p=[0.05, 0.9, 0.05]) * rng.uniform(0.5, 2.5, n_genes)


def null():
    """The share of tests with any call, when subjects are labelled at random."""
    rows = []
    for name, n_splits in NULL_SPLITS.items():
        adata, rng = annotated(real(name), **batches_of(name)), np.random.default_rng(100)
        designs = {"halves": "half", "3 against the rest": 3, "2 against the rest": 2}
        designs = [(label, kind, None) for label, kind in (designs | {"slope": "slope"}).items()]
        if name == "liu_covid":
            designs += [("halves by donor", "half", "donor"), ("3 donors", 3, "donor")]
        for label, kind, donor in designs:
            called, small = [], []
            for _ in range(n_splits):
                adata.obs["x"] = drawn(adata, rng, kind, donor or "subject")
                tests = genes_of(adata, donor_key=donor).groupby("cell_type")
                called += list(tests["significant"].any())
                small += list(tests["p_value"].agg(lambda p: (p < 0.05).mean()))
            rows.append(_null_row(name, label, called) | {"p below 0.05, %": 100 * np.mean(small)})
    show("differential_null", [*rows, _with_an_outlier()], 1)


def _null_row(name, label, called):
    return {
        "data": f"`{name}`",
        "labels": label,
        "tests": len(called),
        "with any call, %": 100 * np.mean(called),
    }


def _with_an_outlier():
    adata, rng, called = real("onek1k"), np.random.default_rng(100), []
    is_odd = (adata.obs["subject"] == adata.obs["subject"].value_counts().index[3]).to_numpy()
    counts = adata.X.toarray()
    counts[np.ix_(is_odd, rng.choice(adata.n_vars, 150, replace=False))] *= 8
    adata = annotated(anndata.AnnData(sparse.csr_array(counts), adata.obs))
    for _ in range(NULL_SPLITS["onek1k"]):
        adata.obs["x"] = drawn(adata, rng, 2) | is_odd
        called += list(genes_of(adata).groupby("cell_type")["significant"].any())
    return _null_row("onek1k", "3, of whom one has 150 genes at 8 times", called)


def visits():
    """Composition on 868 visits of 96 donors, at 500 cells a visit."""
    table = pd.read_csv(Path(os.environ["SCSC_DATA"]) / "compositions" / "gong_visits.csv")
    rng, counts = np.random.default_rng(100), table.filter(like="n:")
    cells = np.array([rng.multivariate_hypergeometric(n, min(n.sum(), 500)) for n in counts.values])
    obs = table[["subject", "donor", "condition"]].astype("category")
    obs = obs.iloc[np.arange(len(obs)).repeat(cells.sum(axis=1))].reset_index(drop=True)
    types = np.tile(np.arange(cells.shape[1]), len(cells)).repeat(cells.ravel())
    obs["cell_type"] = pd.Categorical.from_codes(types, counts.columns.str[2:])
    noise = sparse.csr_array(rng.poisson(1, (len(obs), 8)))
    adata = annotated(anndata.AnnData(noise, obs.rename(index=str)), size_factors=None)

    def test(groupby):
        scsc.tl.differential_expression(adata, groupby, donor_key="donor", n_jobs=1)
        return scsc.get.differential_composition(adata, groupby).set_index("cell_type")

    rows = []
    for label, kind in {"halves by donor": "half", "3 donors": 3}.items():
        called = []
        for _ in range(200):
            adata.obs["x"] = drawn(adata, rng, kind, "donor")
            called.append(test("x")["significant"].any())
        rows.append(_null_row("gong_visits", label, called))
    show("differential_visits_null", rows, 1)
    found = test("condition").loc["Adaptive_NK_cell"]
    row = {
        "log2 fold change": found["log2_fold_change"],
        "99% interval": f"{found['log2_lower']:.2f} to {found['log2_upper']:.2f}",
        "adjusted p-value": f"{found['adjusted_p_value']:.0e}",
    }
    show("differential_visits_cmv", [row])


def pydeseq2(bulk):
    """Adjusted p-values with its defaults."""
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    metadata = bulk.obs[["x"]].astype(str)
    data = DeseqDataSet(counts=bulk.to_df(), metadata=metadata, design="~x", n_cpus=1, quiet=True)
    data.deseq2()
    found = DeseqStats(data, contrast=["x", "True", "False"], n_cpus=1, quiet=True)
    found.summary()
    return found.results_df["padj"].fillna(1).to_numpy()


def edgepython(bulk):
    """Adjusted p-values of the robust quasi-likelihood test, after TMM."""
    import edgepython as edge

    counts = edge.calc_norm_factors(edge.make_dgelist(bulk.X.toarray().T))
    fitted = edge.glm_ql_fit(counts, np.c_[np.ones(bulk.n_obs), bulk.obs["x"]], robust=True)
    p_values = edge.glm_ql_ftest(fitted, coef=1)["table"]["PValue"].fillna(1)
    return stats.false_discovery_control(p_values)


def sums_by_type(adata):
    """For the peers: each type's sums without its silent genes, from the deepest type down."""
    bulk = scsc.get.pseudobulk(adata)
    depth = bulk.to_df().sum(axis=1).groupby(bulk.obs["cell_type"], observed=True).sum()
    for name in depth.sort_values(ascending=False).index:
        part = bulk[bulk.obs["cell_type"] == name]
        yield name, part[:, part.to_df().any()].copy()


def power():
    """Planted genes found at a realised FDR, and at each method's own 5%."""
    rows, rng = [], np.random.default_rng(100)
    for name, n_group, n_reference in PLANTED:
        whole, runs = real(name), []
        whole = whole[:, np.sort(np.argsort(-np.ravel(whole.X.sum(axis=0)))[:1000])].copy()
        for _ in range(2):
            adata = whole[drawn(whole, rng, n_group + n_reference)].copy()
            adata.obs["x"], effects = drawn(adata, rng, n_group), some_effects(rng, adata.n_vars)
            adata = annotated(thinned(adata, rng, adata.obs["x"], effects))
            ours = genes_of(adata).set_index(["cell_type", "gene"])["adjusted_p_value"]
            tested = [pair for pair in sums_by_type(adata) if pair[0] in ours]
            for cell_type, bulk in tested[:3:2]:
                found = {
                    "is_planted": effects[adata.var_names.get_indexer(bulk.var_names)] != 0,
                    "scsc": ours[cell_type][bulk.var_names].to_numpy(),
                }
                runs.append(
                    pd.DataFrame(found | {f.__name__: f(bulk) for f in (pydeseq2, edgepython)})
                )
        runs = pd.concat(runs, ignore_index=True)
        planted = runs.pop("is_planted")
        row = {
            "data": f"`{name}`",
            "subjects": f"{n_group} + {n_reference}",
            "planted": planted.sum(),
        }
        rows.append(row | {method: _found(planted, runs[method]) for method in runs})
    show("differential_power", rows)


def _found(planted, adjusted):
    true = planted[adjusted.sort_values(kind="stable").index].cumsum().to_numpy()
    realised = 1 - true / np.arange(1, len(true) + 1)
    at_5, at_10 = (true[realised <= fdr].max(initial=0) for fdr in (0.05, 0.1))
    called = planted[adjusted <= 0.05]
    return f"{at_5}, {at_10} ({called.sum()} + {(~called).sum()})"


def designs():
    """Slopes and interactions that were planted in real counts."""
    rows, rng = [], np.random.default_rng(100)
    for name in NULL_SPLITS:
        whole = real(name)
        subject, names = pd.factorize(whole.obs["subject"])
        for design in ("slope", "interaction"):
            tables = []
            for _ in range(3):
                effects, place = (
                    some_effects(rng, whole.n_vars),
                    rng.permutation(len(names))[subject],
                )
                a, b, adata = place % 2 == 1, place // 2 % 2 == 1, whole
                if design == "slope":
                    x, groupby = place / (len(names) - 1), "x"
                else:
                    x, groupby = a & b, "a:b"
                    for factor in (a, b):
                        adata = thinned(adata, rng, factor, some_effects(rng, whole.n_vars))
                adata = thinned(adata, rng, x, effects)
                adata.obs = adata.obs.assign(x=x, a=a, b=b)
                table = genes_of(annotated(adata, **batches_of(name)), groupby)
                tables.append(
                    table.assign(truth=effects[adata.var_names.get_indexer(table["gene"])])
                )
            rows.append({"data": f"`{name}`", "design": design} | _recovery(pd.concat(tables)))
    show(
        "differential_designs", rows, dict.fromkeys(["found, %", "false calls, %", "covered, %"], 1)
    )


def _recovery(table):
    planted = table[(table["truth"] != 0) & (table["mean_count"] >= 5)]
    return {
        "estimate over truth": (planted["log2_fold_change"] / planted["truth"]).median(),
        "covered, %": 100 * planted["truth"].between(planted["lower"], planted["upper"]).mean(),
        "found, %": 100 * planted["significant"].mean(),
        "false calls, %": 100 * (table["truth"][table["significant"]] == 0).mean(),
    }


def paired():
    """Ranks by p-value in the CD14 monocytes of kang_16, with and without the donors."""
    adata, rows = annotated(real("kang_16")), []
    for label, donor_key in {"paired": "donor", "unpaired": None}.items():
        table = genes_of(adata, "condition", donor_key=donor_key).query("cell_type == 'CD14 Mono'")
        ranks = table.set_index("gene")["p_value"].rank().astype(int)
        known = ranks[["ISG15", "CXCL10", "CXCL11", "IFIT1", "IFIT3", "MX1"]].to_dict()
        rows.append(
            {"test": label, "genes": len(table), "calls": table["significant"].sum(), **known}
        )
    show("differential_paired", rows)


def cpu_seconds(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


def peers():
    """CPU seconds for all types. scsc's include the shared effect, composition and the table."""
    rows = []
    for name in ("onek1k", "kang_ctrl"):
        adata = real(name)
        adata.obs["x"] = drawn(adata, np.random.default_rng(100), "half")
        bulks = [bulk for _, bulk in sums_by_type(annotated(adata))]
        genes_of(adata), edgepython(bulks[0])  # Both compile at their first call.
        row = {"scsc": np.median([cpu_seconds(genes_of, adata) for _ in range(5)])}
        row |= {
            f.__name__: sum(cpu_seconds(f, bulk) for bulk in bulks) for f in (pydeseq2, edgepython)
        }
        rows.append(
            {"data": f"`{name}`", **row, "pydeseq2 over scsc": round(row["pydeseq2"] / row["scsc"])}
        )
    show("differential_peers", rows, {"scsc": 3})


def speed():
    """CPU seconds of the two tests that every fit runs, on the annotated types."""
    rows = []
    for name in ("liu_covid", "vangalen_aml", "marques_oligo", "kong_crohn"):
        adata = annotated(real(name), **batches_of(name))
        adata.obs["x"] = drawn(adata, np.random.default_rng(100), "half")
        row = {"data": f"`{name}`", "genes": adata.n_vars}
        row |= {
            "subjects": adata.obs["subject"].nunique(),
            "types": adata.obs["cell_type"].nunique(),
        }
        for label, groupby in {"markers": "cell_type", "two groups": "x"}.items():
            row[label] = min(
                cpu_seconds(scsc.tl.differential_expression, adata, groupby, n_jobs=1)
                for _ in range(2)
            )
        rows.append(row)
    show("differential_speed", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # The peers report each fallback that they take.
    with threadpool_limits(1):
        run_sections(__doc__, null, visits, power, designs, paired, peers, speed)
