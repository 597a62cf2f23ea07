"""InfluxDB's annotated CSV: blocks of annotations, a header and rows, one block for each schema."""

import re

import pandas as pd

from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.columns import holds_numbers
from cloudvigil.data.reading.delimited import read_section, split_line, warn_of_rows_above
from cloudvigil.data.reading.keys import read_times
from cloudvigil.data.reading.options import Notes, ReadOptions
from cloudvigil.data.reading.parts import Part, long_series, named_by_labels
from cloudvigil.data.reading.series import METRIC

HEADER = re.compile(r'^[" ]*[,;\t][" ]*(?:result[" ]*[,;\t][" ]*table|error,reference)\b.*', re.M)

_ANNOTATION = re.compile(r'^"?#(?:group|datatype|default)\b.*\n?', re.M)
_BOOKKEEPING = re.compile(r"table|_start|_stop|Unnamed: \d+")
_REMARK = "Read as InfluxDB's CSV, without its columns table, _start and _stop"
_NUMERIC = ("double", "long", "unsignedLong", "boolean")


def recognises(names: list[str]) -> bool:
    """Whether the columns are a query's, as its client libraries save them without annotations."""
    return {"_time", "_field", "_value"} <= {*names} or {"_time", "result", "table"} <= {*names}


def read_table(table: pd.DataFrame, options: ReadOptions, notes: Notes) -> list[Part]:
    """Like `read_text`, for a single table."""
    notes.say(_REMARK)
    return named_by_labels(_series(table, {}, options, notes), options, notes)


def read_text(text: str, options: ReadOptions, notes: Notes) -> list[Part]:
    """A part for each series. Its `_field` is the metric, and its tags are its labels."""
    notes.say(_REMARK)
    between = HEADER.split(text)
    warn_of_rows_above(_ANNOTATION.sub("", between[0]), notes)
    blocks: dict[tuple[str, ...], list[str]] = {}
    for header, above, below in zip(HEADER.findall(text), between, between[1:], strict=False):
        schema = (header, *_ANNOTATION.findall(above))
        blocks.setdefault(schema, []).append(_ANNOTATION.sub("", below))
    series = []
    for (header, *annotations), bodies in blocks.items():
        delimiter = header.lstrip('" ')[0]
        names = split_line(header, delimiter)
        rows = [split_line(line, delimiter) for line in annotations]
        described = {row[0]: dict(zip(names, row, strict=False)) for row in rows}
        table = read_section("".join(bodies), names, delimiter, notes)
        if "reference" in table and "error" in table:
            raise InputError(f"it holds an error from InfluxDB: {' '.join(table['error'])}")
        for name, default in described.get("#default", {}).items():
            if name and default:
                table[name] = table[name].replace("", default)
        if len(table):
            series += _series(table, described.get("#datatype", {}), options, notes)
    return named_by_labels(series, options, notes)


def _series(
    table: pd.DataFrame, types: dict[str, str], options: ReadOptions, notes: Notes
) -> list[Part]:
    time_column = options.time or "_time"
    if time_column not in table:
        raise InputError(
            f"it has no column {time_column!r}; keep the time, as aggregateWindow does"
        )
    time = read_times(table.pop(time_column), options, notes)
    table = table.drop(columns=list(filter(_BOOKKEEPING.fullmatch, table)))
    # After a pivot, each field is a column of its own.
    fields = [
        name
        for name in table
        if name != options.entity
        and (types[name] in _NUMERIC if name in types else holds_numbers(table[name]))
        and name != "result"
    ]
    series = []
    for field in ["_value"] if "_value" in table else fields:
        tags = table.drop(columns=fields if field != "_value" else field)
        named = "_field" if field == "_value" and "_field" in tags else None
        measurement = tags.get("_measurement", "") if field == "_value" else field
        labels = tags.assign(**{METRIC: tags.pop(named) if named else measurement})
        values = table[field].replace({"true": "1", "false": "0"})
        series += long_series(labels, time, values, options.decimal, notes)
    return series
