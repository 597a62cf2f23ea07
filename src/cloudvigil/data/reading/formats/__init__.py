"""Monitoring tools' own formats. Each module recognises its header, and reads what follows it."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from cloudvigil.core.errors import InputError
from cloudvigil.data.reading.formats import (
    azure,
    cloudwatch,
    docker,
    dstat,
    influx,
    perfmon,
    prometheus,
    sadf,
    vmstat,
    zabbix,
)
from cloudvigil.data.reading.options import Notes, NotTelemetryError, ReadOptions
from cloudvigil.data.reading.parts import Part
from cloudvigil.data.reading.shapes import read_plain

Reader = Callable[[Any, ReadOptions, Notes], list[Part]]

# Output that is no single table is known by a `HEADER` in its text, and a table by its columns.
_TEXTS = (influx, sadf, dstat, vmstat, docker)
_TABLES = (influx, perfmon, azure, zabbix, docker)
_JSON = (prometheus, cloudwatch)


def text_format(head: str) -> Reader | None:
    """The reader for text that starts like this, if it is a tool's."""
    return next((tool.read_text for tool in _TEXTS if tool.HEADER.search(head)), None)


def read_table(table: pd.DataFrame, options: ReadOptions, notes: Notes) -> list[Part]:
    """The readings in a tool's table, or else in a plain one."""
    if table.empty:
        raise NotTelemetryError("it has no rows of data")
    return (_table_format(table) or read_plain)(table, options, notes)


def read_json(documents: list[Any], options: ReadOptions, notes: Notes) -> list[Part]:
    """The readings in a tool's answers, or in its records."""
    match documents:
        case [{"jsonrpc": _, "result": list(records)}] | [list(records)] if records and not (
            prometheus.recognises(records)
        ):
            documents = records
    try:
        for tool in _JSON:
            if all(map(tool.recognises, documents)):
                return list(tool.read_answers(documents, options, notes))
        if all(isinstance(record, dict) for record in documents) and (
            read := _table_format(pd.json_normalize(documents[:1]))
        ):
            return read(pd.json_normalize(documents).astype("str").fillna(""), options, notes)
    except (KeyError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise InputError(f"the export is incomplete or damaged: {error!r}") from None
    raise NotTelemetryError("it is JSON, but not from Prometheus, CloudWatch, Zabbix or Docker")


def _table_format(table: pd.DataFrame) -> Reader | None:
    return next((tool.read_table for tool in _TABLES if tool.recognises(list(table))), None)
