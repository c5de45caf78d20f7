import subprocess
import sys

SLOW = {
    "arviz_stats",
    "gseapy",
    "matplotlib.pyplot",
    "mudata",
    "numba",
    "pooch",
    "rdata",
    "scanpy",
    "scipy.cluster",
    "scipy.optimize",
    "scipy.stats",
    "sklearn",
}


def test_importing_scsc_loads_no_slow_module():
    script = "import sys, anndata; known = set(sys.modules); import scsc; "
    script += "print(*set(sys.modules) - known)"
    added = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "scsc.tl" in added
    assert SLOW.intersection(added) == set()
