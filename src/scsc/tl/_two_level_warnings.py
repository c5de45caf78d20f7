"""Reasons to doubt a two-level fit, each with what to do."""

import numpy as np
import pandas as pd

from scsc._adata.store import Result

_LEAST_AGREEMENT = 0.75
_LARGEST_RHAT = 1.1


def convergence_problems(result: Result) -> list[str]:
    params, table = result.uns["params"], result.uns["diagnostics"].set_index("quantity")
    problems = []
    for partition, cure in (
        ("cell_type", "Look at the confidence, try a lower resolution or more chains"),
        ("subgroup", "Look at the subject similarity, and run more or longer chains"),
    ):
        if (agreement := table.loc[partition, "agreement"]) < _LEAST_AGREEMENT:
            name = partition.replace("_", " ")
            problems.append(f"The chains disagree on the {name}s (ARI {agreement:.2f}). {cure}.")
    rhat, n_genes = table["rhat"], len(result.uns["state_trace"]["genes"])
    # Types count by their cells: a handful of odd cells need not be a type in every chain.
    type_sizes = np.tile(np.bincount(pd.Categorical(result.obs["cell_type"]).codes), n_genes)
    for symbol, name, weights in (("mu[", "cell-type", type_sizes), ("beta[", "subgroup", None)):
        values = np.nan_to_num(rhat[rhat.index.str.startswith(symbol)].to_numpy(), nan=1)
        median = (
            np.quantile(values, 0.5, weights=weights, method="inverted_cdf") if len(values) else 1
        )
        if median > _LARGEST_RHAT:
            problems.append(
                f"The chains disagree on the {name} effects (median R-hat {median:.2f}). "
                "Raise n_warmup and n_draws."
            )

    # A cohort's states tile continua and may use any number, so there only the types count.
    for slot, bound, n_items in (
        ("n_cell_types", "max_states", len(result.obs["cell_type"])),
        ("n_subgroups", "max_subgroups", len(result.uns["subjects"])),
    ):
        is_given = slot == "n_cell_types" and "cell_type_key" in params
        at_bound = np.sum(result.uns[slot][params[bound] :]) > 0.5
        if at_bound and 1 < params[bound] < n_items and not is_given:
            advice = ", or use model='cohort'" if params["model"] == "original" else ""
            problems.append(f"The fit reached {bound}={params[bound]}. Raise it{advice}.")
    return problems
