"""Results of earlier formats, brought up to date as they are read. The object is not changed."""

from scsc._adata.store import Result


def migrate(result: Result) -> None:
    """Bring a result that has just been read to the current format."""
    if result.uns["format_version"] == 1 and result.uns["params"]["tool"] == "wdmp":
        _wdmp(result)


def _wdmp(result: Result) -> None:
    """Format 2 holds all that format 1 did."""
