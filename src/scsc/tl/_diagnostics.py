"""The stored table of convergence diagnostics."""

from collections.abc import Sequence

import pandas as pd
from numpy.typing import NDArray

from scsc._adata.schema.traces import NamedTraces, diagnostics_table
from scsc._posterior.diagnostics import agreement


def diagnose(
    names: Sequence[str], traces: NDArray, partitions: dict[str, list[NDArray]]
) -> pd.DataFrame:
    """R-hat and ESS per traced quantity, then the chains' agreement on each partition."""
    agreements = {name: agreement(chains) for name, chains in partitions.items()}
    return diagnostics_table(NamedTraces(list(names), traces), agreements)
