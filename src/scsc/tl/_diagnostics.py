"""The stored table of convergence diagnostics."""

from collections.abc import Sequence

import pandas as pd
from numpy.typing import NDArray

from scsc._posterior.diagnostics import agreement, rhat_and_ess


def diagnose(
    names: Sequence[str], traces: NDArray, partitions: dict[str, list[NDArray]]
) -> pd.DataFrame:
    """R-hat and ESS per traced quantity, then the chains' agreement on each partition."""
    rhat, ess = rhat_and_ess(traces)
    traced = pd.DataFrame({"quantity": names, "rhat": rhat, "ess": ess})
    agreements = [agreement(chains) for chains in partitions.values()]
    compared = pd.DataFrame({"quantity": list(partitions), "agreement": agreements})
    return pd.concat([traced, compared], ignore_index=True).astype({"quantity": object})
