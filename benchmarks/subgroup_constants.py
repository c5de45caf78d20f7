"""Choose the subject level's constants without one study, and score that study.

Each setting changes one constant. The subjects are grouped again from the sums of one fit.
"""

from unittest import mock

import numpy as np
from common import ari, by_subject, fit, real, run_sections, show
from ingest import batches, halves
from subgroups import COMPOSITIONS, SEEDS, composition_table, halved

from scsc._adata.units import read_units
from scsc._cohort import fit as stages
from scsc._cohort.subjects import expression, splits, views
from tests._cohort.subjects import cohorts as on_sums

ROUND = [(views, "_ROUND_DOF", 1000.0), (views, "_ROUND_PULL", 0.0), (views, "_ROUND_PULL", 1.0)]
OF_COMPOSITION = [*ROUND, (views, "_COMPOSITION_AXES", 3), (splits, "_KEPT_GAP", 1.0)]
OF_EXPRESSION = [
    (expression, "_MAX_VARIANCE", 10.0),
    (expression, "_MAX_DEVIATIONS", 100.0),
    (splits, "_EXPRESSION_LOG_ODDS", -10.0),
    (splits, "_EXPRESSION_LOG_ODDS", 0.0),
    (splits, "_LEADING_AXES", 10),
]


def _held_out(name, changes, studies, score):
    """A row of mean scores. Each study is a list of arguments to ``score``; ties go to defaults."""

    def by_study():
        return [np.mean([score(*case) for case in cases]) for cases in studies]

    scores = [by_study()]
    for change in changes:
        with mock.patch.object(*change):
            scores.append(by_study())
    scores = np.array(scores)
    chosen = (scores.sum(axis=1, keepdims=True) - scores).argmax(axis=0)
    return {
        "constants of": name,
        "defaults": scores[0].mean(),
        "worst setting": scores.mean(axis=1).min(),
        "held out": scores[chosen, np.arange(len(studies))].mean(),
    }


def _score(sums, fine_cells, truth, given=False):
    found = on_sums.fit(sums, fine_cells=fine_cells, n_subgroups=len(set(truth)) if given else None)
    return ari(truth, found.point)


def _summed(adata, truth="condition", **options):
    """The sums that a default fit hands to the subject level, and the subjects' true groups."""
    with mock.patch.object(stages, "fit_subjects", wraps=stages.fit_subjects) as spy:
        fit(adata, **options)
    names = read_units(adata, None, "subject", None)[1]
    return *spy.call_args.args[:2], by_subject(adata).assign(none=0).loc[names, truth].to_numpy()


def constants():
    tables = [[composition_table(name, seed) for seed in (1, 2, 3)] for name in COMPOSITIONS]
    rows = []
    for name, given, changes in (("", False, OF_COMPOSITION), (", given k", True, ROUND)):
        studies = [[(on_sums.sums_of_table(t), t, c, given) for t, c in draws] for draws in tables]
        rows.append(_held_out(f"composition{name}", changes, studies, _score))
    studies = [[_summed(real(name))] for name in ("tal1", "cillo_tonsil_blood", "mixology")]
    for name in ("kang_16", "liu_covid"):
        parts = [half for seed in SEEDS[:2] for half in halves(real(name), seed)]
        studies.append([_summed(half, **batches(half)) for half in parts])
    planted = halved(real("onek1k"), SEEDS[0])
    studies.append([_summed(real("onek1k"), "none"), _summed(planted, "planted")])
    show("subgroups_constants", [*rows, _held_out("expression", OF_EXPRESSION, studies, _score)])


if __name__ == "__main__":
    run_sections(__doc__, constants)
