import ast
import importlib
import re
import sys
from pathlib import Path

import numba
import pytest
from numba.core import event

import scsc
from scsc._mcmc import cache

FILES = {
    "__init__.py": "",
    "constants.py": "SCALE = 2",
    "unrelated.py": "",
    "tuples.py": "from collections import namedtuple\nPair = namedtuple('Pair', 'first second')",
    "shared/__init__.py": "",
    "shared/helpers.py": """
from scsc._mcmc.jit import inline
from toy.constants import SCALE

@inline
def helper(x):
    return SCALE * x + 1
""",
    "kernels.py": """
from scsc._mcmc.jit import kernel
from toy.shared import (
    helpers,
)

@kernel
def step(pair):
    return helpers.helper(pair.first)
""",
}


class Toy:
    """A package whose kernel reaches a helper, and through it a constant, in other files."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "shared").mkdir(parents=True)
        for name, text in FILES.items():
            (folder / name).write_text(text)

    def edit(self, name, old, new):
        (self.folder / name).write_text((self.folder / name).read_text().replace(old, new))

    def forget(self):
        """Leave as little of the package as a new process has."""
        for known in (sys.modules, cache._sources):
            for name in [name for name in known if name.partition(".")[0] == "toy"]:
                del known[name]
        importlib.invalidate_caches()

    def run(self, *, fresh=True):
        """The kernel's result, and whether it was compiled."""
        if fresh:
            self.forget()
        step = importlib.import_module("toy.kernels").step
        result = step(importlib.import_module("toy.tuples").Pair(10, 20))
        self.cache_folder = Path(step.stats.cache_path)
        return result, bool(step.stats.cache_misses)


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    package = Toy(tmp_path / "toy")
    assert package.run() == (21, True)
    yield package
    package.forget()


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("shared/helpers.py", "+ 1", "+ 5"), 25),
        (("constants.py", "2", "3"), 31),
        (("tuples.py", "first second", "second first"), 41),
    ],
)
def test_a_change_in_another_file_recompiles(toy, edit, expected):
    toy.edit(*edit)
    assert toy.run() == (expected, True)
    assert toy.run() == (expected, False)


def test_a_change_that_the_kernel_cannot_reach_does_not(toy):
    toy.edit("unrelated.py", "", "x = 1")
    assert toy.run() == (21, False)


def test_stale_files_are_removed(toy):
    toy.edit("kernels.py", "@kernel", "\n\n@kernel")
    toy.run()
    assert sorted(path.suffix for path in toy.cache_folder.iterdir()) == [".nbc", ".nbi"]


def test_an_upgrade_under_a_running_process_does_not_poison_the_cache(toy):
    toy.forget()
    importlib.import_module("toy.shared.helpers")
    toy.edit("shared/helpers.py", "+ 1", "+ 5")
    assert toy.run(fresh=False)[0] == 21
    assert toy.run()[0] == 25


def test_only_compiling_is_announced_and_no_listener_stays(toy, capsys):
    cache._announce_compiling.cache_clear()
    capsys.readouterr()
    toy.run()
    names = {}
    exec("def foreign(x): return x + 1", names)  # Like pynndescent's, it has no module.
    assert numba.njit(names["foreign"])(1) == 2
    assert capsys.readouterr().err == ""
    assert not any(event._registered.values())
    toy.edit("constants.py", "2", "3")
    toy.run()
    assert capsys.readouterr().err.count("compiling") == 1


def test_every_import_within_scsc_is_seen():
    for path in Path(scsc.__file__).parent.rglob("*.py"):
        text = path.read_text(encoding="utf-8")
        imported = set()
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ImportFrom):
                parent = "scsc (relative)" if node.level else node.module
                imported |= {parent, *(f"{parent}.{alias.name}" for alias in node.names)}
            elif isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
        own = {name for name in imported if re.match(r"scsc\b", name)}
        assert own <= cache._parse(text, "scsc").imports, path
