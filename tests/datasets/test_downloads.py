import gc
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import scsc
from scsc.datasets import _download

CONTENT = b"a,b\n1,2\n"
SOURCE = _download.Source("lab/study", "abc", "out/a b.csv", hashlib.sha256(CONTENT).hexdigest())
ADDRESS = "/lab/study/abc/out/a b.csv"
PUBLISHED = {
    "ifnb_2800.rda": "/Wang-Cankun/iris3api/ec6b742f9f42dc4f1a40a392ddfe8d3610ab9e63/data/",
    "CPP.RData": "/cran/BNPmix/e7011858e87c5d47596f7eb01b647d378ad53132/data/",
    "GPL96 all information.csv": (
        "/min110/mislabeled.samples.identification/5ad43b46ae755224164dd4782c430f30df5ed08f/output/"
    ),
    **dict.fromkeys(
        ["ye1.ctrl.8.10.sm.best", "ye2.stim.8.10.sm.best"],
        "/yelabucsf/demuxlet_paper_code/ec493d3a4fdb78a1141588c196358dfab1030935/fig3/",
    ),
}


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """The files, by address, of a loopback server that stands in for GitHub."""
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = files.get(unquote(self.path), b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setattr(_download, "_HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("SCSC_CACHE", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield files
        server.shutdown()


@pytest.fixture
def published(served, real_data):
    for name, folder in PUBLISHED.items():
        served[folder + name] = (real_data("sources") / name.replace(" ", "_")).read_bytes()


def test_a_second_call_reads_the_cache(served):
    served[ADDRESS] = CONTENT
    path = _download.fetch(SOURCE)
    served.clear()
    assert _download.fetch(SOURCE) == path
    assert path.read_bytes() == CONTENT


def test_a_damaged_copy_is_replaced(served):
    served[ADDRESS] = CONTENT
    _download.fetch(SOURCE).write_bytes(b"cut short")
    assert _download.fetch(SOURCE).read_bytes() == CONTENT


def test_a_wrong_download_is_not_kept(served, tmp_path):
    served[ADDRESS] = b"another file"
    with pytest.raises(ValueError, match="SHA256"):
        _download.fetch(SOURCE)
    assert not list((tmp_path / "cache").iterdir())


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # pooch leaves a failed response open.
def test_a_failed_download_says_which_file_to_put_where(tmp_path):
    wanted = tmp_path / "cache" / "a_b.csv"
    with pytest.raises(OSError, match=r"out/a%20b\.csv") as error:
        _download.fetch(SOURCE)
    assert str(wanted) in str(error.value)
    del error
    gc.collect()
    wanted.write_bytes(CONTENT)
    assert _download.fetch(SOURCE).samefile(wanted)


@pytest.mark.usefixtures("published")
@pytest.mark.parametrize(
    ("load", "name"),
    [
        pytest.param(scsc.datasets.kang, "kang_16.h5ad", marks=pytest.mark.slow),
        (scsc.datasets.brain_sex_genes, "array_brain.h5ad"),
    ],
)
def test_loaders_rebuild_the_reference_files(load, name, real_data, tmp_path):
    load().write_h5ad(tmp_path / name)
    loaded, expected = ad.read_h5ad(tmp_path / name), ad.read_h5ad(real_data(name))
    assert (loaded.X != expected.X).sum() == 0
    assert list(loaded.var_names) == list(expected.var_names)
    pd.testing.assert_frame_equal(loaded.obs.astype(str), expected.obs.astype(str))


@pytest.mark.usefixtures("published")
def test_cpp_matches_the_reference_table(real_data, tmp_path):
    scsc.datasets.cpp().write_h5ad(tmp_path / "cpp.h5ad")
    births, expected = ad.read_h5ad(tmp_path / "cpp.h5ad").obs, pd.read_csv(real_data("cpp.csv"))
    assert list(births["hosp"].cat.categories) == [str(number) for number in range(1, 13)]
    np.testing.assert_allclose(births[list(expected)].astype(float), expected)
