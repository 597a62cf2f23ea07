"""Saved answers of Prometheus's query API, or of a server that speaks it."""

from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.core.errors import InputError, listed
from cloudvigil.data.reading.options import Notes, ReadOptions
from cloudvigil.data.reading.parts import UNNAMED, Part, named_by_labels
from cloudvigil.data.reading.series import METRIC


def recognises(document: Any) -> bool:
    """Whether this is an answer, its `data`, or its bare list of series."""
    match document:
        case {"status": "error"} | {"data": {"result": _}} | {"result": _, "resultType": _}:
            return True
        case [] | [{"metric": dict()}, *_]:
            return True
    return False


def read_answers(answers: list[Any], options: ReadOptions, notes: Notes) -> list[Part]:
    """A part for each series."""
    series, histograms = [], []
    for answer in answers:
        for found in answer if isinstance(answer, list) else _result(answer, notes):
            if found.keys() & {"histograms", "histogram"}:
                histograms.append(found["metric"].get(METRIC, "a series"))
                if not found.keys() & {"values", "value"}:
                    continue
            if points := found["values"] if "values" in found else [found["value"]]:
                seconds = np.array([point[0] for point in points], float)
                time = np.rint(seconds * 1000).astype("datetime64[ms]")
                if not pd.Timestamp("1900") < time.min() <= time.max() < pd.Timestamp("2200"):
                    raise InputError(f"{seconds[0]:.0f} is not a time in epoch seconds")
                values = {UNNAMED: np.array([point[1] for point in points], float)}
                labels = {name: str(value) for name, value in found["metric"].items()}
                series.append(Part((UNNAMED,), time.astype("M8[ns]"), values, labels=labels))
    if histograms:
        problem = (
            f"native histograms ({listed(dict.fromkeys(histograms))}) are no readings; query a "
            "number, as with histogram_quantile or histogram_count"
        )
        if not series:
            raise InputError(problem)
        notes.warnings.append(f"left out some series: {problem}")
    if not series:
        raise InputError("the query behind it matched nothing; check its metric and its times")
    return named_by_labels(series, options, notes)


def _result(answer: dict[str, Any], notes: Notes) -> Any:
    if answer.get("status") == "error":
        raise InputError(f"it holds an error from Prometheus: {answer.get('error')}")
    notes.warnings += [f"Prometheus warned: {text}" for text in answer.get("warnings") or ()]
    for text in answer.get("infos") or ():
        notes.say(f"Prometheus remarked: {text}")
    if answer.get("isPartial"):
        notes.warnings.append("the server marked its answer as partial, so data may be missing")
    return answer.get("data", answer)["result"]
