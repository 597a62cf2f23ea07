"""Delimited text and sheets: finding the header row, and reading the cells below it as text."""

import csv
import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import mode
from typing import Any

import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.columns import ENTITY_NAMES, TIME_NAMES, plain_name
from cloudvigil.data.reading.options import Notes, NotTelemetryError, refuse_oversized
from cloudvigil.data.reading.times import DATE

_FIRST_LINES = 60
_MOST_CUT_ROWS = 3
_DIGITS = re.compile(r"[-+]?[.,]?\d")


def read_delimited(stream: pa.NativeFile, head: str, encoding: str, notes: Notes) -> pd.DataFrame:
    """The table in `stream`, whose text starts with `head`. Without a header, columns count up."""
    delimiter, rows = first_rows(head)
    names, first_line = _header(rows, notes)
    table = _cells(stream, names, delimiter, notes, first_line, encoding)
    return _without_filler(table, notes)


def warn_of_rows_above(lines: str, notes: Notes) -> None:
    """Name the rows above a tool's first header, as when a log was cut."""
    if rows := [line for line in lines.split("\n") if len(re.findall(r"\d+", line)) > 3]:
        notes.warnings.append(f"left out {len(rows):,} lines above the header: {rows[0]!r:.80}")


def read_section(lines: str, names: list[str], delimiter: str, notes: Notes) -> pd.DataFrame:
    """The rows below a header that a tool's format has found."""
    names = [name or f"Unnamed: {place}" for place, name in enumerate(names)]
    table = _cells(pa.BufferReader(lines.encode()), names, delimiter, notes)
    return table[(table != "").any(axis=1)].reset_index(drop=True)


def table_of_rows(rows: Sequence[Sequence[Any]], notes: Notes) -> pd.DataFrame:
    """The table in a sheet. A column of numbers stays one, and other cells become text."""
    cells = pd.DataFrame(rows, dtype=object)
    texts = cells.map(lambda cell: str(cell).strip().removesuffix(".0" * isinstance(cell, float)))
    if not (texts != "").any(axis=None):
        raise NotTelemetryError("it is empty")
    names, first_line = _header(texts.head(_FIRST_LINES).to_numpy().tolist(), notes)
    _refuse_repeated(names)
    table = texts[first_line:].astype("str").set_axis(names, axis=1).reset_index(drop=True)
    table = _without_filler(table, notes)
    for name, column in zip(names, cells[first_line:].to_numpy().T, strict=True):
        if {type(cell) for cell in column if cell not in ("", name)} in ({float}, {int}):
            table[name] = pd.to_numeric(table[name].replace("", None))
    return table


def first_rows(head: str) -> tuple[str, list[list[str]]]:
    """The delimiter, and the cells of the first lines."""
    lines = re.split(r"\r\n|\r|\n", head, maxsplit=_FIRST_LINES)[:_FIRST_LINES]
    delimiter = _delimiter(lines)
    return delimiter, [split_line(line, delimiter) for line in lines]


def split_line(line: str, delimiter: str) -> list[str]:
    """The cells of one line."""
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
    except csv.Error as error:
        raise InputError(f"it is not a table: {error}") from None


def _cells(
    stream: pa.NativeFile,
    names: list[str],
    delimiter: str,
    notes: Notes,
    first_line: int = 0,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    _refuse_repeated(names)
    refuse_oversized(0, len(names))
    uneven: list[str] = []

    def on_uneven(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t\x1a{delimiter}") and not row.text.startswith("#"):
            uneven.append(row.text)
            if row.actual_columns > len(names) or len(uneven) > _MOST_CUT_ROWS:
                return "error"
        return "skip"

    # Small blocks stay in the processor's cache, but each must hold many rows.
    batches, length, block = [], 0, max(1 << 20, len(names) << 12)
    try:
        for batch in pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                skip_rows=first_line, column_names=names, encoding=encoding, block_size=block
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_uneven
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        ):
            refuse_oversized(length := length + len(batch), len(names))
            batches.append(pa.record_batch(list(map(_trimmed, batch.columns)), names))
    except pa.ArrowInvalid as error:
        if not re.match("Empty CSV|Could not skip", str(error)):
            raise
    notes.warnings += [f"left out a row with too few cells: {text!r:.80}" for text in uneven]
    schema = pa.schema(dict.fromkeys(names, pa.large_string()))
    return pa.Table.from_batches(batches, schema).to_pandas()


def _trimmed(cells: pa.Array) -> pa.Array:
    """Without spaces around the cells. Most columns have none, which is quicker to see."""
    content = np.frombuffer(cells.buffers()[2] or b"", np.int8)
    return cells if content.min(initial=127) > ord(" ") else pc.utf8_trim_whitespace(cells)


def _refuse_repeated(names: list[str]) -> None:
    if (repeated := pd.Index(names).duplicated()).any():
        raise InputError(f"column {names[repeated.argmax()]!r} appears twice")


def _delimiter(lines: list[str]) -> str:
    filled = [line for line in lines if line.strip()]
    if not filled:
        raise InputError("it is empty")
    # The later lines, which are clear of any title.
    sample = "\n".join(filled[len(filled) // 2 :][:12]).replace(";\t", ";")[:20_000]
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|"])
    return (dialect and dialect.delimiter) or ";"


def _header(rows: list[list[str]], notes: Notes) -> tuple[list[str], int]:
    """The columns' names, and the number of lines above the data."""
    if not any(map(any, rows)):
        raise InputError("it is empty")
    width = mode(len(row) for row in reversed(rows) if any(row))
    filled = {line: sum(map(bool, row)) for line, row in enumerate(rows) if len(row) == width}
    most = max(filled.values())
    full = [line for line, count in filled.items() if count > most / 2]
    named = [line for line in full if _names_a_key(rows[line])]
    line = max(named, key=filled.__getitem__, default=full[0])
    notes.count("Lines skipped above the header", sum(map(any, rows[:line])))
    if not named and _is_data(rows[line], rows[full[-1]]):
        notes.say("No header: the columns are numbered from 0")
        return [str(column) for column in range(width)], line
    names = [name or f"Unnamed: {column}" for column, name in enumerate(rows[line])]
    return names, line + 1


def _names_a_key(row: list[str]) -> bool:
    has_key = any(plain_name(cell) in ENTITY_NAMES + TIME_NAMES for cell in row)
    is_reading = plain_name(row[0]) in ENTITY_NAMES and all(map(_DIGITS.match, row[1:]))
    return has_key and not is_reading and not any(map(DATE.match, row))


def _is_data(row: list[str], later: list[str]) -> bool:
    """Whether `row` has no word where a later row has a number or a date."""
    return any(map(_DIGITS.match, row)) and not any(
        _DIGITS.match(below) and cell[:1].isalpha() and cell.casefold() not in ("nan", "null")
        for cell, below in zip(row, later, strict=True)
    )


def _without_filler(table: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Without rows of empty cells. Where a header comes again, the rows below it follow it."""
    names = [name for name in table.columns if not name.startswith("Unnamed: ")]
    if not names:
        return table
    # The first column finds the few rows that are worth a closer look.
    words = [mark + name for name in names if not name.isdigit() for mark in ("", "\ufeff")]
    if not (suspect := table[names[0]].isin(["", *words])).any():
        return table
    suspects = table[suspect]
    blank = (suspects == "").all(axis=1) & (len(table.columns) > 1)
    headers = suspects[suspects.isin(words).sum(axis=1) >= max(min(len(names), 2), len(names) / 2)]
    notes.count("Blank rows skipped", blank.sum())
    notes.count("Repeated headers skipped", len(headers))
    if not (blank.any() or len(headers)):
        return table
    rows, layouts = table.drop(index=[*blank.index[blank], *headers.index]), {-1: list(table)}
    for line, cells in zip(headers.index, headers.to_numpy(), strict=True):
        own = [cell.lstrip("\ufeff") or f"Unnamed: {place}" for place, cell in enumerate(cells)]
        if own != next(reversed(layouts.values())):
            _refuse_repeated(own)
            notes.say("A later header has other columns or another order, and was followed")
            layouts[line] = own
    sections = [
        rows.loc[start + 1 : stop].set_axis(layouts[start], axis=1)
        for start, stop in pairwise([*layouts, len(table)])
    ]
    return pd.concat(sections, ignore_index=True).fillna("")
