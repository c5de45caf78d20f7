"""Run tests on a result's sums, and store them with all that follows from them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from scsc._adata.design import fitted_design
from scsc._adata.markers import marker_tables
from scsc._adata.schema.differential import FITTED, store_test, stored_credible, stored_designs
from scsc._adata.schema.effects import store_subgroup_effects
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.writing import store_markers
from scsc._differential.credible import credible_intervals
from scsc._differential.result import REST, Design, DifferentialTest, GeneIntervals
from scsc._differential.summary import shared_effects
from scsc._mcmc.threads import available_threads


def refresh_tests(result: TwoLevelResult, n_threads: int | None) -> None:
    """Compute the markers and every stored test afresh, for the current types and subgroups."""
    designs, n_threads = stored_designs(result), n_threads or available_threads()
    for groupby in FITTED:
        designs[groupby] = _renewed(result, groupby, designs.get(groupby))
    if designs["cell_type"].reference != REST:
        add_test(result, replace(designs["cell_type"], reference=REST), n_threads)
    for design in designs.values():
        add_test(result, design, n_threads)


def add_test(result: TwoLevelResult, design: Design, n_threads: int) -> None:
    """Replace what the result holds for the design's grouping."""
    from scsc._differential.run import run_test

    test = DifferentialTest(design, intervals=_credible(result, design))
    if test.intervals is None or design.groupby != "cell_type":
        found = run_test(
            result.type_sums,
            design,
            result.n_types,
            batch_names=[str(name) for name in result.params["batch_key"]],
            n_threads=n_threads,
        )
        test = replace(found, intervals=test.intervals)
    store_test(result, test)
    if test.genes is None:
        return
    if design.groupby == "cell_type" and design.reference == REST:
        store_markers(result, marker_tables(result, test.genes.evidence, n_threads))
    if design.groupby == "subgroup" and stored_credible(result) is None:
        effects = shared_effects(test.genes, design.reference, len(result.subgroups))
        store_subgroup_effects(result, effects)


def _renewed(result: TwoLevelResult, groupby: str, old: Design | None) -> Design:
    """The old design's options on the current labels. A reference that may be gone is reset."""
    if old is None:
        return fitted_design(result, groupby, np.ones(len(result.subgroup_of_subject), bool))
    new = fitted_design(result, groupby, old.group >= 0)
    if groupby == "subgroup" and np.array_equal(new.group, old.group):
        return old
    return replace(old, group=new.group, reference=new.reference, any_of=None)


def _credible(result: TwoLevelResult, design: Design) -> GeneIntervals | None:
    """Wu and Luo's rule, for the comparisons that the original model's draws still cover."""
    credible = stored_credible(result)
    if design.groupby not in FITTED or design.reference == REST or credible is None:
        return None
    if design.groupby == "cell_type":
        codes, groups = result.types_as_fitted, np.arange(result.n_types)
    else:
        codes = np.arange(len(result.subgroups))
        replicated = np.bincount(design.group[design.group >= 0], minlength=len(codes)) > 1
        groups = codes[replicated & replicated[design.reference]]
    groups = groups[groups != design.reference]
    if codes is None or not len(groups):
        return None
    summaries = getattr(credible, design.groupby)
    return credible_intervals(summaries, credible.genes, design, groups, codes)
