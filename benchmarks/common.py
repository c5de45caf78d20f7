"""What the benchmarks share: real data, quiet fits, tables and the command line."""

import argparse
import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score as ari

import scsc

# Some benchmarks run the tests' checks at length.
sys.path.append(str(Path(__file__).parents[1]))

TABLES = Path(__file__).parents[1] / "docs" / "tables"


def real(name):
    """A file from the folder named by SCSC_DATA."""
    return anndata.read_h5ad(Path(os.environ["SCSC_DATA"]) / f"{name}.h5ad")


def fit(adata, **options):
    """Run two_level_cluster; returns the messages of its convergence warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        scsc.tl.two_level_cluster(adata, "subject", progress=False, **options)
    return [str(w.message) for w in caught if w.category is scsc.ConvergenceWarning]


def by_subject(adata):
    return adata.obs.groupby("subject", observed=True).first()


def cell_ari(adata):
    return ari(adata.obs["cell_type"], adata.obs["scsc_cell_type"])


def subject_ari(adata, column="subgroup"):
    subjects = by_subject(adata)
    return ari(subjects[column], subjects["scsc_subgroup"])


def median_ess(adata, symbols=("mu[", "beta[")):
    table = scsc.get.diagnostics(adata)
    return table["ess"][table["quantity"].str.startswith(symbols)].median()


def in_parallel(function, tasks):
    """For runs that are not timed."""
    with ProcessPoolExecutor() as pool:
        return list(pool.map(function, *zip(*tasks, strict=True)))


def show(name, rows, digits=2):
    """Print a Markdown table, and write it to docs/tables/<name>.md for the manual to include.

    ``rows`` is a DataFrame, whose index is left out, or a list of dictionaries. ``digits`` is the
    number of decimals, or a mapping from columns to theirs.
    """
    table = pd.DataFrame(rows)
    decimals = [digits.get(column, 2) if isinstance(digits, dict) else digits for column in table]

    def cell(value, places):
        if isinstance(value, float | np.floating):
            return "" if np.isnan(value) else f"{value:.{places}f}"
        return str(value).replace("|", r"\|")

    lines = [table.columns, ["---"] * table.shape[1], *table.astype(object).to_numpy()]
    text = "".join(f"| {' | '.join(map(cell, line, decimals))} |\n" for line in lines)
    print(f"\n{name}\n\n{text}", end="", flush=True)
    TABLES.mkdir(exist_ok=True)
    (TABLES / f"{name}.md").write_text(text, encoding="utf-8")


def run_sections(description, *sections):
    """Run the sections named on the command line, or all."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=f"any of {list(by_name)}; default: all")
    chosen = parser.parse_args().sections
    if set(chosen) - set(by_name):
        parser.error(f"choose from {list(by_name)}")
    for name in chosen or by_name:
        by_name[name]()
