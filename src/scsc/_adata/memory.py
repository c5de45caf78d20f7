"""Refuse at once what cannot fit in memory."""

from pathlib import Path

import psutil

# In a container or a cluster job, the limit is lower than the machine's memory.
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> int:
    """Bytes of memory that this process may use."""
    limits = [Path(path).read_text().strip() for path in _CGROUP_LIMITS if Path(path).is_file()]
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


def refuse_if_too_large(n_bytes: float, what: str, way_out: str) -> None:
    """Raise a MemoryError that reads "<what> needs <size> ... <way_out>"."""
    limit = memory_limit()
    if n_bytes > limit:
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, and this machine has "
            f"{limit / 1e9:,.1f} GB. {way_out}"
        )
