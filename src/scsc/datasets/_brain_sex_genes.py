"""Sex genes on brain arrays from three labs."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scsc.datasets._download import Source, fetch

_ARRAYS = Source(
    "min110/mislabeled.samples.identification",
    "5ad43b46ae755224164dd4782c430f30df5ed08f",
    "output/GPL96 all information.csv",
    "f5bfd08353b8548baf9296b64bf9b88e9029652e7c037d646fbc3baac9a14c99",
)
_STUDIES = ("stanley_altarA", "stanley_bahn", "stanley_kato")


def brain_sex_genes() -> AnnData:
    """Download the expression of sex genes on brain arrays of 105 subjects, from three labs.

    The values are those of Toker et al. (2016); one array disagrees with its recorded sex. The
    first call downloads 0.3 MB into the user's cache folder, or the folder named by ``SCSC_CACHE``.

    Returns
    -------
    Log2 intensities of 299 arrays x 4 probes (two of XIST, one each of KDM5D and RPS4Y1). ``obs``
    holds ``subject``, the recorded ``sex``, ``lab``, and ``sex_call_toker``, the sex that the
    authors inferred from these probes.
    """
    table = pd.read_csv(fetch(_ARRAYS), index_col=0)
    table = table[table["dataset"].isin(_STUDIES)]
    obs = pd.DataFrame(
        {
            "subject": table["sampleID"].str.extract(r"_(A-\d+)", expand=False),
            "sex": table["G.check"],
            "lab": table["dataset"].str.removeprefix("stanley_"),
            "sex_call_toker": table["G.kmean"],
        }
    )
    probes = table.filter(regex=r"_at_\d+$")
    var = pd.DataFrame(index=probes.columns.str.replace(r"_\d+$", "", regex=True))
    return AnnData(probes.to_numpy(np.float32), obs.astype("category"), var)
