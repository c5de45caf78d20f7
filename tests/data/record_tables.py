"""Record what the getters give for a saved file, with the release that wrote it installed.

The argument is the file's stem, such as format_2.
"""

import gzip
import json
import sys
from pathlib import Path

import anndata

import scsc

TWO_LEVEL = [
    ["subjects"],
    ["composition"],
    ["composition", "subject"],
    ["similarity", "subject"],
    ["similarity", "cell"],
    ["differential_expression", "subgroup"],
    ["differential_expression", "cell_type"],
    ["differential_composition", "subgroup"],
    ["trace"],
    ["diagnostics"],
]
WDMP = [["composition"], ["trace"], ["diagnostics"], ["psi"]]
CALLS = {
    "scsc": [*TWO_LEVEL, ["differential_expression", "arm"], ["differential_composition", "arm"]],
    "original": TWO_LEVEL,
    "wdmp": [*WDMP, ["similarity", "cell"], ["density", list(range(-3, 14, 2))]],
    "genes": [*WDMP, ["similarity", "gene"]],
}

folder, stem, records = Path(__file__).parent, sys.argv[1], []
if stem != "format_1":
    CALLS["scsc"] += [["cell_types"], ["subject_axes"]]
adata = anndata.read_h5ad(folder / f"{stem}.h5ad")
for key, calls in CALLS.items():
    for getter, *arguments in calls:
        table = getattr(scsc.get, getter)(adata, *arguments, key=key)
        table = table.astype(dict.fromkeys(table.select_dtypes("float"), "float32"))
        columns = {str(name): column.tolist() for name, column in table.items()}
        call = {"key": key, "getter": getter, "arguments": arguments}
        records.append(call | {"index": list(map(str, table.index)), "columns": columns})
(folder / f"{stem}_tables.json.gz").write_bytes(
    gzip.compress(json.dumps(records).encode(), mtime=0)
)
