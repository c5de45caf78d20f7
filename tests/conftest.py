import os
import signal
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_works():
    """A shell starts background jobs with Ctrl-C ignored, and some tests send it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    """Look up a file of real data in the folder named by SCSC_DATA, or skip the test."""

    def find(name):
        if "SCSC_DATA" not in os.environ:
            pytest.skip("SCSC_DATA is not set")
        return Path(os.environ["SCSC_DATA"]) / name

    return find
