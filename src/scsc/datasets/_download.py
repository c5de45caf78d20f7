"""Public files, pinned by commit and hash, and cached on disk."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

_HOST = "https://raw.githubusercontent.com"
_CACHE_VARIABLE = "SCSC_CACHE"


class Source(NamedTuple):
    """A file in a GitHub repository."""

    repository: str
    commit: str
    path: str
    sha256: str


def fetch(source: Source) -> Path:
    """The cached file, downloaded first if it is absent or damaged."""
    import pooch

    folder = Path(os.environ.get(_CACHE_VARIABLE) or pooch.os_cache("scsc")).expanduser()
    name = Path(source.path).name.replace(" ", "_")
    url = f"{_HOST}/{source.repository}/{source.commit}/{quote(source.path)}"
    try:
        return Path(pooch.retrieve(url, f"sha256:{source.sha256}", name, folder))
    except OSError as error:
        raise OSError(
            f"Could not download {url}. Fetch it on another machine and save it as "
            f"{folder / name}, or set {_CACHE_VARIABLE} to a folder that holds {name}."
        ) from error
