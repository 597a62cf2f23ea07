"""Every way of saving one fleet gives the same telemetry, or an error that names the cause."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cloudvigil as cv
from cloudvigil.core.errors import InputError
from cloudvigil.data.csv_files import write_csv
from cloudvigil.data.reading import ReadOptions, options, read_files

TIMES = pd.date_range("2025-01-12 23:50", periods=8, freq="5min", tz="UTC")
FLEET = pd.DataFrame(
    {
        "entity": np.repeat(["web-01", "köln-02"], 8),
        "time": TIMES.append(TIMES),
        "cpu": np.arange(16) * 1.25 + 0.5,
        "memory": np.arange(16) * 512.5 + 900,
    }
)
LONG = FLEET.melt(["entity", "time"], var_name="metric")
CSV = FLEET.to_csv(index=False)


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, name="fleet.csv", **given):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cv.read(tmp_path / name, **given)

    return save_and_read


def assert_fleet(data, expected=FLEET):
    def ordered(frame):
        frame = frame.assign(time=frame["time"].dt.as_unit("ns"))
        return frame.sort_values(["entity", "time"]).reset_index(drop=True)[expected.columns]

    assert set(data.metrics) == set(expected.columns[2:])
    pd.testing.assert_frame_equal(ordered(data.to_frame()), ordered(expected))


def timed(layout):
    return FLEET.assign(time=FLEET["time"].dt.strftime(layout)).to_csv(index=False)


def by_series(legend):
    names = [legend.format(*key) for key in zip(LONG["entity"], LONG["metric"], strict=True)]
    return LONG.assign(Series=names)


def by_column(legend):
    return by_series(legend).pivot(index="time", columns="Series", values="value").to_csv()


def prometheus():
    result = [
        {
            "metric": {"__name__": metric, "instance": vm, "job": "node"},
            "values": [[t.timestamp(), str(v)] for t, v in rows[["time", "value"]].to_numpy()],
        }
        for (vm, metric), rows in LONG.groupby(["entity", "metric"])
    ]
    return {"status": "success", "data": {"resultType": "matrix", "result": result}}


def cloudwatch():
    results = [
        {
            "Id": f"m{number}",
            "Label": f"{vm} {metric}",
            "Timestamps": [time.isoformat() for time in rows["time"]],
            "Values": list(rows["value"]),
            "StatusCode": "Complete",
        }
        for number, ((vm, metric), rows) in enumerate(LONG[::-1].groupby(["entity", "metric"]))
    ]
    return {"MetricDataResults": results}


SECONDS = FLEET["time"].map(pd.Timestamp.timestamp).astype(int)
HEADER, *ROWS = CSV.splitlines(keepends=True)
SPELLINGS = {
    "clean": CSV,
    "gzip": gzip.compress(CSV.encode()),
    "parquet": FLEET.to_parquet(),
    "parquet with an index": FLEET.set_index(["entity", "time"]).to_parquet(),
    "tabs": FLEET.to_csv(index=False, sep="\t"),
    "semicolon and tab": CSV.replace(",", ";\t"),
    "decimal commas": FLEET.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FLEET.to_csv(index=False, decimal=","),
    "thousands": FLEET.assign(memory=FLEET["memory"].map("{:,.1f}".format)).to_csv(index=False),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "utf-16": FLEET.to_csv(index=False, sep="\t").encode("utf-16"),
    "windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "titles": "Fleet report, January\n\nDate:,2025-01-13,,\n" + CSV,
    "blank rows": HEADER + "\n,,,\n".join(ROWS) + "\n \n",
    "header again": HEADER + "".join(ROWS[:5]) + HEADER + "".join(ROWS[5:]),
    "other names": " Host , Timestamp [ms],cpu,memory\n" + "".join(ROWS),
    "unknown names": "Rechner,Zeit,cpu,memory\n" + "".join(ROWS),
    "index column": FLEET.to_csv(),
    "trailing delimiter": CSV.replace("\n", ",\n"),
    "newest first": FLEET[::-1].to_csv(index=False),
    "rows twice": CSV + "".join(ROWS),
    "zoneless": timed("%Y-%m-%d %H:%M:%S"),
    "offset": FLEET.assign(time=FLEET["time"].dt.tz_convert("Asia/Kolkata")).to_csv(index=False),
    "go": timed("%Y-%m-%d %H:%M:%S.000 +0000 UTC m=+0.11"),
    "day first": timed("%d/%m/%Y %H:%M"),
    "month first": timed("%m/%d/%y %I:%M %p"),
    "month by name": timed("%d %b %Y %H:%M"),
    "midnight without hour": timed("%d.%m.%Y %H:%M").replace(" 00:00", ""),
    "date and time": timed("%Y-%m-%d@%H:%M").replace("@", ",").replace("time", "date,time"),
    "seconds": FLEET.assign(time=SECONDS).to_csv(index=False),
    "milliseconds": FLEET.assign(time=SECONDS * 1000).to_csv(index=False),
    "spreadsheet days": FLEET.assign(time=SECONDS / 86_400 + 25_569).to_csv(index=False),
    "row per reading": LONG.to_csv(index=False),
    "old grafana": by_series("{1}(hostname={0},)")[["Series", "time", "value"]].to_csv(
        index=False, sep=";"
    ),
    "column per series": by_column('{1}{{instance="{0}", job="node"}}'),
    "column per legend": by_column("{0} - {1}"),
    "prometheus": json.dumps(prometheus()),
    "prometheus list": json.dumps(prometheus()["data"]["result"]).encode("utf-16"),
    "cloudwatch": json.dumps(cloudwatch()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_clean_fleet(read, spelling):
    assert_fleet(read(SPELLINGS[spelling]))


def test_a_folder_holds_one_vm_per_file(tmp_path):
    for vm, rows in FLEET.groupby("entity"):
        rows.drop(columns="entity").to_csv(tmp_path / f"{vm}.csv.gz", index=False)
    (tmp_path / "labels.json").write_text('{"a": 1}')
    (tmp_path / "LICENSE.txt").write_text("MIT")
    assert_fleet(cv.read(tmp_path))


def test_files_of_one_metric_each_are_joined(tmp_path):
    for metric in ("cpu", "memory"):
        FLEET.pivot(index="time", columns="entity", values=metric).to_csv(
            tmp_path / f"{metric}.csv"
        )
    assert_fleet(cv.read([tmp_path / "cpu.csv", tmp_path / "memory.csv"]))


def test_jitter_between_metrics_does_not_split_rows(read):
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-2, 3, len(LONG)), unit="s")
    assert_fleet(read(LONG.assign(time=LONG["time"] + jitter).to_csv(index=False)))


def test_files_without_header_time_or_vm(read):
    assert_fleet(read("".join(ROWS)), FLEET.rename(columns={"cpu": "2", "memory": "3"}))
    data = read("0.5,1\n0.25,2\n")
    assert (data.entities, data.dated, data.values.tolist()) == (
        ("vm",),
        False,
        [[0.5, 1], [0.25, 2]],
    )
    assert read("cpu\n1.5\n2.5\n")["cpu"].tolist() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "", "-", "null", "NaN", "Infinity", "-inf"], [1] + [np.nan] * 6),
        (["12.5%", "7 %", "-"], [12.5, 7, np.nan]),
        (["980 MiB", "1.5 GiB", "0 B", "2 kB"], [980 * 2**20, 1.5 * 2**30, 0, 2000]),
        (["8 Mb/s", "1 MB/s", "16 kbps"], [1e6, 1e6, 2000]),
        (["250 ms", "1.5 s", "2 min"], [0.25, 1.5, 120]),
        (["250m", "900m", "1", "2"], [0.25, 0.9, 1, 2]),
        (["1500000n", "2m"], [0.0015, 0.002]),
        (["90s", "2m", "1h"], [90, 120, 3600]),
        (["500 mB/s", "2 kB/s"], [0.5, 2000]),
        (["5 \N{MICRO SIGN}s", "5 \N{GREEK SMALL LETTER MU}s", "2 ms"], [5e-6, 5e-6, 0.002]),
        (["950", "1.234", "1.012.500"], [950, 1234, 1_012_500]),
        (["2", "1.234", "3.125"], [2, 1.234, 3.125]),
        (["900 req/s", "1.2K req/s"], [900, 1200]),
        (["1.234,5", "2.000", "0,25"], [1234.5, 2000, 0.25]),
    ],
)
def test_formatted_values(read, cells, values):
    data = read("time;x\n" + "".join(f"{row};{cell}\n" for row, cell in enumerate(cells)))
    np.testing.assert_allclose(data["x"], values)


def test_targets_and_identifiers_are_never_features(read):
    extra = {"label": 0, "type": "dos", "attack": 1, "PID": 7, "Src IP": "10.0.0.1"}
    data = read(FLEET.assign(**extra).to_csv(index=False))
    assert (data.metrics, data.categories) == (("cpu", "memory"), {})
    assert set(data.annotations) == set(extra)


def test_series_that_share_a_vm_and_a_metric_keep_their_labels(read):
    export = prometheus()["data"]["result"][:2]
    for series, device in zip(export, ("sda", "sdb"), strict=True):
        series["metric"] |= {"__name__": "io", "device": device}
    assert read(json.dumps(export)).metrics == ("io{device=sda}", "io{device=sdb}")


def test_rows_of_units_and_totals_are_left_out_with_a_warning(read):
    with pytest.warns(cv.DataWarning, match="without a time"):
        assert_fleet(read(HEADER + ",,%,MiB\n" + "".join(ROWS) + "Total,,158,75900\n"))


def test_an_incomplete_export_is_a_warning(read):
    with pytest.warns(cv.DataWarning, match="incomplete"):
        read(json.dumps(cloudwatch() | {"NextToken": "more"}))
    with pytest.warns(cv.DataWarning, match="too few cells: 'web-01,2025'"):
        assert_fleet(read(CSV + "web-01,2025"))


@pytest.mark.parametrize("newest_first", [False, True])
def test_the_repeated_autumn_hour_needs_a_zone_and_is_then_exact(read, newest_first):
    times = pd.date_range("2025-10-25 23:00", periods=8, freq="30min", tz="UTC")
    fleet = FLEET.assign(time=times.append(times))
    local = fleet.assign(time=fleet["time"].dt.tz_convert("Europe/Berlin").dt.tz_localize(None))
    text = local[:: -1 if newest_first else 1].to_csv(index=False)
    with pytest.raises(InputError, match=r"comes twice.*--timezone"):
        read(text)
    assert_fleet(read(text, timezone="Europe/Berlin"), fleet)


@pytest.mark.parametrize(
    ("text", "problem", "option", "rows"),
    [
        ("time,x\n01/02/2025,1\n01/03/2025,2\n", "--date-order", {"date_order": "mdy"}, 2),
        ('time,x\n1,"1,234"\n2,"2,345"\n', "--decimal", {"decimal": "comma"}, 2),
        ("time;x\n1;950\n2;12.500\n", "--decimal", {"decimal": "comma"}, 2),
        ("host,instance,time,x\na,b,1,1\n", "--entity", {"entity": "host"}, 1),
        ("time,x\n1,1\n1,2\n2,3\n2,4\n", "--repeats merge", {"repeats": "merge"}, 2),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, text, problem, option, rows):
    with pytest.raises(InputError, match=problem):
        read(text)
    assert len(read(text, **option)) == rows


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("", "it is empty"),
        (HEADER, "no rows"),
        (CSV.replace("3.0", "3.0.1"), "column 'cpu', data row 3: '3.0.1' is not a number"),
        (CSV.replace("2025-01-13 00:05:00+00:00", "soon"), "cannot read 'soon' as a time"),
        (CSV.replace("memory", "cpu"), "'cpu' appears twice"),
        (CSV + "a,b,c,d,e\n", "Expected 4 columns"),
        ("time,x\n1,5%\n2,3 MiB\n", "mixes the units"),
        ("time,x\n1,250 ms\n2,300\n", "300 has no unit"),
        (gzip.compress(CSV.encode(), mtime=0)[:80], "fleet.csv"),
        (b"PK\x03\x04", "an archive or a damaged workbook"),
        ('{"status": "success", "data": {"result": []}}', "matched nothing"),
        ('{"status": "error", "error": "bad query"}', "bad query"),
        ('[{"metric": {}}]', "damaged"),
    ],
)
def test_a_bad_file_gets_a_clear_error(read, content, problem):
    with pytest.raises(InputError, match=problem):
        read(content)


def test_a_table_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(options, "MOST_CELLS", 50)
    with pytest.raises(InputError, match="limit of 50 cells"):
        read(CSV)


def test_inspect_says_what_was_assumed_and_repaired(cli, tmp_path):
    text = timed("%Y-%m-%d %H:%M")
    (tmp_path / "a.csv").write_text("Report\n" + text + text.splitlines()[1].replace("0.5", "1.5"))
    shown = cli("data", "inspect", "a.csv").out
    for fact in ("2 (web-01, köln-02)", "read as UTC", "above the header: 1", "averaged: 1"):
        assert fact in shown


def test_a_running_total_is_named(tmp_path):
    pd.DataFrame({"sent": np.arange(100) % 60 * 7}).to_csv(tmp_path / "a.csv", index=False)
    notes = read_files(tmp_path / "a.csv", ReadOptions()).notes
    assert "These look like running totals: sent" in notes.lines()


def test_written_names_stay_text_in_a_spreadsheet(tmp_path):
    frame = pd.DataFrame({"entity": ["=1+1", 'a,"b', None], "time": TIMES[:3], "x": [-1, None, 2]})
    write_csv(frame, tmp_path / "a.csv")
    saved = pd.read_csv(tmp_path / "a.csv", dtype=str, keep_default_na=False)
    assert saved["entity"].tolist() == ["'=1+1", 'a,"b', ""]
    assert saved.iloc[0].tolist()[1:] == ["2025-01-12T23:50:00Z", "-1"]


@given(
    names=st.lists(
        st.sampled_from(
            ["007", "NA", "null", "köln", "<script>", "=1+1", "a b", 'x"y', "1,5", "vm"]
        ),
        min_size=1,
        max_size=3,
        unique=True,
    ),
    values=st.lists(st.floats(-1e12, 1e12) | st.just(np.nan), min_size=7, max_size=7),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    long=st.booleans(),
    seed=st.integers(0, 100),
)
def test_any_names_values_and_order_survive(
    tmp_path_factory, names, values, delimiter, encoding, long, seed
):
    fleet = pd.concat(
        pd.DataFrame({"entity": name, "time": TIMES, "cpu": [0.5, *values], "memory": 1.0 + vm})
        for vm, name in enumerate(names)
    )
    saved = fleet.melt(["entity", "time"], var_name="metric") if long else fleet
    path = tmp_path_factory.mktemp("any") / "fleet.csv"
    saved.sample(frac=1, random_state=seed).to_csv(
        path, index=False, sep=delimiter, encoding=encoding
    )
    assert_fleet(cv.read(path), fleet)
