"""Each loader on small made-up files in its makers' form, traps included."""

import gzip
import json
import os
import pickle
import shutil

import numpy as np
import pytest

from cloudvigil.core.errors import InputError, MissingDataError
from cloudvigil.data import DATASETS, load_dataset


@pytest.fixture(params=["plain", "gzipped"])
def load(request, tmp_path):
    def write_and_load(name, files):
        for relative, content in files.items():
            path = tmp_path / DATASETS[name].folder / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            content = content if isinstance(content, bytes) else content.encode()
            if request.param == "gzipped" and path.suffix in (".csv", ".txt"):
                path, content = path.with_name(f"{path.name}.gz"), gzip.compress(content)
            path.write_bytes(content)
        return load_dataset(name, tmp_path)

    return write_and_load


def server(name):
    return {
        f"train/{name}.txt": "0.1,0.2\n0.3,0.4\n",
        f"test/{name}.txt": "0.5,0.6\n0.7,0.8\n0.9,1.0\n",
        f"test_label/{name}.txt": "0\n1\n1\n",
        f"interpretation_label/{name}.txt": "1-2:2\n",
    }


def test_smd(load):
    data = load("smd", server("machine-1-10") | server("machine-1-2"))
    assert data.entities == ("machine-1-2", "machine-1-10")
    assert data["m2"][:5].tolist() == [0.2, 0.4, 0.6, 0.8, 1.0]
    assert data["split"][:5].tolist() == ["train"] * 2 + ["test"] * 3
    np.testing.assert_array_equal(data["label"][:5], [np.nan, np.nan, 0, 1, 1])
    assert data["causes"][:5].tolist() == ["", "", "", "m2", ""]
    assert data.ticks[1] == 60e9


def test_asd_as_text_has_inclusive_causes(load):
    data = load("asd", server("omi-1"))
    assert data["causes"].tolist() == ["", "", "", "m2", "m2"]
    assert data.ticks[1] == 300e9


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_asd_as_pickles(load, protocol):
    arrays = {"train": np.ones((2, 3)), "test": np.zeros((2, 3)), "test_label": np.array([0, 1])}
    files = {f"processed/omi-1_{part}.pkl": pickle.dumps(a, protocol) for part, a in arrays.items()}
    data = load("asd", files)
    assert data["m3"].tolist() == [1, 1, 0, 0]
    assert data["label"][2:].tolist() == [0, 1]


def test_a_pickle_that_holds_anything_else_is_refused(load):
    with pytest.raises(InputError, match="getcwd, which is not part of an array"):
        load("asd", {"processed/omi-1_train.pkl": pickle.dumps(os.getcwd)})


def test_jumpstarter(load):
    parts = {"train": "5,1e8\n", "test": "6,2e8\n7,3e8\n", "test_label": "0\n1\n"}
    data = load("jumpstarter", {f"Dataset2/{p}/service2.csv": text for p, text in parts.items()})
    assert (data.entities, data["m2"].tolist()) == (("service2",), [1e8, 2e8, 3e8])
    assert data["split"].tolist() == ["train", "test", "test"]
    assert (data["label"][1:].tolist(), data.ticks[1]) == ([0, 1], 300e9)


def test_cloud_monitoring_merges_repeats_and_keeps_their_anomaly(load):
    quoted = '"TimeStamp","Value","Label"\n"2020-01-01T00:00:00Z","4","0"\n'
    rows = ["00:00:00,1,0", "01:00:00,2,0", "01:00:00,4,1", "02:00:00,,0"]
    plain = "TimeStamp,Value,Label\n" + "".join(f"2020-01-01 {row}\n" for row in rows)
    data = load("cloud-monitoring", {"rate/a-01.csv": plain, "data/lag/b-01.csv": quoted})
    assert (data.entities, data["label"].tolist()) == (("a-01", "b-01"), [0, 1, 0, 0])
    np.testing.assert_array_equal(data["value"], [1, 3, np.nan, 4])


def test_the_google_machine_as_a_python_2_pickle_of_scalars(load):
    dtype = b"cnumpy\ndtype\n(S'f8'\nI0\nI1\ntR"
    half = b"S'" + b"\\x00" * 6 + b"\\xe0?'\n"
    content = b"(lcnumpy.core.multiarray\nscalar\n(" + dtype + half + b"tRa."
    assert load("google-machine", {"machine.pkl": content})["cpu"].tolist() == [0.5]


def test_a_missing_part_is_named(load):
    with pytest.raises(InputError, match=r"cannot read smd.*test.machine-1-1.txt is missing"):
        load("smd", {"train/machine-1-1.txt": "1,2\n"})


def test_bitbrains(load):
    header = (
        "Timestamp [ms];CPU cores;CPU usage [%];Memory capacity provisioned [KB];Memory usage [KB];"
        "Disk read throughput [KB/s];Disk write throughput [KB/s];"
        "Network received throughput [KB/s];Network transmitted throughput [KB/s]"
    )
    rows = [
        "1375308176;1;10;200;50;1;2;3;4",
        "1375308177;1;20;200;50;1;2;3;4",
        "1375308476;0;0;0;0;0;0;0;0",
        "1375308776;1;114;200;400;0;0;0;0",
    ]
    data = load("bitbrains", {"rnd/2013-8/7.csv": "\n".join([header, *rows]).replace(";", ";\t")})
    assert data.entities == ("rnd-7",)
    assert data.time.astype("datetime64[m]").astype(str).tolist() == [
        "2013-07-31T22:00",
        "2013-07-31T22:10",
    ]
    assert data.values.tolist() == [[15, 25, 3, 7], [114, 200, 0, 0]]


def test_nab(load):
    series = (
        "timestamp,value\n2014-01-01 00:05:00,2\n2014-01-01 00:00:00,1\n2014-01-01 00:05:00,4\n"
    )
    windows = {
        "realAWSCloudwatch/ec2.csv": [["2014-01-01 00:05:00.000000", "2014-01-01 01:00:00.000000"]]
    }
    files = {
        "data/realAWSCloudwatch/ec2.csv": series,
        "labels/combined_windows.json": json.dumps(windows),
    }
    data = load("nab-cloudwatch", files)
    assert (data["value"].tolist(), data["label"].tolist()) == ([1, 3], [0, 1])


def test_google(load, tmp_path):
    unpacked = load("google-jobs", {"GCD_VMs/vm_1_1": "1.5 20\n2.5 215\n"})
    shutil.make_archive(tmp_path / "google/GCD_VMs", "gztar", tmp_path / "google", "GCD_VMs")
    shutil.rmtree(tmp_path / "google/GCD_VMs")
    for data in (unpacked, load_dataset("google-jobs", tmp_path)):
        assert (data.entities, data["memory"].tolist()) == (("vm_1_1",), [20, 215])
    assert load("google-machine", {"machine_cpu.txt": "0.1\n0.2\n"})["cpu"].tolist() == [0.1, 0.2]


def test_ton_iot_keeps_targets_and_identifiers_out(load):
    text = "\ufeffPID,RDDSK,CMD,attack,type\n1,-,sh,1,dos\n2,5,vi,0,normal\n"
    data = load("ton-iot-disk", {"Train_test_linux_disk.csv": text})
    assert (data.metrics, list(data.categories)) == (("RDDSK",), ["CMD"])
    np.testing.assert_array_equal(data["RDDSK"], [np.nan, 5])
    assert data["label"].tolist() == ["dos", "normal"]


def test_ids2018_skips_repeated_headers_and_addresses(load):
    header = "Src IP,Dst Port,Timestamp,Flow Byts/s,Label\n"
    text = f"{header}10.0.0.1,80,02/03/2018 08:47:38,Infinity,Benign\n{header}10.0.0.2,22,x,7,Bot\n"
    data = load("cic-ids2018", {"day.csv": text})
    np.testing.assert_array_equal(data.values, [[80, np.nan], [22, 7]])
    assert data["label"].tolist() == ["normal", "Bot"]


def test_the_full_ton_iot_files(load):
    header = "ts,PID,RDDSK,DSK,CMD,label,type\n"
    rows = f"9,1,-,atop,sh,1,dos\n{header}9,2, 8K,3%,007,0,normal\n"
    files = {
        "linux_disk_1.csv": f"\ufeff{header}{rows}",
        "linux_disk_2.csv": f"{header}7,3,138.4M,0.5,,1,xss\n",
        "Train_test_linux_disk.csv": "PID,RDDSK,DSK,CMD,attack,type\n1,2,3,sh,1,dos\n",
    }
    data = load("ton-iot-disk-full", files)
    assert (data.entities, data.metrics) == (("linux_disk_1", "linux_disk_2"), ("RDDSK", "DSK"))
    np.testing.assert_array_equal(data.values, [[np.nan, np.nan], [8, np.nan], [138.4, 0.5]])
    assert data["CMD"].tolist() == ["sh", "007", ""]
    assert data["label"].tolist() == ["dos", "normal", "xss"]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_full_ids2018_files(load, monkeypatch, dtype):
    if dtype is np.float32:
        monkeypatch.setattr("cloudvigil.data.loaders.intrusion._IN_DOUBLE_PRECISION", 0)
    header = "Dst Port,Timestamp,Flow Byts/s,Label\r\n"
    rows = "80,02/03/2018 08:47:38,Infinity,Benign\r\n22,02/03/2018 01:00:00,,Bot\r\n"
    wide = f"Flow ID,Src IP,Src Port,Dst IP,{header}a-b,10.0.0.1,5,10.0.0.2,53,x,NaN,Benign\n"
    data = load("cic-ids2018", {"Friday.csv": (header + rows) * 60_000, "Tuesday.csv": wide})
    assert (data.metrics, data.lengths.tolist()) == (("Dst Port", "Flow Byts/s"), [120_000, 1])
    assert data["Dst Port"].tolist() == [80, 22] * 60_000 + [53]
    assert data["label"].tolist() == ["normal", "Bot"] * 60_000 + ["normal"]
    assert np.isnan(data["Flow Byts/s"]).all() and data.values.dtype == dtype
    assert data.time[-2:].tolist() == [119_999, 0]


@pytest.mark.parametrize("text", ["Port,Label\n1,Bot\n2", "Port,Label\n", "Port\n1\n"])
def test_a_cut_or_foreign_ids2018_file_is_named(load, text):
    with pytest.raises(InputError, match=r"day\.csv"):
        load("cic-ids2018", {"day.csv": text})


def test_nezha_follows_a_renamed_pod_and_ignores_the_corrupt_stamp(load):
    files = {}
    for day, pod in (("2022-08-22", "cart-5f-aa"), ("2022-08-23", "cart-5f-bb")):
        rows = [f"{day} 04:0{m}:19.6 +0000 UTC m=+0.11,1861140279,{pod},{m}" for m in range(6)]
        files[f"{day}/metric/{pod}_metric.csv"] = "\n".join(["Time,TimeStamp,PodName,Cpu", *rows])
        fault = {"inject_time": f"{day} 04:00:54", "inject_pod": pod, "inject_type": "cpu_consumed"}
        files[f"{day}/{day}-fault_list.json"] = json.dumps({"04": [fault]})
    data = load("nezha", files)
    assert (data.entities, data.metrics) == (("cart",), ("Cpu",))
    assert data["episode"].tolist() == [-1, 0, 0, 0, -1, -1, -1, 1, 1, 1, -1, -1]


@pytest.mark.parametrize("name", DATASETS)
def test_a_missing_set_says_how_to_get_it(name, tmp_path):
    with pytest.raises(
        MissingDataError, match=f"data fetch {name}|get it from http.* and put .+ in"
    ):
        load_dataset(name, tmp_path)


@pytest.mark.parametrize(
    ("name", "file", "times"),
    [
        ("yahoo-a1", "A1Benchmark/real_{}.csv", (1, 2)),
        ("yahoo-a2", "unpacked/A2Benchmark/synthetic_{}.csv", (1416726000, 1416729600)),
    ],
)
def test_yahoo_a1_and_a2_are_hourly(load, name, file, times):
    text = "timestamp,value,is_anomaly\n{},0.5,0\n{},9,1\n".format(*times)
    data = load(name, {file.format(10): text, file.format(2): text})
    assert [entity.split("_")[1] for entity in data.entities] == ["2", "10"]
    assert (data.metrics, data["label"].tolist()) == (("value",), [0, 1, 0, 1])
    assert data.ticks[1] - data.ticks[0] == 3600e9


@pytest.mark.parametrize("part", ["A3", "A4"])
def test_yahoo_a3_and_a4_keep_their_components_out_of_the_metrics(load, part):
    header = (
        "timestamps,value,anomaly,changepoint,trend,noise,seasonality1,seasonality2,seasonality3"
    )
    stem = f"{part}Benchmark/{part}Benchmark"
    files = {
        f"{stem}-TS1.csv": f"{header}\n1416726000,3,0,1,1,1,1,0,0\n1416729600,50,1,0,2,1,0,0,0\n",
        f"{stem}_all.csv": f"timestamps,{part}Benchmark-TS1\n1416726000,3\n",
    }
    data = load(f"yahoo-{part.lower()}", files)
    assert (data.metrics, data["value"].tolist()) == (("value",), [3, 50])
    assert (data["label"].tolist(), data["changepoint"].tolist()) == ([0, 1], [1, 0])
