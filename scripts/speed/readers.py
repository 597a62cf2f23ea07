"""`cloudvigil.read` on each kind of file, beside pandas parsing the same bytes and no more."""

import json
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from inputs import SIZES, labelled_fleet
from stopwatch import measure, seconds

import cloudvigil as cv


def _long(frame):
    return frame.melt(["entity", "time"], var_name="metric")


def _wide(frame):
    wide = _long(frame).pivot(index="time", columns=["metric", "entity"], values="value")
    return wide.set_axis([f'{metric}{{instance="{vm}"}}' for metric, vm in wide], axis=1)


def _prometheus(frame, path):
    result = [
        {
            "metric": {"__name__": metric, "instance": vm},
            "values": list(zip(_epoch(rows["time"]), map(str, rows["value"]), strict=True)),
        }
        for (vm, metric), rows in _long(frame).groupby(["entity", "metric"], observed=True)
    ]
    path.write_text(json.dumps({"status": "success", "data": {"result": result}}))


def _epoch(times):
    return times.dt.as_unit("s").astype("int64").tolist()


def _cloudwatch(frame, path):
    results = [
        {
            "Id": f"m{number}",
            "Label": f"{vm} {metric}",
            "Timestamps": rows["time"].dt.strftime("%Y-%m-%dT%H:%M:%S+00:00").tolist(),
            "Values": rows["value"].tolist(),
        }
        for number, ((vm, metric), rows) in enumerate(
            _long(frame).groupby(["entity", "metric"], observed=True)
        )
    ]
    path.write_text(json.dumps({"MetricDataResults": results}))


def _spreadsheet(frame, path):
    frame.to_csv(path, index=False, sep=";", decimal=",", encoding="utf-16")


def _formatted(frame, path):
    frame.assign(cpu=frame["cpu"].map("{}%".format)).to_csv(path, index=False)


def _csv(frame, path):
    frame.to_csv(path, index=False)


def _dated(path, **options):
    return pd.read_csv(path, parse_dates=["time"], **options)


def _json(path):
    return json.loads(path.read_bytes())


# The file's suffix, how it is written, and how a script would parse it.
KINDS = {
    "CSV": (".csv", _csv, _dated),
    "gzipped CSV": (".csv.gz", _csv, _dated),
    "CSV, a row per reading": (".csv", lambda frame, path: _csv(_long(frame), path), _dated),
    "CSV, a column per series": (".csv", lambda frame, path: _wide(frame).to_csv(path), _dated),
    "CSV with units": (".csv", _formatted, _dated),
    "UTF-16, decimal commas": (
        ".csv",
        _spreadsheet,
        partial(_dated, sep=";", decimal=",", encoding="utf-16"),
    ),
    "Parquet": (".parquet", pd.DataFrame.to_parquet, pd.read_parquet),
    "Prometheus JSON": (".json", _prometheus, _json),
    "CloudWatch JSON": (".json", _cloudwatch, _json),
}


def subjects():
    return list(KINDS)


def rows(kind):
    suffix, write, parse = KINDS[kind]
    found = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"export{suffix}")
        for size in SIZES:
            data = labelled_fleet(size)
            frame = data.to_frame()[["entity", "time", *data.metrics]]
            write(frame.round(dict.fromkeys(data.metrics, 3)), path)
            assert cv.read(path).values.size == data.values.size
            peer = {"peer": "json" if parse is _json else "pandas"}
            peer["peer_seconds"] = seconds(lambda: parse(path))
            found.append({"work": "read", "size": size} | measure(lambda: cv.read(path)) | peer)
    return found
