import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cloudvigil.data import DATASETS, fetch, load_dataset

FILES = {
    f"{part}/machine-1-{number}.txt": content
    for number in (2, 1)
    for part, content in {"train": b"1,2\n", "test": b"3,4\n", "test_label": b"1\n"}.items()
}


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """SMD's makers, played by a loopback server."""
    root = tmp_path / "upstream"
    for name, content in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)
    )
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}/"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setitem(DATASETS, "smd", replace(DATASETS["smd"], download_root=address))
    digests = {name: fetch.blob_id(content) for name, content in FILES.items()}
    monkeypatch.setattr(fetch, "checksums", lambda dataset: digests)
    yield root
    server.shutdown()
    server.server_close()


def test_a_fetched_set_is_listed_and_loads(cli, upstream):
    assert "missing; run `cloudvigil data fetch smd`" in cli("data", "list").out
    assert cli("data", "fetch", "smd").code == 0
    assert "data fetch smd" not in cli("data", "list").out
    assert load_dataset("smd").values.tolist() == [[1, 2], [3, 4]]
    assert cli("data", "fetch", "smd", "--all").code == 0
    assert load_dataset("smd").entities == ("machine-1-1", "machine-1-2")


@pytest.mark.parametrize(("machine", "fetched"), [("machine-1-2", 1), ("machine-1-1", 2)])
def test_a_run_fetches_the_machines_that_its_config_names(
    cli, upstream, tmp_path, machine, fetched
):
    (tmp_path / "run.yaml").write_text(
        f"datasets: {{smd: {{entities: [{machine}]}}}}\n"
        "experiments: {main: {datasets: [smd, bitbrains], models: [random], seeds: 1}}\n"
    )
    command = "run", "run.yaml", "--out", "out", "--jobs", "1"
    assert "data fetch smd" in cli(*command).err
    assert "atlarge-research.com" in cli(*command, "--fetch").err
    assert len(load_dataset("smd").entities) == fetched


def test_a_changed_file_is_not_kept_and_the_fetch_resumes(cli, upstream, tmp_path):
    (upstream / "test/machine-1-2.txt").write_bytes(b"9,9\n")
    failed = cli("data", "fetch", "smd", "--data-dir", "data")
    assert (failed.code, "checksum does not match" in failed.err) == (2, True)
    assert [path.parent.name for path in (tmp_path / "data").rglob("*.*")] == ["train"]

    (upstream / "test/machine-1-2.txt").write_bytes(FILES["test/machine-1-2.txt"])
    (upstream / "train/machine-1-2.txt").unlink()
    assert cli("data", "fetch", "smd", "--data-dir", "data").code == 0


def test_a_set_with_closed_terms_says_where_to_get_and_put_it(cli):
    refused = cli("data", "fetch", "ton-iot-disk", "--data-dir", "data")
    assert refused.code == 2
    assert "research.unsw.edu.au" in refused.err
    assert "put Train_test_linux_disk.csv in data/ton-iot" in refused.err


def test_a_blob_id_is_what_git_gives():
    assert fetch.blob_id(b"hello\n") == "ce013625030ba8dba906f756967f9e9ca394464a"


@pytest.mark.parametrize("name", [name for name, known in DATASETS.items() if known.download_root])
def test_the_shipped_checksums_cover_what_the_loader_looks_for(name, tmp_path):
    for path, digest in fetch.checksums(DATASETS[name]).items():
        assert len(bytes.fromhex(digest)) == 20
        (DATASETS[name].path(tmp_path) / path).parent.mkdir(parents=True, exist_ok=True)
        (DATASETS[name].path(tmp_path) / path).touch()
    assert DATASETS[name].present(tmp_path)
