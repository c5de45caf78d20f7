"""Blood cells of eight donors, with and without interferon."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsc.datasets._download import Source, fetch

_COUNTS = Source(
    "Wang-Cankun/iris3api",
    "ec6b742f9f42dc4f1a40a392ddfe8d3610ab9e63",
    "data/ifnb_2800.rda",
    "e81d90bac3f120583b171655412c3866bb6ac9ca73c219e7ffa584be9b709c6f",
)
_DEMUXLET = "yelabucsf/demuxlet_paper_code", "ec493d3a4fdb78a1141588c196358dfab1030935"
_DONOR_CALLS = {
    "ctrl": Source(
        *_DEMUXLET,
        "fig3/ye1.ctrl.8.10.sm.best",
        "2eb8556fa52ed03b598463ac844af68e09492d963960e4c260503fad6b00c393",
    ),
    "stim": Source(
        *_DEMUXLET,
        "fig3/ye2.stim.8.10.sm.best",
        "dbed385727f880920a35acf82e3354161ca51a00bddeea4e7fac6fcdde73dfb5",
    ),
}


def kang() -> AnnData:
    """Download blood cells of 8 donors, untreated and treated with interferon beta.

    A subsample of Kang et al. (2018), with the cell types assigned by the Seurat team. The first
    call downloads 7 MB into the user's cache folder, or the folder named by ``SCSC_CACHE``.

    Returns
    -------
    Raw counts of 2,792 cells x 14,053 genes. ``obs`` holds ``subject`` (a donor under one
    condition, 16 in all), ``donor``, ``condition`` (``"ctrl"`` or ``"stim"``) and ``cell_type``.
    """
    import rdata

    calls = pd.concat(
        {
            condition: pd.read_table(fetch(source), index_col="BARCODE")["BEST"]
            for condition, source in _DONOR_CALLS.items()
        }
    )
    (stored,) = rdata.read_rda(fetch(_COUNTS)).values()
    expression, cells = stored["expr"], stored["meta"]
    condition = cells["sample"].astype(str).str.lower().to_numpy(object)
    barcodes = cells.index.str[:14] + "-1"
    call = calls.reindex(pd.MultiIndex.from_arrays([condition, barcodes]))
    donor = call.str.removeprefix("SNG-").to_numpy(object)
    singlet = call.str.startswith("SNG-", na=False).to_numpy(bool)
    obs = pd.DataFrame(
        {"donor": donor, "condition": condition, "cell_type": cells["cell_type"].tolist()},
        index=[str(name) for name in cells.index],
    )[singlet]
    obs.insert(0, "subject", obs["condition"] + "_" + obs["donor"])
    counts = sparse.csr_matrix(expression.to_numpy().T, dtype=np.int32)[singlet]
    genes = pd.DataFrame(index=expression[expression.dims[0]].to_numpy().tolist())
    return AnnData(counts, obs.astype("category"), genes)
