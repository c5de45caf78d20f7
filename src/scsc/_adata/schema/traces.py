"""A two-level fit's traces, under the names that its types and subgroups now have."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.schema.effects import pool_effects, type_weights
from scsc._adata.schema.result import TwoLevelResult
from scsc._posterior.diagnostics import agreement, rhat_and_ess
from scsc._posterior.partitions import binder_draw
from scsc._posterior.subsets import evenly_spaced

_AGREEMENT_CELLS = 10_000
_DRAWS_FOR_AN_ESTIMATE = 20


class NamedTraces(NamedTuple):
    names: list[str]
    values: NDArray
    """Chains x draws x quantities."""


def named_traces(result: TwoLevelResult) -> NamedTraces:
    """Types that hold part of one of the sampler's states were never drawn, and have none."""
    if not result.posterior.has_traces:
        raise ValueError(
            f"The result under key={result.key!r} has no traces, as nothing was sampled for it. "
            "Look at those of the reference."
        )
    traces, types = result.posterior.traces, result.cell_types
    weights = type_weights(result, result.state_record.origin)
    is_split = np.count_nonzero(weights, axis=1) > 1
    drawn = types.order[~weights[is_split].any(axis=0)[types.order]]
    weights, genes = weights[:, drawn], traces.genes

    names = [f"mu[{gene},{name}]" for gene in genes for name in types.names[drawn]]
    parts = [pool_effects(traces.state_effects.astype(float), weights)]
    if traces.state_shares is not None:
        names += [f"share[{name}]" for name in types.names[drawn]]
        # Rounded, so that the share of a lone type is constant.
        parts.append((traces.state_shares @ (weights > 0).astype(float)).round(6))
    if traces.subgroup_effects is not None and result.subgroup_record.as_fitted:
        others = result.subgroups.order[result.subgroups.order > 0]
        names += [f"beta[{g},{name}]" for g in genes for name in result.subgroups.names[others]]
        parts.append(traces.subgroup_effects[..., others])
    kept = [name != "n_cell_types" or result.types_as_fitted is not None for name in traces.names]
    names += [name for name, is_kept in zip(traces.names, kept, strict=True) if is_kept]
    parts.append(traces.values[..., kept])
    shape = traces.values.shape[:2]
    return NamedTraces(names, np.dstack([part.reshape(*shape, -1) for part in parts]))


def diagnostics_of(result: TwoLevelResult) -> pd.DataFrame:
    """The table that format 1 stored, while its names hold, or else a new one."""
    traces, stored = named_traces(result), result.entries.uns.get("diagnostics")
    if stored is not None and list(stored["quantity"][:-3]) == traces.names:
        orders = result.cell_types.order, result.subgroups.order
        if all((np.diff(order) > 0).all() for order in orders):
            return stored.reset_index(drop=True)
    return diagnostics_table(traces, agreements(result))


def agreements(result: TwoLevelResult) -> dict[str, float]:
    """By partition, the lowest adjusted Rand index between two chains.

    Where the chains left no estimates of their own for these types, one draw of each stands in.
    """
    stored = dict(result.posterior.traces.agreement)
    if result.types_as_fitted is None:
        stored.pop("cell_type", None)
    if not {"cell_type", "cell_state"} <= set(stored):
        cells = evenly_spaced(len(result.draws), _AGREEMENT_CELLS)
        draws = evenly_spaced(result.draws.shape[1], len(result.posterior.traces.values))
        stored.setdefault("cell_type", agreement(list(result.type_draws(cells)[draws])))
        stored.setdefault("cell_state", agreement(list(result.draws[cells].T[draws])))
    if result.posterior.has_model:
        chains = result.posterior.subject_fit.draws
        chains = chains[:, evenly_spaced(chains.shape[1], _DRAWS_FOR_AN_ESTIMATE)]
        stored["subgroup"] = agreement([draws[binder_draw(draws)] for draws in chains])
    return {name: stored.get(name, np.nan) for name in ("cell_type", "cell_state", "subgroup")}


def diagnostics_table(traces: NamedTraces, agreements: dict[str, float]) -> pd.DataFrame:
    """R-hat and ESS per traced quantity, then the chains' agreement on each partition."""
    rhat, ess = rhat_and_ess(traces.values)
    traced = pd.DataFrame({"quantity": traces.names, "rhat": rhat, "ess": ess})
    compared = pd.DataFrame({"quantity": list(agreements), "agreement": list(agreements.values())})
    return pd.concat([traced, compared], ignore_index=True).astype({"quantity": object})
