"""The arguments of two_level_cluster, checked before any sampling."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._adata.counts import read_counts, read_size_factors
from scsc._adata.genes import masked_genes
from scsc._adata.inputs import CohortInput
from scsc._adata.labels import Groups, read_categories, read_groups
from scsc._adata.memory import refuse_if_too_large
from scsc._adata.modality import Data
from scsc._adata.units import read_units
from scsc._arguments import check_choice, check_count, check_positive, without_none
from scsc._cohort.result import DEFAULT_CHAINS, CohortSettings
from scsc._mcmc.chains import Runner
from scsc._priors import TwoLevelPriors, refuse_unread

_STARTS = ("many", "one")
_ORIGINAL_STATES = 15
_LARGE = 20_000  # Cells. So many pin the original model's effects down that a short chain serves.
_USUAL_STATES = 64


class Request(NamedTuple):
    """All that the models are given."""

    cohort: CohortInput
    masked: NDArray | None
    known_types: Groups | None
    """In the user's order; -1 where the label is missing."""
    start: str | NDArray
    priors: TwoLevelPriors


def checked_params(given: dict[str, Any], priors: TwoLevelPriors, n_cells: int) -> dict[str, Any]:
    """The arguments, with the model's defaults filled in."""
    check_choice("model", given["model"], ("cohort", "original"))
    if not isinstance(priors, TwoLevelPriors):
        raise TypeError(f"priors must be a scsc.TwoLevelPriors, not {type(priors).__name__}.")
    params = dict(given)
    params["resolution"] = check_positive("resolution", given["resolution"])
    for name in ("select_genes", "use_raw"):
        check_choice(name, given[name], (True, False))
        params[name] = bool(given[name])
    defaults = _defaults(given["model"], n_cells)
    for name in ("n_top_genes", "max_subgroups", *defaults):
        if given[name] is None and name in defaults:
            params[name] = defaults[name]
        else:
            params[name] = check_count(name, given[name], 0 if name == "n_warmup" else 1)
    if given["n_draws"] is None and given["model"] == "cohort":  # Fewer chains run for longer.
        params["n_draws"] *= -(-DEFAULT_CHAINS // params["n_chains"])
    _refuse_ignored(given)
    batches = bool(params["batch_key"])
    refuse_unread(priors, params["model"], batches=batches, select_genes=params["select_genes"])
    return params


def read_request(
    data: Data,
    mod: str | None,
    key: str,
    params: dict[str, Any],
    priors: TwoLevelPriors,
    mask_var: Any,
    runner: Runner,
) -> Request:
    """Read and check the columns of obs first, and the counts last, as they take the longest."""
    units, subjects = read_units(data, mod, params["subject_key"], params["batch_key"])
    if (params["n_subgroups"] or 1) > min(max(len(subjects), 1), params["max_subgroups"]):
        raise ValueError(
            f"n_subgroups={params['n_subgroups']} must not exceed the {len(subjects)} subjects or "
            f"max_subgroups={params['max_subgroups']}."
        )
    known = _read_known_types(data, mod, params["cell_type_key"])
    start = _read_start(data, mod, params["init"], params["max_states"] or _USUAL_STATES)
    if known is not None:
        _refuse_unused_search(params, known)
    source = {"layer": params["layer"], "use_raw": params["use_raw"]}
    counts = read_counts(data, mod, **source, n_jobs=runner.n_threads, progress=runner.progress)
    masked = masked_genes(counts, mask_var)
    if masked is not None and params["n_top_genes"] not in (
        CohortSettings.n_top_genes,
        len(masked),
    ):
        raise ValueError(
            "n_top_genes has no effect when mask_var, or var['highly_variable'], gives the genes. "
            "Leave it out, or pass mask_var=None to have genes chosen."
        )
    n_genes = min(counts.shape[1], params["n_top_genes"]) if masked is None else len(masked)
    n_states = len(known.names) if known else params["max_states"] or _USUAL_STATES
    _check_memory(params, counts.shape[0], n_genes, n_states, len(units))
    size_factors = read_size_factors(data, mod, params["size_factors"], counts)
    stored = without_none(params | {"priors": without_none(asdict(priors))})
    if known is not None and params["model"] == "original":
        stored["max_states"] = len(known.names)
    cohort = CohortInput(data, mod, key, stored, counts, size_factors, units, subjects)
    return Request(cohort, masked, known, start, priors)


def _defaults(model: str, n_cells: int) -> dict[str, int | None]:
    if model == "cohort":
        lengths = DEFAULT_CHAINS, CohortSettings.n_warmup, CohortSettings.n_draws
    else:
        lengths = (2, 4, 70) if n_cells >= _LARGE else (2, 12, 250)
    return dict(zip(("n_chains", "n_warmup", "n_draws"), lengths, strict=True)) | {
        "max_states": None if model == "cohort" else _ORIGINAL_STATES,
        "n_subgroups": None,
    }


def _refuse_ignored(given: dict[str, Any]) -> None:
    original, known = given["model"] == "original", given["cell_type_key"] is not None
    if original and given["batch_key"]:
        raise ValueError("The original model has no batches. Use model='cohort' with batch_key.")
    if original and given["n_subgroups"] is not None:
        raise ValueError("The original model cannot be given n_subgroups. Use model='cohort'.")
    if given["resolution"] != 1 and (original or known):
        raise ValueError(
            "resolution has no effect with model='original' or cell_type_key, which merge no "
            "states. Leave it at 1."
        )


def _refuse_unused_search(params: dict[str, Any], known: Groups) -> None:
    """With given types, only the cohort model searches, and only for the unlabelled cells."""
    original = params["model"] == "original"
    if not original and (known.codes < 0).any():
        return
    harmless: dict[str, list] = {"max_states": [None], "init": ["many"]}
    if original:  # It also starts its subgroups from "one".
        harmless = {"max_states": [_ORIGINAL_STATES], "init": list(_STARTS)}
    for name, values in harmless.items():
        if params[name] not in values:
            raise ValueError(
                f"{name} has no effect with cell_type_key, whose labels are the states. Leave one "
                "of them out."
            )


def _read_known_types(data: Data, mod: str | None, name: str | None) -> Groups | None:
    if name is None:
        return None
    types = read_categories(data, mod, name, allow_missing=True)
    if not len(types.names):
        raise ValueError(f"obs[{name!r}] has no labels. Label some cells, or drop cell_type_key.")
    if len(types.names) == len(types.codes):
        raise ValueError(
            f"obs[{name!r}] has a different value for every cell. cell_type_key must name a "
            "column of cell types."
        )
    return types


def _read_start(data: Data, mod: str | None, init: str, max_states: int) -> str | NDArray:
    """One of ``_STARTS``, or the codes of the column of that name."""
    if isinstance(init, str) and init in _STARTS:
        return init
    try:
        codes = read_groups(data, mod, init).codes
    except (KeyError, TypeError) as error:
        message = f"init must be one of {_STARTS} or a column of obs. {error.args[0]}"
        raise ValueError(message) from None
    if np.max(codes) >= 4 * max_states:
        raise ValueError(
            f"init names {codes.max() + 1:,} clusters, far more than max_states={max_states}. "
            "Start from fewer, or raise max_states."
        )
    return codes


def _check_memory(
    params: dict[str, Any], n_cells: int, n_genes: int, n_states: int, n_units: int
) -> None:
    n_chains, n_draws = params["n_chains"], params["n_draws"]
    if params["model"] == "original":
        # The search doubles the states, and holds a score per cell, tables per gene and pairs.
        n_columns = params["max_subgroups"]
        tables = 2 * n_states * (4 * n_cells + 1000 * n_genes + 32 * n_states)
        tables += 100 * n_genes * n_units + 8 * n_columns**2
        per_draw = n_cells // 4 + 4 * n_genes * (n_states + n_columns)
    else:
        # Chains see a sample of the cells, and keep a few tables by state and by unit.
        tables = 32 * n_genes * (n_states + n_units) + 32 * n_states**2
        per_draw = 200 * n_states + 8 * n_units
    refuse_if_too_large(
        n_chains * (tables + n_draws * per_draw),
        f"Sampling {n_genes:,} genes with max_states={n_states:,}, max_subgroups="
        f"{params['max_subgroups']:,}, n_chains={n_chains:,} and n_draws={n_draws:,}",
        "Lower these, or model fewer genes (n_top_genes, mask_var).",
    )
