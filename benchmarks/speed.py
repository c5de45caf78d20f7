"""Time and memory of every public call, beside scanpy + Harmony + Leiden + Wilcoxon markers.

Run it on a quiet machine. Real data are read from the folder named by SCSC_DATA. Each side
has a process of its own, so that neither's threads or memory count against the other.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
from cohorts import FILES, options
from common import cell_ari, fit, real, run_sections, show, subject_ari

import scsc
from scsc.datasets import simulate_cohort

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


def _warm_up():
    """Load the compiled code of every path, as a user's first fit would."""
    fit(simulate_cohort(300, 50, 6))
    fit(simulate_cohort(300, 50, 6), cell_type_key="cell_type")


def _best_seconds(call, adata, **options):
    """The better of two runs, where one is short."""
    first = _seconds(call, adata, **options)
    return first if first > 10 else min(first, _seconds(call, adata, **options))


def _inputs(names):
    for name in names:
        yield name, real(name) if name in FILES else simulate_cohort(100_000, n_subjects=100)


def _ours_on(names):
    _warm_up()
    return [
        {
            "data": name,
            "cells": f"{adata.n_obs:,}",
            "scsc": _best_seconds(fit, adata, **options(name)),
            "with `cell_type_key`": _best_seconds(
                fit, adata, cell_type_key="cell_type", **options(name)
            ),
        }
        for name, adata in _inputs(names)
    ]


def _warm_peer():
    import peer

    # Above 8,192 cells, scanpy's search for neighbours is compiled on first use.
    peer.whole_workflow(simulate_cohort(9000, 100))
    peer.whole_workflow(simulate_cohort(500, 100))
    return peer.whole_workflow


def _theirs_on(names):
    workflow = _warm_peer()
    return [_best_seconds(workflow, adata) for _, adata in _inputs(names)]


def cohorts():
    """Compiled code is loaded and libraries are imported before the clock starts."""
    names = [*FILES, "simulated"]
    table = pd.DataFrame(_apart(_ours_on, names)).assign(peer=_apart(_theirs_on, names))
    show("speed_cohorts", table.assign(**{"scsc / peer": table["scsc"] / table["peer"]}))


def startup():
    ours = "import common; common.fit(common.real('liu_covid'), batch_key='batch')"
    with tempfile.TemporaryDirectory() as cache:
        first, second = (_python(ours, NUMBA_CACHE_DIR=cache) for _ in range(2))
    imports = [min(_python(f"import {name}") for _ in range(3)) for name in ("anndata", "scsc")]
    theirs = "import common, peer; peer.whole_workflow(common.real('liu_covid'))"
    rows = {
        "`import scsc`, beyond `import anndata`": imports[1] - imports[0],
        "Compiling, once after installing": first - second,
        "`liu_covid` as a fresh process: scsc": second,
        "`liu_covid` as a fresh process: peer": _python(theirs),
    }
    show("speed_startup", [{"step": step, "seconds": value} for step, value in rows.items()], 1)


def _scaled(runs):
    _warm_up()
    return [
        {"cohort": name, "seconds": _seconds(fit, simulate_cohort(**sizes), **more)}
        for name, (sizes, more) in runs.items()
    ]


def scaling():
    base = {"n_cells": 20_000, "n_genes": 400, "n_subjects": 20}
    runs = {"20,000 cells, 400 genes, 20 subjects": (base, {})}
    for name, size in base.items():
        runs[f"Ten times the {name[2:]}"] = (base | {name: 10 * size}, {"n_top_genes": 4000})
    runs["Ten times the genes, on one thread"] = (
        base | {"n_genes": 4000},
        {"n_top_genes": 4000, "n_jobs": 1},
    )
    show("speed_scaling", _apart(_scaled, runs), 1)


def _later_calls(adata):
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot as plt

    def drawn(plot, *arguments):
        plot(adata, *arguments, show=False)
        plt.gcf().canvas.draw()
        plt.close("all")

    def slowest(module, call, plain, by_subgroup):
        calls = [(name,) for name in plain] + [(name, "subgroup") for name in by_subgroup]
        calls.append(("similarity", "subject"))
        return max(_seconds(call, getattr(module, name), *rest) for name, *rest in calls)

    tables = ["cell_types", "subjects", "subject_axes", "composition", "trace", "diagnostics"]
    plots = ["two_level_cluster", "embedding", "subjects", "composition", "state_tree", "trace"]
    tests = ["differential_expression"]
    return {
        "The slowest getter": slowest(scsc.get, lambda get, *a: get(adata, *a), tables, tests),
        "The slowest plot, drawn": slowest(scsc.pl, drawn, plots, tests),
        "`tl.differential_expression`": _seconds(
            scsc.tl.differential_expression, adata, "obs:subgroup"
        ),
        "`tl.merge_states`": _seconds(scsc.tl.merge_states, adata, 1.2),
        "`tl.annotate`, merging two types": _seconds(scsc.tl.annotate, adata, {"0": "a", "1": "a"}),
    }


def _our_million():
    _warm_up()
    adata = simulate_cohort(**MILLION)
    row = {"workflow": "scsc", "seconds": _seconds(fit, adata), "peak GB": _peak_gb()}
    row |= {"ARI of cells": cell_ari(adata), "ARI of subjects": subject_ari(adata)}
    given = _seconds(fit, adata, cell_type_key="cell_type", key_added="given")
    rows = [row, {"workflow": "scsc, with `cell_type_key`", "seconds": given}]
    small = simulate_cohort(30_000)
    fit(small)
    _later_calls(small.copy())  # Imports.
    return rows, _later_calls(small), _later_calls(adata)


def _their_million():
    workflow = _warm_peer()
    seconds = _seconds(workflow, simulate_cohort(**MILLION))
    return {"workflow": "peer", "seconds": seconds, "peak GB": _peak_gb()}


def million():
    rows, small, large = _apart(_our_million)
    calls = [{"call": c, "30,000 cells": small[c], "a million cells": large[c]} for c in large]
    show("speed_later_calls", calls)
    show("speed_million", rows, {"seconds": 0, "peak GB": 1})


def million_peer():
    show("speed_million_peer", [_apart(_their_million)], {"seconds": 0, "peak GB": 1})


if __name__ == "__main__":
    run_sections(__doc__, cohorts, startup, scaling, million, million_peer)
