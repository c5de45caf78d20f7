"""Record what the getters give for format_1.h5ad. Run it with scsc 0.1.0 installed."""

import gzip
import json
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

folder, records = Path(__file__).parent, []
adata = anndata.read_h5ad(folder / "format_1.h5ad")
for key, calls in CALLS.items():
    for getter, *arguments in calls:
        table = getattr(scsc.get, getter)(adata, *arguments, key=key)
        table = table.astype(dict.fromkeys(table.select_dtypes("float"), "float32"))
        columns = {str(name): column.tolist() for name, column in table.items()}
        call = {"key": key, "getter": getter, "arguments": arguments}
        records.append(call | {"index": list(map(str, table.index)), "columns": columns})
(folder / "format_1_tables.json.gz").write_bytes(
    gzip.compress(json.dumps(records).encode(), mtime=0)
)
