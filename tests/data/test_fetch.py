import hashlib
import pickle
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from cloudvigil.data import DATASETS, catalogue, load_dataset

FILES = {
    "train/machine-1-1.txt": b"1,2\n",
    "test/machine-1-1.txt": b"3,4\n",
    "test_label/machine-1-1.txt": b"1\n",
}


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """SMD's makers, played by a loopback server."""
    root = tmp_path / "upstream"
    for name, content in FILES.items():
        (root / name).parent.mkdir(parents=True)
        (root / name).write_bytes(content)
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)
    )
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}/"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setitem(DATASETS, "smd", replace(DATASETS["smd"], download_root=address))
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
    monkeypatch.setattr(catalogue, "checksums", lambda dataset: digests)
    yield root
    server.shutdown()
    server.server_close()


def test_a_fetched_set_is_listed_and_loads(cli, upstream):
    assert "missing; run `cloudvigil data fetch smd`" in cli("data", "list").out
    assert cli("data", "fetch", "smd").code == 0
    assert "data fetch smd" not in cli("data", "list").out
    assert load_dataset("smd").values.tolist() == [[1, 2], [3, 4]]


def test_a_changed_file_is_not_kept_and_the_fetch_resumes(cli, upstream, tmp_path):
    (upstream / "test/machine-1-1.txt").write_bytes(b"9,9\n")
    failed = cli("data", "fetch", "smd", "--data-dir", "data")
    assert (failed.code, "checksum does not match" in failed.err) == (2, True)
    assert [path.parent.name for path in (tmp_path / "data").rglob("*.*")] == ["train"]

    (upstream / "test/machine-1-1.txt").write_bytes(FILES["test/machine-1-1.txt"])
    (upstream / "train/machine-1-1.txt").unlink()
    assert cli("data", "fetch", "smd", "--data-dir", "data").code == 0


def test_a_set_with_closed_terms_says_where_to_get_and_put_it(cli):
    refused = cli("data", "fetch", "ton-iot-disk", "--data-dir", "data")
    assert refused.code == 2
    assert "research.unsw.edu.au" in refused.err
    assert "put Train_test_linux_disk.csv in data/ton-iot" in refused.err


def test_a_pickles_checksum_is_of_its_values():
    values = np.array([[0.49, 0.5]])
    same = [pickle.dumps(values, 3), pickle.dumps(values.astype("float32"), 4)]
    digests = [
        catalogue.checksum("a.pkl", content) for content in [*same, pickle.dumps(values + 0.01)]
    ]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize("name", [name for name, known in DATASETS.items() if known.download_root])
def test_the_shipped_checksums_cover_what_the_loader_looks_for(name, tmp_path):
    for path, digest in catalogue.checksums(DATASETS[name]).items():
        assert len(bytes.fromhex(digest)) == 32
        (DATASETS[name].path(tmp_path) / path).parent.mkdir(parents=True, exist_ok=True)
        (DATASETS[name].path(tmp_path) / path).touch()
    assert DATASETS[name].present(tmp_path)
