"""Births in twelve hospitals."""

import pandas as pd
from anndata import AnnData

from scsc.datasets._download import Source, fetch

_BIRTHS = Source(
    "cran/BNPmix",
    "e7011858e87c5d47596f7eb01b647d378ad53132",
    "data/CPP.RData",
    "c77cbcccd177c89fc4224fa0ddb4cde8803047d5fa7b347f5cad726d5d77f106",
)


def cpp() -> AnnData:
    """Download 2,313 births in 12 hospitals, from the Collaborative Perinatal Project.

    The data of Longnecker et al. (2001), as the R package BNPmix distributes them. The first call
    downloads 21 kB into the user's cache folder, or the folder named by ``SCSC_CACHE``.

    Returns
    -------
    One row per birth, and no ``X``: pass ``features=["gest"]`` to :func:`scsc.tl.wdmp`. ``obs``
    holds the categories ``hosp`` and ``smoke``, and the numbers ``gest`` (weeks of gestation),
    ``dde`` (the mother's exposure to DDE) and ``weight`` (grams; missing for one birth).
    """
    import rdata

    births = rdata.read_rda(fetch(_BIRTHS))["CPP"]
    obs = pd.DataFrame(index=[str(row) for row in range(len(births))])
    for name in ("hosp", "smoke"):
        codes = pd.Categorical(births[name].astype(int).to_numpy())
        obs[name] = codes.rename_categories(str)
    for name in ("gest", "dde", "weight"):
        obs[name] = births[name].astype(float).to_numpy()
    return AnnData(obs=obs)
