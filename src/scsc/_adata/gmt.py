"""GMT files: on each line the name of a set, a description, and its genes, between tabs."""

import os
import re
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

_FORMAT = "Each line of a GMT file holds a name, a description and genes, with tabs between them."
_WORD = re.compile(r'[^\s,;|"]+')
_WEIGHT = re.compile(r",-?\d+(\.\d*)?$")  # Enrichr's libraries write "GENE,1.0".


class _Line(NamedTuple):
    number: int
    name: str
    description: str
    genes: list[str]


def read_gmt(
    path: str | os.PathLike[str], known: set[str]
) -> tuple[dict[str, set[str]], list[str]]:
    """The sets, and the texts of warnings. ``known`` holds the object's genes, case-folded."""
    lines = _read_lines(Path(path).expanduser(), known)
    lacks_descriptions, notes = _judge_descriptions(lines, known)
    sets: dict[str, set[str]] = {}
    for line in lines:
        genes = {*line.genes, line.description} - {""} if lacks_descriptions else set(line.genes)
        if genes and sets.setdefault(line.name, genes) != genes:
            first = next(other.number for other in lines if other.name == line.name)
            raise ValueError(
                f"The set name {line.name!r} is repeated, on lines {first} and {line.number} of "
                f"{path}, with different genes. Give each set one line and a name of its own."
            )
    if not sets:
        raise ValueError(f"{path} holds no gene set. {_FORMAT}")
    return sets, notes + _joined_genes(sets, known)


def _read_lines(path: Path, known: set[str]) -> list[_Line]:
    from bs4 import UnicodeDammit

    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise ValueError(f"{path} is not plain text. Unpack it, or save it as UTF-8. {_FORMAT}")
    lines = []
    for number, row in enumerate(re.split(r"\r*\n|\r", text), 1):
        name, *fields = map(_clean, row.rstrip(",;").split("\t"))
        if any(fields):
            description, *genes = (_WEIGHT.sub("", field) for field in fields)
            lines.append(_Line(number, name, description, list(filter(None, genes))))
        elif _lists_genes(name, known):
            raise ValueError(f"Line {number} of {path} has no tabs between its genes. {_FORMAT}")
    return lines


def _clean(field: str) -> str:
    """Spreadsheets and R quote fields, and joined files have a byte-order mark at each seam."""
    return field.replace("\N{NO-BREAK SPACE}", " ").strip().strip('"\ufeff').strip()


def _lists_genes(text: str, known: set[str]) -> bool:
    """Whether a line without tabs is a set, and not a title or a comment."""
    words = _WORD.findall(text.casefold())[1:]
    return not text.startswith("#") and sum(word in known for word in words) > len(words) / 3


def _joined_genes(sets: dict[str, set[str]], known: set[str]) -> list[str]:
    """A warning if known genes are lost in fields such as "MX1, ISG15"."""
    joined = sorted(
        field
        for field in set().union(*sets.values())
        if field.casefold() not in known and not known.isdisjoint(_WORD.findall(field.casefold()))
    )
    text = f"{len(joined):,} fields of the GMT file, such as {joined[:3]}, hold more than a gene"
    return [f"{text} and match none. {_FORMAT}"] if joined else []


def _judge_descriptions(lines: list[_Line], known: set[str]) -> tuple[bool, list[str]]:
    """Whether the second column holds genes: it then names known ones as the others do."""
    # The targets of a transcription factor often have the factor as name and as description.
    doubtful = [
        line
        for line in lines
        if line.description.casefold() in known and line.description != line.name
    ]
    if not doubtful:
        return False, []
    is_known = [gene.casefold() in known for line in lines for gene in line.genes]
    lacks = len(doubtful) / len(lines) > fmean(is_known or [0]) / 2
    reading = "as genes: the description column seems to be missing" if lacks else "as descriptions"
    return lacks, [
        f"Line {doubtful[0].number} of the GMT file has the gene {doubtful[0].description!r} in "
        f"the place of its description. The second fields of all lines are read {reading}. "
        "If that is wrong, give each line a description that is no gene."
    ]
