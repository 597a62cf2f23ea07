"""Each tool's format, with the quirks of its real output."""

import json

import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil.core.errors import InputError


def columns(data):
    return {name: [None if np.isnan(v) else v for v in data[name]] for name in data.metrics}


def times(data):
    return [str(pd.Timestamp(time)) for time in data.time]


def test_influx_blocks_differ_in_tags_and_types(reading):
    found = reading(
        "#group,false,false,false,false,true,true,true,true\r\n"
        "#datatype,string,long,dateTime:RFC3339,double,string,string,string,string\r\n"
        "#default,mean,,,,,,,a\r\n"
        ",result,table,_time,_value,_field,_measurement,id,host\r\n"
        ",,0,2025-05-01T10:00:00Z,1.5,used,disk,7,\r\n"
        ",,1,2025-05-01T10:00:00Z,2.5,used,disk,8,\r\n\r\n"
        "#group,false,false,true,true,true,false,false\r\n"
        "#datatype,string,long,string,string,string,dateTime:RFC3339,string\r\n"
        "#default,mean,,,,,,\r\n"
        ",result,table,host,_field,_measurement,_time,_value\r\n"
        ",,2,a,uptime_format,system,2025-05-01T10:00:00Z,up since Monday\r\n\r\n"
        ",result,table,host,_field,_measurement,_time,_value\r\n"
        ",mean,3,a,healthy,check,2025-05-01T10:00:00Z,true\r\n"
    )
    assert found.data.entities == ("a",)
    assert columns(found.data) == {"used{id=7}": [1.5], "used{id=8}": [2.5], "healthy": [1]}
    assert found.notes.warnings == ["left out uptime_format, whose readings are text"]


def test_influx_after_a_pivot(reading):
    data = reading(
        "#datatype,string,long,dateTime:RFC3339,string,string,double,long\n"
        ",result,table,_time,host,rack,load1,users\n"
        ",,0,2025-05-01T10:00:00Z,a,12,0.5,3\n"
    ).data
    assert columns(data) == {"load1": [0.5], "users": [3]}


def test_influx_as_its_client_returns_it():
    frame = pd.DataFrame(
        {"result": "_result", "table": [0, 1], "_time": pd.Timestamp("2025-05-01", tz="UTC")}
        | {"_value": [1.5, 2.5], "_field": ["load1", "load5"], "host": "a"}
    )
    assert columns(cv.read(frame)) == {"load1": [1.5], "load5": [2.5]}


def test_rows_above_the_first_header_are_read_or_named(reading):
    assert reading("\r".join([VMSTAT[3], *VMSTAT[:3]])).data["id"].tolist() == [95, 96]
    row = "db;600;2025-05-01 10:00:01 UTC;1.50\n"
    warnings = reading(f"{row}# hostname;interval;timestamp;tps\n{row}").notes.warnings
    assert "above the header: 'db;600" in warnings[0]


PERFMON = (
    '"(PDH-TSV 4.0) (Eastern Standard Time)(300)"\t'
    '"\\\\SQL1\\Process(a(1))\\% User Time"\t"Nightly baseline"\r\n'
    '"03/09/2025 01:59:00.000"\t"1,5"\t" "\r\n'
    '"03/09/2025 03:00:00.000"\t" "\t" "\r\n'
)


def test_perfmon_is_month_first_in_the_zone_of_its_header(reading):
    data = reading(PERFMON.encode("utf-16")).data
    assert (data.entities, times(data)[0]) == (("SQL1",), "2025-03-09 06:59:00")
    assert columns(data) == {"Process(a(1))\\% User Time": [1.5, None]}


def test_a_zone_that_agrees_with_the_header_also_gives_its_summer_time(reading):
    data = reading(PERFMON, timezone="America/New_York").data
    assert times(data) == ["2025-03-09 06:59:00", "2025-03-09 07:00:00"]


def test_sadf_with_restarts_devices_and_decimal_commas(reading):
    data = reading(
        "db;-1;2025-05-01 09:55:00 UTC;LINUX-RESTART\t(2 CPU)\n"
        "# hostname;interval;timestamp;CPU;%user\n"
        "db;600;2025-05-01 10:00:01 UTC;-1;1,50\n"
        "db;600;2025-05-01 10:00:01 UTC;0;2,00\n"
        "db;600;2025-05-01 10:00:01 UTC;1;1,00\n"
        "# hostname;interval;timestamp;tps;fault/s\n"
        "db;600;2025-05-01 10:00:01 UTC;9,00;70,00\n"
        "# hostname;interval;timestamp;DEV;tps\n"
        "db;600;2025-05-01 10:00:01 UTC;sda;4,00\n"
        "db;-1;2025-05-01 10:05:00 UTC;COM backup; started\n"
        "# hostname;interval;timestamp;call/s;retrans/s\n"
        "db;600;2025-05-01 10:00:01 UTC;5,00;6,00\n"
        "# hostname;interval;timestamp;estres/s;retrans/s\n"
        "db;600;2025-05-01 10:00:01 UTC;7,00;8,00\n"
    ).data
    assert times(data) == ["2025-05-01 10:00:01"]
    assert dict(zip(data.metrics, data.values[0], strict=True)) == {
        "%user": 1.5,
        "%user{CPU=0}": 2,
        "%user{CPU=1}": 1,
        "tps": 9,
        "fault/s": 70,
        "tps{DEV=sda}": 4,
        "call/s": 5,
        "estres/s": 7,
        "retrans/s{section=call/s}": 6,
        "retrans/s{section=estres/s}": 8,
    }


def test_dstat_runs_cross_the_new_year_and_change_columns(reading):
    data = reading(
        '"Dstat 0.7.4 CSV output"\n"Author:","A",,,,"URL:","none"\n'
        '"Host:","web",,,,"User:","ops"\n'
        '"Cmdline:","dstat -tc -C 0,1",,,,"Date:","31 Dec 2024 23:59:00 CET"\n\n'
        '"system","load avg",,"most expensive"\n"time","1m","5m","cpu process"\n'
        "31-12 23:59:00,1,2.500,java / 12:3%,\n01-01 00:00:00,3,4,java / 12:4%,\n\n\n"
        '"Host:","web",,,,"User:","ops"\n'
        '"Cmdline:","dstat -Tl",,,,"Date:","01 Jan 2025 00:01:00 CET"\n'
        '"epoch","load avg"\n"epoch","load avg:1m"\n1735686060,5\n'
    ).data
    assert times(data) == [f"2024-12-31 {time}:00" for time in ("22:59", "23:00", "23:01")]
    assert columns(data) == {"load avg 1m": [1, 3, 5], "load avg 5m": [2.5, 4, None]}


VMSTAT = [
    "--procs-- ---memory--- --cpu--",
    " r  b   swpd   free  us sy  id",
    " 1  0      0  51200   3  1  96",
    " 2  0      0  51100   4  1  95",
]


@pytest.mark.parametrize(
    ("before", "after", "first"),
    [
        ("", ["", "", "", ""], "1970-01-01 00:00:00"),
        ("", [" --timestamp--", " CEST", " {}", " {}"], "2025-07-01 08:00:02"),
        ("{} ", ["", "", "", ""], "2025-07-01 10:00:02"),
    ],
)
def test_vmstat_without_times_with_its_own_and_with_a_scripts(reading, before, after, first):
    lines = [
        (before + line + end).format(f"2025-07-01 10:00:0{second}")
        for second, (line, end) in enumerate(zip(VMSTAT, after, strict=True))
    ]
    data = reading("\n".join(lines)).data
    assert (len(data.metrics), data["id"].tolist(), times(data)[0]) == (7, [96, 95], first)


ZABBIX = [
    {"host": {"host": "a", "name": "A"}, "groups": ["x"], "itemid": item, "name": name}
    | {"clock": 1746093600 + 60 * row + item, "ns": 5, "value": value, "type": 0}
    for row in range(3)
    for item, name, value in ((1, "Load", row + 0.5), (9, "Free", 100))
]


def test_zabbix_real_time_export(reading):
    data = reading("\n".join(map(json.dumps, ZABBIX))).data
    assert (data.entities, times(data)[0]) == (("a",), "2025-05-01 10:00:00")
    assert columns(data) == {"Load": [0.5, 1.5, 2.5], "Free": [100] * 3}


def test_zabbix_api_names_only_items(reading):
    result = [{key: str(row[key]) for key in ("itemid", "clock", "value", "ns")} for row in ZABBIX]
    data = reading(json.dumps({"jsonrpc": "2.0", "result": result, "id": 1})).data
    assert (data.entities, columns(data)) == (("1", "9"), {"value": [0.5, 1.5, 2.5] + [100] * 3})


def test_azure_keeps_instances_apart_and_names_its_other_columns(reading):
    found = reading(
        "TenantId,Computer,ObjectName,CounterName,InstanceName,Min,CounterValue,"
        "TimeGenerated [Local Time],BucketStartTime [Local Time],Type\n"
        + "".join(
            f't,a,LogicalDisk,% Free Space,{disk},,{free},"14/03/2025, 10:00:00.5",,Perf\n'
            for disk, free in (("C:", 10.5), ("D:", 80))
        ),
        timezone="Europe/Paris",
    )
    assert times(found.data) == ["2025-03-14 09:00:00.500000"]
    assert columns(found.data) == {
        "LogicalDisk(C:)\\% Free Space": [10.5],
        "LogicalDisk(D:)\\% Free Space": [80],
    }
    assert any("TenantId, Min" in line for line in found.notes.lines())


DOCKER_TABLE = "".join(
    f"Thu May  1 10:0{minute}:00 UTC 2025\n"
    "\x1b[2J\x1b[HCONTAINER ID   NAME   CPU %   MEM USAGE / LIMIT   NET I/O      PIDS\n"
    f"0123456789ab   api    {cpu}   {memory}   {network}   4\n"
    for minute, cpu, memory, network in [
        (0, "1.50%", "1MiB / 1GiB", "1.2kB / 0B"),
        (1, "--", "-- / --", "--"),
    ]
)
DOCKER_JSON = "\n".join(
    json.dumps(
        {"time": f"2025-05-01T10:0{minute}:00Z", "ID": "0123456789ab", "Name": "api"}
        | {"CPUPerc": cpu, "MemUsage": memory, "NetIO": network, "PIDs": "4"}
    )
    for minute, cpu, memory, network in [
        (0, "1.50%", "1MiB / 1GiB", "1.2kB / 0B"),
        (1, "--", "-- / --", "--"),
    ]
)


@pytest.mark.parametrize("text", [DOCKER_TABLE, DOCKER_JSON])
def test_docker_as_it_prints_and_as_json(reading, text):
    data = reading(text).data
    assert (data.entities, times(data)[1]) == (("api",), "2025-05-01 10:01:00")
    assert data.values[0].tolist() == [1.5, 4, 2**20, 2**30, 1200, 0]
    assert np.isnan(data["memory used"][1])


def prometheus(*series, **fields):
    return json.dumps({"status": "success", "data": {"result": list(series)}} | fields)


UP = {"metric": {"__name__": "up", "instance": "a"}, "values": [[1746093600, "1"]]}
HISTOGRAM = {"metric": {"__name__": "latency"}, "histograms": [[1746093600, {"count": "1"}]]}


@pytest.mark.parametrize("label", ["id", "type", "fault", "time", "value", "k8s.pod"])
def test_any_prometheus_label_tells_series_apart(reading, label):
    series = [UP | {"metric": UP["metric"] | {label: value}} for value in "xy"]
    assert reading(prometheus(*series)).data.metrics == (f"up{{{label}=x}}", f"up{{{label}=y}}")


def test_what_prometheus_says_of_its_answer_is_passed_on(reading):
    notes = reading(prometheus(UP, HISTOGRAM, isPartial=True, infos=["not a counter"])).notes
    assert notes.lines() == ["Prometheus remarked: not a counter"]
    assert "partial" in notes.warnings[0]
    assert "native histograms (latency)" in notes.warnings[1]
    with pytest.raises(InputError, match="histogram_quantile"):
        reading(prometheus(HISTOGRAM))


def test_files_of_unnamed_query_results_name_their_metrics(reading):
    files = {
        f"{name}.json": prometheus(
            {
                "metric": {"instance": "a", "job": name},
                "values": [[1746093600 + t, v] for t in (0, 60)],
            }
        )
        for name, v in (("busy", "1"), ("queue", "2"))
    }
    assert columns(reading(files).data) == {"busy": [1, 1], "queue": [2, 2]}


def page(minute, status, **fields):
    result = {"Id": "m1", "Label": "CPU", "StatusCode": status, "Values": [minute]}
    return {"MetricDataResults": [result | {"Timestamps": [f"2025-05-01T10:0{minute}Z"]}]} | fields


PAGES = [page(1, "PartialData", NextToken="more"), page(0, "Complete")]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"MetricDataResults": [p["MetricDataResults"][0] for p in PAGES]}),
        json.dumps(PAGES),
        "\n".join(map(json.dumps, PAGES)),
        {f"{number}.json": json.dumps(p) for number, p in enumerate(PAGES)}
        | {"0.json": json.dumps(PAGES[0]).replace("CPU", "web-01 CPU")}
        | {"1.json": json.dumps(PAGES[1]).replace("CPU", "web-01 CPU")},
    ],
)
def test_all_of_cloudwatchs_pages_together_are_complete(reading, content):
    found = reading(content)
    assert (columns(found.data), found.notes.warnings) == ({"CPU": [0, 1]}, [])


def test_what_cloudwatch_left_out_is_a_warning(reading):
    assert "incomplete" in reading(json.dumps(PAGES[0])).notes.warnings[0]
    cut = page(0, "Complete", Messages=[{"Code": "MaxMetricsExceeded", "Value": "too many"}])
    assert "MaxMetricsExceeded" in reading(json.dumps(cut)).notes.warnings[0]


def test_cloudwatch_percentiles(reading):
    point = {"Timestamp": "2025-05-01T10:00Z", "ExtendedStatistics": {"p50": 2, "p99.9": 9}}
    data = reading(json.dumps({"Label": "Latency", "Datapoints": [point]})).data
    assert columns(data) == {"Latency{statistic=p50}": [2], "Latency{statistic=p99.9}": [9]}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("#datatype,string,string\n,error,reference\n,bucket not found,\n", "bucket not found"),
        ("# hostname;interval;timestamp;CPU;%user[...]\na;1;1746093600;-1;1;0;2\n", "without it"),
        ("itemid,clock,value\n1,1746093600,1\n1,soon,2\n", "column 'clock'"),
        ("time,Rechner,host,x\n1,a,,1\n", "column 'host' names no VM"),
    ],
)
def test_an_error_speaks_of_the_users_file(reading, text, problem):
    with pytest.raises(InputError, match=problem):
        reading(text)
