"""Notice genes that an outer join filled with zeros for the subjects of some studies.

Biology silences genes by degrees, so for each gene that a set of subjects lacks, others are nearly
lacking. A join leaves genes of all cell types at exactly zero, and hardly any near it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from scsc._sums import Sums, sum_by

_EXPECTED = 20  # A gene is judged where this many counts are expected,
_WIDELY = 0.75  # and this share of the other subjects has it: deep reads inflate sporadic genes.
_NEARLY_ZERO = 0.1
_SETS_TO_TRY = 8
# Enough to warn of: more genes than the Y chromosome expresses, or a few that are a real share.
_MANY, _FEW, _SHARE = 25, 3, 0.02
_SEX_GENE = re.compile(
    r"XIST|TSIX|RPS4Y\d|TTTY\d+|(DDX3|EIF1A|EIF2S3|NLGN4|PRK|TMSB4|TXLNG|USP9|UT|ZF)Y|KDM5D", re.I
)


def unmeasured_genes(sums: Sums, genes: Iterable[str], subjects: Iterable[str]) -> list[str]:
    """The text of a warning, if one is due. ``genes`` names the columns of the sums."""
    gene_names, subject_names = np.array(list(genes), object), np.array(list(subjects), object)
    counts = sum_by(sums.subject, sums.counts)
    totals, depths = counts.sum(axis=0), counts.sum(axis=1)
    seen = sparse.csr_array(
        (np.ones_like(counts.data), counts.indices, counts.indptr), counts.shape
    )
    depth_seen = depths @ seen
    sets = _sets_without_genes(seen, totals * (1 - depth_seen / depths.sum()))
    within = zip(sets, sets.astype(np.int64) @ counts, (sets * depths) @ seen, strict=True)
    for lacking, observed, depth_inside in within:
        inside = lacking[sums.subject]
        if any(not set(batch[inside]) & set(batch[~inside]) for batch in sums.batch.T):
            continue  # The user has named the studies as batches.
        widely = depth_seen - depth_inside >= _WIDELY * depths[~lacking].sum()
        absent = _absent_genes(sums, inside, observed, totals - observed, widely, gene_names)
        if len(absent):
            return [
                f"{len(absent):,} genes ({_some(gene_names[absent])}) are zero in every cell of "
                f"{lacking.sum():,} subjects ({_some(subject_names[lacking])}), but well expressed "
                "in the others. An outer join leaves such zeros for genes that a study did not "
                "measure, and they can pass for subgroups or differential expression. Keep the "
                "shared genes (join='inner'), or pass the column of studies as batch_key."
            ]
    return []


def _sets_without_genes(seen: sparse.csr_array, missed: NDArray) -> NDArray:
    """The sets of subjects that the most genes are missing from, as rows of flags.

    ``missed`` holds the counts that each gene would have in the subjects that lack it.
    """
    suspects = np.flatnonzero(missed >= _EXPECTED / 2)
    # Genes that are seen in the same subjects have the same sum of these numbers.
    fingerprint = np.random.default_rng(0).integers(2**40, size=seen.shape[0]) @ seen
    _, first, n_genes = np.unique(fingerprint[suspects], return_index=True, return_counts=True)
    tried = suspects[first[np.argsort(-n_genes, kind="stable")[:_SETS_TO_TRY]]]
    return seen[:, tried].toarray().T == 0


def _absent_genes(
    sums: Sums,
    inside: NDArray,
    observed: NDArray,
    elsewhere: NDArray,
    widely: NDArray,
    names: NDArray,
) -> NDArray[np.intp]:
    """The genes that the rows ``inside`` cannot have measured, from the best expressed."""
    expected = elsewhere * (observed.sum() / max(elsewhere[observed > 0].sum(), 1))
    judged = widely & (expected >= _EXPECTED)
    n_nearly = np.sum(judged & (observed > 0) & (observed < _NEARLY_ZERO * expected))
    enough = max(min(_MANY, _SHARE * judged.sum()), _FEW, 2 * n_nearly)
    absent = np.flatnonzero(judged & (observed == 0))
    if len(absent) < enough:
        return absent[:0]
    absent = absent[[not _SEX_GENE.fullmatch(str(name)) for name in names[absent]]]
    # The markers of a type that these subjects lack are missing from the types that they have.
    shared = ~inside & np.isin(sums.label, sums.label[inside])
    if shared.any():
        absent = absent[(shared @ sums.counts)[absent] > 0]
    return absent[np.argsort(-elsewhere[absent])] if len(absent) >= enough else absent[:0]


def _some(names: NDArray) -> str:
    return ", ".join(map(str, names[:5])) + ", ..." * (len(names) > 5)
