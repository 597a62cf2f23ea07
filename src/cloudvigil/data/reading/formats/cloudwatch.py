"""CloudWatch's answers to `get-metric-data` and `get-metric-statistics`."""

from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.core.errors import InputError, listed
from cloudvigil.data.reading.keys import read_times
from cloudvigil.data.reading.options import Notes, ReadOptions
from cloudvigil.data.reading.parts import UNNAMED, Part, named_by_labels
from cloudvigil.data.reading.series import METRIC, Labels, parse_legends

_STATISTICS = ("Average", "Maximum", "Minimum", "Sum", "SampleCount")


def recognises(document: Any) -> bool:
    """Whether this is a page of either answer."""
    return isinstance(document, dict) and bool(
        document.keys() & {"MetricDataResults", "Datapoints"}
    )


def read_answers(pages: list[Any], options: ReadOptions, notes: Notes) -> list[Part]:
    """A part for each series and page."""
    results = [result for page in pages for result in page.get("MetricDataResults", ())]
    _warn(pages, results, notes)
    found = [
        (labels, result["Timestamps"], result["Values"], result.get("StatusCode") == "PartialData")
        for labels, result in zip(_labels(results), results, strict=True)
    ]
    for page in pages:
        points = [
            point | point.get("ExtendedStatistics", {}) for point in page.get("Datapoints", ())
        ]
        extended = {name: 0 for point in points for name in point.get("ExtendedStatistics", ())}
        for statistic in (*_STATISTICS, *extended):
            if own := [point for point in points if statistic in point]:
                labels = {METRIC: page.get("Label", UNNAMED), "statistic": statistic}
                times, values = ([point[key] for point in own] for key in ("Timestamp", statistic))
                found.append((labels, times, values, False))

    lengths = [len(times) for _, times, _, _ in found]
    if lengths != [len(values) for _, _, values, _ in found]:
        raise InputError("a series has more times than values, or fewer")
    if not sum(lengths):
        raise InputError("the query behind it matched nothing; check its metric and its times")
    stamps = pd.Series([time for _, times, _, _ in found for time in times], name="Timestamps")
    by_series = np.split(read_times(stamps, options, notes), np.cumsum(lengths)[:-1])
    series = [
        Part((UNNAMED,), time, {UNNAMED: np.array(values, float)}, labels=labels, unfinished=more)
        for (labels, _, values, more), time in zip(found, by_series, strict=True)
    ]
    return named_by_labels(series, options, notes)


def _labels(results: list[Any]) -> list[Labels]:
    legends = [result.get("Label") or result["Id"] for result in results]
    named = (legends and parse_legends(legends)) or [{METRIC: name} for name in legends]
    queries: dict[str, set[str]] = {}
    for legend, result in zip(legends, results, strict=True):
        queries.setdefault(legend, set()).add(result.get("Id", ""))
    # Queries with one label are different series, and must not be averaged.
    return [
        {**labels, "query": result.get("Id", "")} if len(queries[legend]) > 1 else labels
        for labels, legend, result in zip(named, legends, results, strict=True)
    ]


def _warn(pages: list[Any], results: list[Any], notes: Notes) -> None:
    """Pass on what CloudWatch said was missing. Series that continue are checked over all files."""
    messages = [
        message for source in (*pages, *results) for message in source.get("Messages") or ()
    ]
    for code, text in dict.fromkeys((m.get("Code"), m.get("Value")) for m in messages):
        notes.warnings.append(f"CloudWatch warned: {code}: {text}")
    statuses = {result.get("StatusCode", "Complete") for result in results}
    if failures := statuses - {"Complete", "PartialData"}:
        notes.warnings.append(f"the export is incomplete: CloudWatch reported {listed(failures)}")
    last = pages[-1].get("MetricDataResults", ())
    if pages[-1].get("NextToken") and all(r.get("StatusCode") != "PartialData" for r in last):
        notes.warnings.append(
            "the export is incomplete, unless the page at its NextToken is read too"
        )
    names = [result.get("Label") or result["Id"] for result in results]
    filled = {name for name, result in zip(names, results, strict=True) if result["Values"]}
    if empty := [name for name in dict.fromkeys(names) if name not in filled]:
        notes.warnings.append(f"CloudWatch had no readings of {listed(empty)}")
