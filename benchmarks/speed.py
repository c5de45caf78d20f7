"""Time and memory of every public call, beside scanpy + Harmony + Leiden + Wilcoxon markers.

Run it on a quiet machine. Real data are read from the folder named by SCSC_DATA. Each
measurement has a process of its own, so that its peak memory can be read.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from common import cell_ari, fit, median_ess, real, run_sections, show, subject_ari

import scsc
from scsc.datasets import simulate_cohort, simulate_wu_luo

MILLION = {"n_cells": 1_000_000, "n_genes": 2000, "n_subjects": 500}


def _seconds(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def _apart(function, *arguments, **options):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **options).result()


def _peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _python(code, **environment):
    command, folder = [sys.executable, "-c", code], Path(__file__).parent
    return _seconds(subprocess.run, command, check=True, cwd=folder, env=os.environ | environment)


def _time_fit(adata, **options):
    fit(simulate_cohort(300, 50, 4), n_draws=10, model=options.get("model", "cohort"))
    start = time.perf_counter()
    warned = fit(adata, **options)
    return {
        "scsc (s)": time.perf_counter() - start,
        "ESS": round(median_ess(adata)),
        "warnings": len(warned),
    }


def _ours(load, **options):
    return _time_fit(load(), **options) | {"scsc (GB)": _peak_gb()}


def _theirs(load):
    import peer

    # Above 8,192 cells, scanpy's search for neighbours is compiled on first use.
    peer.whole_workflow(simulate_cohort(9000, 100))
    return {"peer (s)": _seconds(peer.whole_workflow, load()), "peer (GB)": _peak_gb()}


def cohorts():
    """Compiled code is loaded and libraries are imported before the clock starts."""
    inputs = {name: partial(real, name) for name in ("liu_covid", "kang_ctrl", "kang_16")}
    inputs["deep, dense counts"] = partial(simulate_wu_luo, "correlated_genes")
    inputs["100,000 cells"] = partial(simulate_cohort, 100_000, n_subjects=100)
    rows = [
        {"data": name, **_apart(_ours, load), **_apart(_theirs, load)}
        for name, load in inputs.items()
    ]
    show("Warm", rows, 1)


def startup():
    ours, small = "import common, scsc; common.fit({})", "scsc.datasets.simulate_cohort(300, 50, 4)"
    with tempfile.TemporaryDirectory() as cache:
        first, second = (_python(ours.format(small), NUMBA_CACHE_DIR=cache) for _ in range(2))
    twice = _python(ours.format(small) + f"; common.fit({small})")
    imports = [min(_python(f"import {name}") for _ in range(3)) for name in ("anndata", "scsc")]
    rows = {
        "compiling, once after installing": first - second,
        "first call of a later process, beyond a warm one": 2 * second
        - twice
        - _python("import common"),
        "import scsc, beyond import anndata": imports[1] - imports[0],
        "liu_covid as a fresh process: scsc": _python(ours.format("common.real('liu_covid')")),
        "liu_covid as a fresh process: peer": _python(
            "import common, peer; peer.whole_workflow(common.real('liu_covid'))"
        ),
    }
    show("Start-up", [{"step": step, "seconds": seconds} for step, seconds in rows.items()], 1)


def original():
    """Against the paper's blocked Gibbs sampler, as written out in the tests."""
    from scsc._posterior.diagnostics import rhat_and_ess
    from tests._two_level.oracle import Oracle

    def oracle_for(adata):
        codes = {
            name: adata.obs[name].cat.codes.to_numpy(int)
            for name in ("subject", "cell_type", "subgroup")
        }
        subgroups = codes["subgroup"][np.unique(codes["subject"], return_index=True)[1]]
        priors = scsc.TwoLevelPriors(
            composition_concentration=0.5, dropout_intercept_centre=3, dropout_slope_centre=-1
        )
        data = adata.X.toarray(), codes["subject"], np.ones(adata.n_obs)
        return Oracle(
            *data, codes["cell_type"], subgroups, (10, 10), priors, np.random.default_rng(0)
        )

    adata, options = simulate_wu_luo("main"), {"model": "original", "size_factors": None}
    whole, per_entry = _time_fit(adata, **options)["scsc (s)"], 1e9 / adata.n_obs / adata.n_vars
    short, long = (_seconds(fit, adata, n_chains=1, n_draws=n, **options) for n in (20, 520))
    oracle = oracle_for(adata)
    rows = [
        ("main simulation, default chains (s)", whole, np.nan),
        (
            "ns per entry and draw",
            (long - short) / 500 * per_entry,
            _seconds(lambda: [oracle.sweep() for _ in range(10)]) / 10 * per_entry,
        ),
    ]
    adata, start = real("wu_luo_example"), time.process_time()
    fit(adata, **options)
    ours = median_ess(adata, "mu[") / (time.process_time() - start)
    oracle, draws, start = oracle_for(adata), [], time.process_time()
    for sweep in range(1000):
        oracle.sweep(labels=sweep > 50)
        draws.append(oracle.mu[:3, ::10].ravel())
    theirs = np.median(rhat_and_ess(np.array([draws[200:]]))[1]) / (time.process_time() - start)
    rows.append(("ESS of mu per CPU second", ours, theirs))
    show(
        "Original model",
        [dict(zip(("measure", "scsc", "oracle"), row, strict=True)) for row in rows],
    )


def scaling():
    base = {"n_cells": 20_000, "n_genes": 400, "n_subjects": 20}
    runs = {"20,000 cells, 400 genes, 20 subjects": (base, {})}
    for name, size in base.items():
        runs[f"ten times {name}"] = (base | {name: 10 * size}, {"n_top_genes": 4000})
    for n_chains in (1, 2):
        for n_jobs in (1, 2):
            options = {"n_chains": n_chains, "n_jobs": n_jobs}
            runs[f"2,000 genes, {options}"] = (base | {"n_genes": 2000}, options)
    rows = [
        {"run": name, **_apart(_ours, partial(simulate_cohort, **sizes), **options)}
        for name, (sizes, options) in runs.items()
    ]
    show("Scaling", rows, 1)


def _later_calls(adata):
    import matplotlib

    matplotlib.use("agg")
    adata.obsm["X_umap"] = np.random.default_rng(0).normal(size=(adata.n_obs, 2))
    sets = {f"set {index}": adata.var_names[index::50] for index in range(50)}
    arguments = {
        "similarity": ["subject"],
        "differential_expression": ["subgroup"],
        "differential_composition": ["subgroup"],
        "enrichment": [sets, "subgroup"],
        "merge_states": [1.2],
    }
    others = {"two_level_cluster", "wdmp", "density", "psi"}
    seconds = {}
    for module in ("get", "pl", "tl"):
        for name in sorted(
            set(getattr(scsc, module).__all__) - others
            | ({"two_level_cluster"} if module == "pl" else set())
        ):
            call = partial(getattr(getattr(scsc, module), name), adata, *arguments.get(name, []))

            def draw(call=call):
                call(show=False)
                matplotlib.pyplot.gcf().canvas.draw()
                matplotlib.pyplot.close("all")

            seconds[f"{module}.{name}"] = _seconds(draw if module == "pl" else call)
    return seconds


def _atlas(sizes):
    adata = simulate_cohort(**sizes)
    matrix = sum(values.nbytes for values in (adata.X.data, adata.X.indices, adata.X.indptr))
    row = _time_fit(adata) | {"scsc (GB)": _peak_gb(), "input (GB)": matrix / 1e9}
    stored = [
        *adata.obsm.values(),
        *(adata.obs[name].values for name in adata.obs.filter(like="scsc")),
    ]
    row |= {"cell ARI": cell_ari(adata), "subject ARI": subject_ari(adata)}
    row["bytes per cell"] = sum(values.nbytes for values in stored) // adata.n_obs
    small = simulate_cohort()
    fit(small, n_draws=20)
    _later_calls(small)  # Imports.
    return row, _later_calls(small), _later_calls(adata)


def million():
    row, small, large = _apart(_atlas, MILLION)
    show("A million cells", [row])
    show(
        "Later calls (s)",
        [{"call": call, "4,000 cells": small[call], "a million": large[call]} for call in large],
    )


def million_peer():
    show("A million cells", [_apart(_theirs, partial(simulate_cohort, **MILLION))], 1)


if __name__ == "__main__":
    run_sections(__doc__, cohorts, startup, original, scaling, million, million_peer)
