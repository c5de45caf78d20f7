"""Refuse at once what cannot fit in memory."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def memory_limit() -> int:
    """Bytes of memory that this process may use: less than the machine's in a job or container."""
    limits = (_read(path).strip() for path in _limit_files())
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


def _limit_files() -> Iterator[Path]:
    """The limits of this process's cgroups and of all above them.

    Slurm sets the limit on the job, and runs the process some levels below. A container may see
    its own cgroup as the root, and none of the folders that the path names.
    """
    for line in _read(_OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        for group in (PurePosixPath(path), *PurePosixPath(path).parents):
            if not controllers:  # Version 2.
                yield _CGROUP_ROOT.joinpath(*group.parts[1:], "memory.max")
            elif "memory" in controllers.split(","):
                yield _CGROUP_ROOT.joinpath("memory", *group.parts[1:], "memory.limit_in_bytes")


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:  # Not Linux, or a level without this limit.
        return ""


def refuse_if_too_large(n_bytes: float, what: str, way_out: str) -> None:
    """Raise a MemoryError that reads "<what> needs <size> ... <way_out>"."""
    limit = memory_limit()
    if n_bytes > limit:
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, and this process may use "
            f"{limit / 1e9:,.1f} GB. {way_out}"
        )
