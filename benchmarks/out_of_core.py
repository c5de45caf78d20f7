"""Fit millions of simulated cells from zarr on a LocalCluster of two workers.

The stores go to the folder SCSC_SCRATCH, where they are kept for the next run, or else to a
temporary one. They take about 2 GB.
"""

import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import zarr
from common import cell_ari, fit, run_sections, show, subject_ari
from distributed import Client, get_task_stream

import scsc

N_WORKERS = 2
BLOCK = 50_000
COHORT = {"n_genes": 2000, "n_subjects": 40, "n_cell_types": 8, "rarest_ratio": 0.0016}


class BlockSeed(np.random.Generator):
    """The simulator spawns a stream for the cohort and one for its cells: vary only the second."""

    def __init__(self, block):
        super().__init__(np.random.PCG64(0))
        self.block = block

    def spawn(self, n_children):
        return [np.random.default_rng(0), np.random.default_rng([1, self.block])]


def simulate_block(block):
    return scsc.datasets.simulate_cohort(BLOCK, **COHORT, rng=BlockSeed(block))


def write_store(path, n_cells):
    """An AnnData in zarr, of which only a few blocks are ever in memory."""
    store, tables = zarr.open_group(path, mode="w", zarr_format=2), []
    with ProcessPoolExecutor() as pool:
        for block in pool.map(simulate_block, range(n_cells // BLOCK)):
            if tables:
                ad.io.sparse_dataset(store["X"]).append(block.X)
            else:
                ad.io.write_elem(store, "X", block.X, dataset_kwargs={"chunks": (2**20,)})
            tables.append(block.obs[["subject", "cell_type", "subgroup"]])
    ad.io.write_elem(store, "obs", pd.concat(tables, ignore_index=True).rename(index=str))
    ad.io.write_elem(store, "var", block.var[[]])
    store.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
    zarr.consolidate_metadata(path)


def peak_gb():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def rarest_type(obs):
    """Its share of the cells, and the F1 of the type that matches it best."""
    table = pd.crosstab(obs["cell_type"], obs["scsc_cell_type"]).to_numpy()
    row = table[table.sum(axis=1).argmin()]
    return row.sum() / len(obs), (2 * row / (row.sum() + table.sum(axis=0))).max()


def fit_on_cluster(path):
    with (
        Client(n_workers=N_WORKERS, threads_per_worker=1, dashboard_address=None) as client,
        get_task_stream(client) as stream,
    ):
        start = time.perf_counter()
        adata = ad.experimental.read_lazy(path)
        fit(adata)
        seconds = time.perf_counter() - start
        peaks = {"driver GB": peak_gb(), "worker GB": max(client.run(peak_gb).values())}
    steps = [step for task in stream.data for step in task["startstops"]]
    share, f1 = rarest_type(adata.obs)
    return {
        "cells": adata.n_obs,
        "seconds": seconds,
        "worker seconds": sum(s["stop"] - s["start"] for s in steps if s["action"] == "compute"),
        **peaks,
        "cell ARI": cell_ari(adata),
        "subject ARI": subject_ari(adata),
        "rarest type, %": 100 * share,
        "its F1": f1,
    }


def alone(function, *arguments):
    """In a fresh process, which has its own peak of memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(sizes):
    fit(scsc.datasets.simulate_cohort(2000))  # Compiles the kernels.
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        for n_cells in sizes:
            path = Path(os.environ.get("SCSC_SCRATCH", temporary)) / f"cohort_{n_cells}.zarr"
            if not (path / ".zmetadata").exists():
                alone(write_store, path, n_cells)
            rows.append(alone(fit_on_cluster, path))
    return pd.DataFrame(rows)


def project(measured, n_cells=10**8):
    """Extend the line through the measured sizes. Only the workers' time is shared out."""

    def extended(values):
        slope = max(np.polyfit(measured["cells"], values, 1)[0], 0)
        return values.iloc[-1] + slope * (n_cells - measured["cells"].iloc[-1])

    shared = extended(measured["worker seconds"])
    driver = extended(measured["seconds"] - measured["worker seconds"] / N_WORKERS)
    return pd.DataFrame(
        {
            "worker threads": n_threads,
            "minutes on the workers": shared / n_threads / 60,
            "minutes on the driver": driver / 60,
            "driver GB": extended(measured["driver GB"]),
        }
        for n_threads in (2, 16, 128)
    )


def trial():
    """A small run that writes no table."""
    measured = measure([BLOCK, 3 * BLOCK])
    print(measured.to_string(), project(measured).to_string(), sep="\n")


def millions():
    measured = measure([10**6, 4 * 10**6])
    digits = {"seconds": 0, "worker seconds": 0, "cell ARI": 3, "subject ARI": 3}
    show("out_of_core", measured.assign(cells=measured["cells"].map("{:,}".format)), digits)
    show("out_of_core_projection", project(measured), 0)


if __name__ == "__main__":
    run_sections(__doc__, trial, millions)
