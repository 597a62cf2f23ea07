"""Delimited text: finding the header row, and reading the cells below it as text."""

import csv
import re
from statistics import mode

import clevercsv
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.columns import ENTITY_NAMES, TIME_NAMES, plain_name
from cloudvigil.data.reading.options import Notes, refuse_oversized
from cloudvigil.data.reading.times import DATE

_FIRST_LINES = 60
_MOST_CUT_ROWS = 3
_DIGITS = re.compile(r"[-+]?[.,]?\d")


def read_delimited(stream: pa.NativeFile, head: str, encoding: str, notes: Notes) -> pd.DataFrame:
    """The table in `stream`, whose text starts with `head`. Without a header, columns count up."""
    lines = re.split(r"\r\n|\r|\n", head, maxsplit=_FIRST_LINES)[:_FIRST_LINES]
    delimiter = _delimiter(lines)
    rows = [
        [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))] for line in lines
    ]
    names, first_line = _header(rows, notes)
    refuse_oversized(0, len(names))
    uneven: list[str] = []

    def on_uneven(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t\x1a{delimiter}") and not row.text.startswith("#"):
            uneven.append(row.text)
            if row.actual_columns > len(names) or len(uneven) > _MOST_CUT_ROWS:
                return "error"
        return "skip"

    batches, length = [], 0
    try:
        for batch in pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                skip_rows=first_line, column_names=names, encoding=encoding, block_size=1 << 23
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_uneven
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        ):
            refuse_oversized(length := length + len(batch), len(names))
            batches.append(
                pa.record_batch(list(map(pc.utf8_trim_whitespace, batch.columns)), names)
            )
    except pa.ArrowInvalid as error:
        if "Empty CSV" not in str(error):
            raise
    if not length:
        raise InputError("it has no rows of data")
    notes.warnings += [f"left out a row with too few cells: {text!r:.80}" for text in uneven]
    return _without_filler(pa.Table.from_batches(batches).to_pandas(), notes)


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
    if (repeated := pd.Index(names).duplicated()).any():
        raise InputError(f"column {names[repeated.argmax()]!r} appears twice")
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
    """Without rows of empty cells, and without the header where it comes again."""
    names = [name for name in table.columns if not name.startswith("Unnamed: ")][:2]
    # The first column finds the few rows that are worth a closer look.
    first = table[names[0]]
    suspects = table[(first == "") | first.str.endswith(names[0])]
    blank = (suspects == "").all(axis=1) & (len(table.columns) > 1)
    header = suspects[names[-1]] == names[-1] if not names[-1].isdigit() else blank & False
    notes.count("Blank rows skipped", blank.sum())
    notes.count("Repeated headers skipped", header.sum())
    filler = suspects.index[blank | header]
    return table.drop(index=filler).reset_index(drop=True) if len(filler) else table
