"""The JSON that Prometheus and CloudWatch return, as a table with a row per reading."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cloudvigil.core.errors import InputError
from cloudvigil.data.reading.options import Notes
from cloudvigil.data.reading.series import METRIC, Labels, parse_legends

Series: TypeAlias = tuple[Labels, Sequence[Any], Sequence[Any]]

_STATISTICS = ("Average", "Maximum", "Minimum", "Sum")


class NotAnExportError(InputError):
    """JSON of some other kind, which may well lie in a folder of telemetry."""


def read_export(text: str, notes: Notes) -> pd.DataFrame:
    """The columns `time` and `value`, and one per label."""
    try:
        series = list(_series(json.loads(text), notes))
        lengths = [len(times) for _, times, _ in series]
        if not sum(lengths):
            raise InputError("the query behind it matched nothing; check its metric and its times")
        if lengths != [len(values) for _, _, values in series]:
            raise InputError("a series has more times than values, or fewer")
        labels = pd.DataFrame([dict(labels) for labels, _, _ in series], index=range(len(series)))
    except (KeyError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise InputError(f"the export is incomplete or damaged: {error!r}") from None
    labels = labels.astype("str").fillna("").astype("category")
    return (
        labels.take(np.repeat(labels.index, lengths))
        .reset_index(drop=True)
        .assign(
            time=[time for _, times, _ in series for time in times],
            value=np.array([value for _, _, values in series for value in values], float),
        )
    )


def _series(export: Any, notes: Notes) -> Iterator[Series]:
    match export:
        case {"status": "error"}:
            raise InputError(f"it holds an error from Prometheus: {export.get('error')}")
        case {"data": {"result": result}} | {"result": result, "resultType": _}:
            notes.warnings += [f"Prometheus warned: {text}" for text in export.get("warnings", ())]
            yield from _series(result, notes)
        case [] | [{"metric": dict()}, *_]:
            for series in export:
                points = series["values"] if "values" in series else [series["value"]]
                yield series["metric"], [point[0] for point in points], [p[1] for p in points]
        case {"MetricDataResults": results}:
            if export.get("NextToken") or any(
                result.get("StatusCode", "Complete") != "Complete" for result in results
            ):
                notes.warnings.append("CloudWatch marked the export as incomplete")
            legends = [result.get("Label") or result["Id"] for result in results]
            named = (legends and parse_legends(legends)) or [{METRIC: name} for name in legends]
            for labels, result in zip(named, results, strict=True):
                # Queries with one label are different series, and must not be averaged.
                yield (
                    {**labels, "query": result.get("Id", "")},
                    result["Timestamps"],
                    result["Values"],
                )
        case {"Datapoints": points}:
            times = [point["Timestamp"] for point in points]
            for statistic in _STATISTICS:
                if any(statistic in point for point in points):
                    labels = {METRIC: export.get("Label", ""), "statistic": statistic}
                    yield labels, times, [point.get(statistic) for point in points]
        case _:
            raise NotAnExportError("it is JSON, but not from Prometheus or CloudWatch")
