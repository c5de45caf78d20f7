"""Checks of the arguments that the public functions share."""

import math
from collections.abc import Collection, Iterable
from concurrent.futures import Executor
from numbers import Integral, Real
from typing import Any

import numpy as np

from scsc._mcmc.chains import Runner
from scsc._mcmc.threads import available_threads


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    """Return a whole number of at least ``minimum``."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value}.")
    return int(value)


def check_positive(name: str, value: Any) -> float:
    """Return a finite number above zero."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a positive number, not {value!r}.")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a value that is not one of ``choices``."""
    if np.ndim(value) or value not in list(choices):
        raise ValueError(f"{name} must be one of {list(choices)}, not {value!r}.")


def listed(names: Any) -> list[Any]:
    """None, one name or several, as a list."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [] if names is None else [names]
    return list(names)


def listed_names(argument: str, names: Any) -> list[str]:
    """The same without repeats, where they must be text."""
    given = listed(names)
    if not all(isinstance(name, str) for name in given):
        raise TypeError(f"{argument} must be a name or a list of names, not {names!r}.")
    return list(dict.fromkeys(map(str, given)))


def count_threads(n_jobs: int | None) -> int:
    return _check_jobs(n_jobs) or available_threads()


def _check_jobs(n_jobs: int | None) -> int | None:
    """As in joblib, -1 also means all cores."""
    return None if n_jobs is None or n_jobs == -1 else check_count("n_jobs", n_jobs)


def make_runner(
    n_chains: int, n_jobs: int | None, executor: Executor | None, progress: bool
) -> Runner:
    """Where the chains run. As in scanpy, ``n_jobs=-1`` also means all cores."""
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}. "
            "For a Dask cluster, pass client.get_executor()."
        )
    return Runner(check_count("n_chains", n_chains), _check_jobs(n_jobs), executor, bool(progress))


def make_rng(rng: Any) -> np.random.Generator:
    """A generator from a seed, a generator or None."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"rng must be a non-negative integer, a numpy Generator or None, not {rng!r}."
        ) from None


def without_none(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that were given, for ``uns``."""
    return {name: value for name, value in arguments.items() if value is not None}
