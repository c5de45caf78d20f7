"""Recut the stored tree of states."""

from scsc._adata.modality import Data
from scsc._adata.schema.result import read_two_level
from scsc._adata.schema.writing import store_resolution, with_types
from scsc._arguments import check_positive
from scsc.tl._cell_types import cut_levels, refreshed


def merge_states(
    adata: Data, resolution: float, *, key: str = "scsc", mod: str | None = None
) -> None:
    """Make the cell types coarser or finer, without sampling again.

    Parameters
    ----------
    adata
        The object that :func:`two_level_cluster` wrote to, with all of its cells.
    resolution
        Higher values give more types, up to one per state. The default of a fit is 1.
    key
        The ``key_added`` of the fit.
    mod
        The modality of a MuData.

    Returns
    -------
    ``None``. Rewrites ``obs["scsc_cell_type"]``, with ``obs["scsc_lineage"]`` and
    ``obs["scsc_subtype"]`` around it, and all that depends on the types: probabilities, effects,
    markers and stored tests. The labels are numbered afresh, so names and colours are dropped.
    States and subgroups stay as they are.
    """
    resolution, result = check_positive("resolution", resolution), read_two_level(adata, mod, key)
    if "cell_type_key" in result.params:
        raise ValueError(
            f"The cell types are your own labels from obs[{result.params['cell_type_key']!r}], "
            "which are never merged by a tree. Merge them with scsc.tl.annotate, or fit without "
            "cell_type_key."
        )
    if result.model == "original":
        raise ValueError(
            "Under model='original' every state is a type. Merge types with scsc.tl.annotate, or "
            "fit model='cohort'."
        )
    if not result.is_whole:
        raise ValueError(
            f"The fit had {result.cells_by_state.sum():,} cells and this object has "
            f"{result.adata.n_obs:,}. Merge states before subsetting, or fit the subset."
        )
    store_resolution(result, resolution)
    sizes = result.cells_by_state.sum(axis=0)
    levels = cut_levels(result.tree, resolution, sizes)
    levels = {level: cut for level, cut in levels.items() if result.has_level(level)}
    refreshed(with_types(result, levels)).save()
