"""Opening a file by what it holds: Parquet, a workbook, or text, which may be gzipped."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import python_calamine

from cloudvigil.core.errors import InputError, listed
from cloudvigil.core.tables.columns import with_plain_columns
from cloudvigil.data.reading import options as limits
from cloudvigil.data.reading.delimited import first_rows, read_delimited, table_of_rows
from cloudvigil.data.reading.formats import read_json, read_table, text_format
from cloudvigil.data.reading.options import Notes, NotTelemetryError, ReadOptions, refuse_oversized
from cloudvigil.data.reading.parts import Part

MOST_TEXT_BYTES = 20_000_000_000
MOST_WHOLE_BYTES = 1_000_000_000
"""For what is read in one piece: JSON, a workbook, or a tool's output that is no single table."""

_HEAD_BYTES = 1 << 24
_GLANCE = 1 << 16
_JSON = re.compile(r'\s*(\[\s*[\[{\]]|\{\s*["}])')
_BETWEEN_DOCUMENTS = re.compile(r"(?:\s|\x1b\[\w*)*")


def read_file(file: Path, options: ReadOptions, notes: Notes) -> dict[Path, list[Part]]:
    """The file's readings. A workbook of several tables counts as a folder of its sheets."""
    if is_workbook(file):
        return _read_workbook(file, options, notes)
    if _magic(file) == b"PAR1":
        metadata = pyarrow.parquet.read_metadata(file)
        refuse_oversized(metadata.num_rows, metadata.num_columns)
        return {file: read_table(with_plain_columns(pd.read_parquet(file)), options, notes)}
    head, encoding = _head(file, _HEAD_BYTES)
    if _JSON.match(head):
        return {file: read_json(list(_documents(_whole(file, encoding))), options, notes)}
    if read_text := text_format(_with_plain_lines(head[:_GLANCE])):
        return {file: read_text(_whole(file, encoding), options, notes)}
    _refuse_long(file, head)
    with _opened(file) as (stream, _):
        table = read_delimited(stream, head, encoding, notes)
    return {file: read_table(table, options, notes)}


def is_workbook(file: Path) -> bool:
    """Whether the file starts as a spreadsheet's own formats do."""
    return _magic(file) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_tool_output(file: Path) -> bool:
    """Whether the file starts with the header of a tool that prints text, whatever its ending."""
    try:
        return text_format(_with_plain_lines(_head(file, _GLANCE)[0])) is not None
    except (InputError, OSError):
        return False


def _magic(file: Path) -> bytes:
    with file.open("rb") as raw:
        return raw.read(4)


@contextmanager
def _opened(file: Path) -> Iterator[tuple[pa.NativeFile, pa.NativeFile]]:
    """The file's unpacked bytes, and the file itself."""
    with pa.OSFile(str(file)) as raw:
        packed = _magic(file)[:2] == b"\x1f\x8b"
        yield pa.CompressedInputStream(raw, "gzip") if packed else raw, raw


def _head(file: Path, size: int) -> tuple[str, str]:
    """The start of the text, and its encoding."""
    with _opened(file) as (stream, _):
        head = stream.read(size)
    # Cut at a line end, which no character straddles.
    head = head if len(head) < size else head[: head.rfind(b"\n") // 2 * 2] or head
    fitting = charset_normalizer.from_bytes(head, cp_isolation=["utf_8", "utf_16", "cp1252"])
    # Text that is valid UTF-8 is not so by chance, however odd a µ looks.
    text = min(fitting, key=lambda match: match.encoding != "utf_8", default=None)
    if text is None:
        raise InputError("it is not text in UTF-8, UTF-16 or Windows-1252")
    return str(text), text.encoding.replace("_", "-")


def _whole(file: Path, encoding: str) -> str:
    with _opened(file) as (stream, _):
        content = bytearray()
        while chunk := stream.read(_HEAD_BYTES):
            content += chunk
            _refuse_large(len(content), MOST_WHOLE_BYTES)
    return _with_plain_lines(content.decode(encoding))


def _with_plain_lines(text: str) -> str:
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")


def _refuse_large(size: float, limit: int) -> None:
    if size > limit:
        raise InputError(f"unpacked, it is larger than the limit of {limit:,} bytes; split it")


def _refuse_long(file: Path, head: str) -> None:
    """Before any of it is kept, refuse a table that is on course to pass the limits."""
    stored, lines, size = file.stat().st_size, 0, 0
    if stored * 1000 < limits.MOST_CELLS:
        return  # Not even gzip at its best could hold so much.
    width = max(map(len, first_rows(head)[1]))
    with _opened(file) as (stream, raw):
        while chunk := stream.read(_HEAD_BYTES):
            lines, size = lines + chunk.count(b"\n"), size + len(chunk)
            scale = stored / raw.tell()
            share = max(lines * width / limits.MOST_CELLS, size / MOST_TEXT_BYTES)
            if share * scale < 0.5:
                return
            # A tenth of the limit is enough to judge the rest by.
            if share > 0.1:
                refuse_oversized(int(lines * scale), width)
                _refuse_large(size * scale, MOST_TEXT_BYTES)


def _documents(text: str) -> Iterator[Any]:
    """The JSON values in `text`: one, one a line, or pages that were appended to one file."""
    decoder, end = json.JSONDecoder(), 0
    while (gap := _BETWEEN_DOCUMENTS.match(text, end)) and gap.end() < len(text):
        try:
            document, end = decoder.raw_decode(text, gap.end())
        except RecursionError:
            raise InputError("its JSON is nested too deeply") from None
        yield document


def _read_workbook(file: Path, options: ReadOptions, notes: Notes) -> dict[Path, list[Part]]:
    try:
        _refuse_large_sheets(file)
        with file.open("rb") as raw:
            book = python_calamine.CalamineWorkbook.from_filelike(raw)
        shown = python_calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == shown]
        loaded = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        sheets = {name: rows for name in names if (rows := loaded[name].to_python())}
    except (python_calamine.CalamineError, zipfile.BadZipFile, zlib.error, OSError) as error:
        raise InputError(f"it is an archive or a damaged workbook ({error}); unpack it") from None
    found, skipped = {}, [name for name in book.sheet_names if name not in names]
    for name, rows in sheets.items():
        try:
            found[name] = read_table(table_of_rows(rows, notes), options, notes)
        except NotTelemetryError:
            found[name] = []
        except InputError as error:
            raise InputError(f"sheet {name!r}: {error}") from None
    # Beside dated sheets, an undated one is a summary or a cover.
    dated = [name for name, parts in found.items() if any(p.time is not None for p in parts)]
    kept = dated or [name for name, parts in found.items() if any(p.metrics for p in parts)]
    if not kept:
        raise NotTelemetryError("no sheet holds a table of readings")
    if skipped := skipped + [name for name in found if name not in kept]:
        notes.warnings.append(f"skipped the hidden or undated sheets {listed(skipped)} of {file}")
    return {file / f"{name}.sheet" if kept[1:] else file: found[name] for name in kept}


def _refuse_large_sheets(file: Path) -> None:
    """A sheet is loaded as a full rectangle, however few of its cells are in use."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        _refuse_large(sum(member.file_size for member in archive.infolist()), MOST_WHOLE_BYTES)
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
            if corner:
                width = sum((letter - 64) * 26**n for n, letter in enumerate(corner[1][::-1]))
                refuse_oversized(int(corner[2]), width)
