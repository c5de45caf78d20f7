"""What a fit adds to a file, and how long edits of its types take."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import fit, run_sections, show

import scsc


def _megabytes(adata):
    with tempfile.TemporaryDirectory() as folder:
        adata.write_h5ad(path := Path(folder) / "data.h5ad")
        return path.stat().st_size / 1e6


def size():
    rows = []
    for n_cells, n_subjects in ((30_000, 20), (60_000, 500)):
        adata = scsc.datasets.simulate_cohort(n_cells, 2000, n_subjects)
        before = _megabytes(adata)
        fit(adata)
        shape = {"Cells": f"{n_cells:,}", "Genes": "2,000", "Subjects": n_subjects}
        rows.append(shape | {"File, MB": before, "Added, MB": _megabytes(adata) - before})
    show("storage", rows, digits=0)


def annotation():
    fitted = scsc.datasets.simulate_cohort(30_000)
    fit(fitted)
    scsc.tl.differential_expression(fitted, "obs:subgroup")
    rng, types = np.random.default_rng(0), fitted.obs["scsc_cell_type"]
    gate = (types == "0") & (rng.random(len(types)) < 0.5)
    fitted.obs["gate"] = pd.Series("gated", fitted.obs_names[gate])
    fitted.obs["noisy"] = fitted.obs["cell_type"].where(rng.random(len(types)) < 0.9, "cell_type_1")
    edits = {
        "Name all types": {name: f"type {name}" for name in types.cat.categories},
        "Merge two types": {"1": "0"},
        "Split the largest type by a column": "gate",
        "Take a column that cuts across all states": "noisy",
    }
    rows = []
    for name, labels in edits.items():
        seconds = []
        for _ in range(3):
            adata, start = fitted.copy(), time.perf_counter()
            scsc.tl.annotate(adata, labels)
            seconds.append(time.perf_counter() - start)
        rows.append({"Edit of 30,000 cells x 2,000 genes": name, "Seconds": np.median(seconds)})
    show("annotation_speed", rows)


if __name__ == "__main__":
    run_sections(__doc__, size, annotation)
