"""Generated fleets, written in each shape and format with jitter, are read back as they were."""

import io
import json
import zipfile
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pytest

from cloudvigil.core.errors import InputError

METRICS = ["cpu", "mem", "load", "id"]


def fleet(seed, per_series):
    """A row per reading. `slot` is the step that it belongs to, and `time` its stamp.

    Each series (or, where a format has one stamp a row, each VM) reports late by its own few
    seconds, and each reading by up to one more. Where it can, one metric is slow and one late.
    """
    rng = np.random.default_rng(seed)
    step = int(rng.choice([30, 60, 300, 3600]))
    start = pd.Timestamp("2025-01-01") + pd.Timedelta(days=int(rng.integers(365)))
    slots = pd.date_range(start, periods=rng.integers(24, 48), freq=f"{step}s")

    def delays():
        return rng.integers(step // 3) + rng.integers(2, size=len(slots))

    series = []
    for number in range(rng.integers(2, 5)):
        delay = delays()
        for metric in METRICS:
            delay = delays() if per_series else delay
            values = rng.normal(rng.uniform(20, 80), 3, len(slots)).round(2)
            time = slots + pd.to_timedelta(delay, "s")
            columns = {"time": time, "host": f"web-{number:02}", "metric": metric, "value": values}
            kept = {"mem": slice(None, None, 4), "load": slice(12, None)}.get(metric, slice(None))
            series.append(
                pd.DataFrame(columns | {"slot": slots})[kept if per_series else slice(None)]
            )
    return pd.concat(series, ignore_index=True)


def wide(long):
    return long.pivot(index=["time", "host"], columns="metric", values="value").reset_index()


def to_csv(frame, **options):
    return frame.to_csv(index=False, **options)


def each(long, *keys):
    return long.groupby(list(keys))


def epoch(times):
    return times.dt.as_unit("s").astype(int)


def iso(times):
    return times.dt.strftime("%Y-%m-%dT%H:%M:%SZ")


def workbook(**sheets):
    """The least that a spreadsheet program needs; times are day numbers in a date's style."""

    def cell(value):
        if isinstance(value, pd.Timestamp):
            return f'<c s="1"><v>{value.timestamp() / 86_400 + 25_569}</v></c>'
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return "<c/>" if pd.isna(value) else f"<c><v>{value}</v></c>"

    content, space = (
        io.BytesIO(),
        "http://schemas.openxmlformats.org/officeDocument/2006/relationships",
    )
    with zipfile.ZipFile(content, "w") as archive:
        listed = links = ""
        for n, (name, rows) in enumerate(sheets.items(), 1):
            listed += f'<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>'
            links += (
                f'<Relationship Id="r{n}" Type="{space}/worksheet" Target="worksheets/{n}.xml"/>'
            )
            cells = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            archive.writestr(
                f"xl/worksheets/{n}.xml", f"<worksheet><sheetData>{cells}</sheetData></worksheet>"
            )
        archive.writestr(
            "_rels/.rels",
            f'<Relationships><Relationship Id="r" Type="{space}/officeDocument" '
            'Target="xl/workbook.xml"/></Relationships>',
        )
        archive.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{space}"><sheets>{listed}</sheets></workbook>'
        )
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        archive.writestr(
            "xl/styles.xml",
            '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>',
        )
    return content.getvalue()


def sheet(frame):
    return [list(frame), *frame.to_numpy(object).tolist()]


def column_per_series(long):
    legends = long.assign(legend=long["host"] + " " + long["metric"])
    return legends.pivot(index="time", columns="legend", values="value").to_csv()


def prometheus(long):
    result = [
        {
            "metric": {"__name__": metric, "instance": vm},
            "values": list(zip(epoch(rows["time"]), map(str, rows["value"]), strict=True)),
        }
        for (vm, metric), rows in each(long, "host", "metric")
    ]
    return json.dumps({"status": "success", "data": {"result": result}})


def cloudwatch(long):
    results = [
        {
            "Label": " ".join(key),
            "Timestamps": list(iso(rows["time"])),
            "Values": list(rows["value"]),
        }
        for key, rows in each(long[::-1], "host", "metric")
    ]
    return json.dumps({"MetricDataResults": results})


def influx(long):
    return "\n".join(
        "#datatype,string,long,dateTime:RFC3339,double,string,string\n#default,_result,,,,,\n"
        ",result,table,_time,_value,_field,host\n"
        + "".join(
            f",,{table},{t},{v},{metric},{vm}\n"
            for t, v in zip(iso(rows["time"]), rows["value"], strict=True)
        )
        for table, ((vm, metric), rows) in enumerate(each(long, "host", "metric"))
    )


def azure(long):
    stamps = long["time"].dt.strftime("%d %b %Y, %I:%M:%S.000 %p")
    names = {
        "time": "TimeGenerated [UTC]",
        "host": "Computer",
        "metric": "CounterName",
        "value": "CounterValue",
    }
    return to_csv(long.assign(time=stamps).rename(columns=names))


def zabbix(long):
    items = each(long, "host", "metric").ngroup()
    return to_csv(
        long.assign(itemid=items, clock=epoch(long["time"]))
        .drop(columns="time")
        .rename(columns={"metric": "key_"})
    )


def sadf(long):
    return "".join(
        f"# hostname;interval;timestamp;{metric}\n"
        + "".join(f"{r.host};60;{r.time} UTC;{r.value}\n" for r in rows.itertuples())
        for (metric,), rows in each(long, "metric")
    )


def per_vm(write):
    def files(long):
        return dict(
            write(vm, rows.drop(columns="host")) for (vm,), rows in each(wide(long), "host")
        )

    return files


def perfmon(vm, rows):
    local = (rows.pop("time") + pd.Timedelta("5.5h")).dt.strftime("%m/%d/%Y %H:%M:%S.000")
    rows = rows.add_prefix(f"\\\\{vm}\\System\\").set_index(local)
    return f"{vm}.csv", rows.to_csv(
        index_label="(PDH-CSV 4.0) (India Standard Time)(-330)", quoting=1
    )


def dstat(vm, rows):
    date = f"{rows['time'].iloc[0]:%d %b %Y %H:%M:%S} UTC"
    top = f'"Host:","{vm}"\n"Cmdline:","dstat",,,,"Date:","{date}"\n"system","all",,,\n'
    return f"{vm}.csv", top + to_csv(rows, date_format="%d-%m %H:%M:%S")


def vmstat(vm, rows):
    lines = [f"0 0 0 0 {r.cpu} {r.mem} {r.load} {r.id} {r.time}\n" for r in rows.itertuples()]
    return f"{vm}.log", " r b swpd free cpu mem load id UTC\n" + "".join(lines)


def docker(long):
    rows = wide(long).rename(columns={"host": "Name"})
    return to_csv(rows.assign(MemUsage="1MiB / 1GiB", cpu=rows["cpu"].map("{}%".format)))


STAMP_PER_SERIES = {
    "row per reading": lambda long: to_csv(long.sample(frac=1, random_state=0)),
    "row per reading, Parquet": lambda long: long.to_parquet(),
    "row per stamp": lambda long: to_csv(wide(long)),
    "column per series": column_per_series,
    "file per metric": lambda long: {
        f"{m}.csv": to_csv(rows.drop(columns="metric")) for (m,), rows in each(long, "metric")
    },
    "file per series": lambda long: {
        f"{vm}/{m}.csv": to_csv(rows[["time", "value"]].rename(columns={"value": m}))
        for (vm, m), rows in each(long, "host", "metric")
    },
    "sheet per metric": lambda long: workbook(
        **{m: sheet(rows.drop(columns="metric")) for (m,), rows in each(long, "metric")}
    ),
    **{write.__name__: write for write in (prometheus, cloudwatch, influx, azure, zabbix, sadf)},
}
STAMP_PER_ROW = {
    "row per VM": lambda long: to_csv(wide(long), sep=";", decimal=","),
    "folder per VM": per_vm(lambda vm, rows: (f"{vm}/metrics.csv", to_csv(rows))),
    "workbook": lambda long: workbook(Fleet=[["Fleet report"], *sheet(wide(long))]),
    "docker": docker,
    **{write.__name__: per_vm(write) for write in (perfmon, dstat, vmstat)},
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [*STAMP_PER_SERIES, *STAMP_PER_ROW])
def test_what_is_read_equals_what_was_written(reading, shape, seed):
    long = fleet([seed, *shape.encode()], shape in STAMP_PER_SERIES)
    found = reading((STAMP_PER_SERIES | STAMP_PER_ROW)[shape](long.drop(columns="slot")))

    frame = found.data.to_frame().rename(columns=lambda name: name.replace("\\", " ").split()[-1])
    frame["time"] = frame["time"].dt.tz_convert(None)
    # Series of one VM meet at the start of their step; stamps that already agree stay exact.
    stamps = long["slot" if shape in STAMP_PER_SERIES else "time"].dt.as_unit("ns")
    written = wide(long.assign(time=stamps)).set_index(["host", "time"])[METRICS]
    read = frame.set_index(["entity", "time"])[METRICS]
    pd.testing.assert_frame_equal(
        read.sort_index(), written.sort_index(), check_names=False, check_exact=True
    )
    assert found.notes.warnings == []


def test_a_workbooks_cover_is_skipped_by_name_and_its_numbers_are_exact(reading):
    rows = [["time", "host", "cpu", "ram"], [pd.Timestamp("2025-05-01"), 7, 1.234, "1,5 kB"]]
    found = reading(workbook(Cover=[["Owner", "Operations"]], Data=rows))
    assert (found.data.entities, found.data.values.tolist()) == (("7",), [[1.234, 1500]])
    assert "Cover" in found.notes.warnings[0]


def test_a_sheet_that_claims_too_many_cells_is_refused(reading):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("xl/worksheets/1.xml", '<worksheet><dimension ref="A1:XFD1048576"/>')
    with pytest.raises(InputError, match="limit of 500,000,000 cells"):
        reading(content.getvalue())
