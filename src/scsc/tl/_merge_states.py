"""Recut the stored tree of states."""

from scsc._adata.modality import Data, modality
from scsc._adata.store import read_result, write_result
from scsc.tl._arguments import check_positive
from scsc.tl._cell_types import numbered, set_cell_types, types_by_size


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
    ``None``. Rewrites ``obs["scsc_cell_type"]``, ``obs["scsc_confidence"]``,
    ``obsm["scsc_probabilities"]``, ``varm["scsc_cell_type_effects"]``, ``varm["scsc_de_*"]``,
    ``uns["scsc_markers"]``, and the composition, cell similarity, traces and diagnostics in
    ``uns["scsc"]``, and drops the types' colours. States and subgroups stay as they are.
    """
    resolution, target = check_positive("resolution", resolution), modality(adata, mod)
    result = read_result(target, key, "two_level_cluster")
    params = result.uns["params"]
    if "cell_type_key" in params:
        raise ValueError(
            f"The cell types are your own labels from obs[{params['cell_type_key']!r}], which are "
            "never merged. Merge them in that column, or fit without cell_type_key."
        )
    if params["model"] == "original":
        raise ValueError(
            "Under model='original' every state is a type. Fit model='cohort' to merge states."
        )
    if target.n_obs != result.uns["fitted_shape"][0]:
        raise ValueError(
            f"The fit had {result.uns['fitted_shape'][0]:,} cells and this object has "
            f"{target.n_obs:,}. Merge states before subsetting, or fit the subset."
        )
    state_type = types_by_size(result, resolution)
    names = numbered(state_type.max() + 1)
    set_cell_types(result, state_type, names, resolution, target.var_names, key)
    write_result(target, key, result)
