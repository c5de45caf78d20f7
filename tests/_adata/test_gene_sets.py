import gzip

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

from scsc._adata.gene_sets import read_gene_sets

GENES = ["ISG15", "MX1", "STAT1", "CD3E", "C1orf43", "Dl", "dl"]
SETS = {"Réponse à l’IFN": {"ISG15", "MX1", "STAT1"}, "T cells": {"CD3E", "C1orf43"}}  # noqa: RUF001
ROWS = [[name, "gènes, etc.", *sorted(genes), "ABSENT"] for name, genes in SETS.items()]


def text(rows=ROWS, between="\t", end="\n"):
    return "".join(between.join(row) + end for row in rows)


def read(gene_sets, tested=GENES):
    adata = AnnData(np.zeros((1, len(GENES))), var=pd.DataFrame(index=GENES))
    return read_gene_sets(gene_sets, adata, None, set(tested))


@pytest.fixture
def read_file(tmp_path):
    def write_and_read(content):
        path = tmp_path / "any name.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path)

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        *(text().encode(code) for code in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")),
        *(text(end=end) for end in ("\r\n", "\r", "\t\t\t\n", ",,\n", "\n\n\t\t\n", "\n\ufeff")),
        *(text(between=between) for between in (" \t ", "\t\t", "\xa0\t")),
        text([[f'"{field}"' for field in row] for row in ROWS]),
        text([[row[0], "", *(f"{gene},1.0" for gene in row[2:])] for row in ROWS]),
        "Pathways of the year\n# MX1 and ISG15\n" + text() + "empty\tna\n",
        text() + text(),
        text().replace(" ", "\xa0"),
    ],
    ids=lambda _: "",
)
def test_files_as_people_save_them(read_file, content):
    assert read_file(content) == SETS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (text([*ROWS, ["T cells", "", "MX1"]]), "'T cells' is repeated, on lines 2 and 3"),
        (text(between=","), "Line 1 .* no tabs"),
        (text() + "third na MX1 ISG15", "Line 3 .* no tabs"),
        (gzip.compress(text().encode(), mtime=0), "not plain text"),
        ("", "no gene set"),
        ("mouse\tna\tIfi27l2a", "Ifi27l2a.* same species"),
    ],
    ids=lambda _: "",
)
def test_files_that_cannot_be_read_say_why(read_file, content, cause):
    with pytest.raises(ValueError, match=cause):
        read_file(content)


def test_genes_that_share_a_field_are_reported(read_file):
    with pytest.warns(UserWarning, match="'MX1, ISG15'.* more than a gene"):
        read_file(text([*ROWS, ["third", "na", "MX1, ISG15"]]))


def test_a_missing_description_column_loses_no_gene(read_file):
    with pytest.warns(UserWarning, match="description column seems to be missing"):
        assert read_file(text([[row[0], *row[2:]] for row in ROWS])) == SETS


def test_a_description_that_is_a_gene_is_no_member(read_file):
    assert read_file("STAT1\tSTAT1\tMX1") == {"STAT1": {"MX1"}}
    with pytest.warns(UserWarning, match="Line 3 .* read as descriptions"):
        sets = read_file(text([*ROWS, ["targets", "STAT1", "MX1"]]))
    assert sets == SETS | {"targets": {"MX1"}}


def test_another_letter_case_is_matched_unless_it_means_another_gene():
    with pytest.warns(UserWarning, match="2 genes .* letter case"):
        sets = read({"a": ["C1ORF43", "Isg15", "MX1", "DL"], "b": ["dl"]}, GENES[:-1])
    assert sets == {"a": {"C1orf43", "ISG15", "MX1"}, "b": set()}


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_decouplers_tables(dtype):
    pairs = [(name, gene) for name, genes in SETS.items() for gene in genes]
    table = pd.DataFrame([*pairs, pairs[0], ("T cells", None)], columns=["source", "target"])
    assert read(table.astype(dtype).assign(weight=-1.0)) == SETS
    with pytest.raises(ValueError, match=r"'source' .* has \['geneset', 'target'\]"):
        read(table.rename(columns={"source": "geneset"}))


@pytest.mark.parametrize("gene_sets", [GENES, {"a": "MX1"}, {"a": 1}, None])
def test_other_things_are_refused(gene_sets):
    with pytest.raises(TypeError, match="gene_sets must be"):
        read(gene_sets)
