"""Readings as people and dashboards write them: 1.234,5 and 12.5% and 980 MiB."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cloudvigil.core.arrays import Floats
from cloudvigil.core.errors import InputError, listed, option
from cloudvigil.core.tables.columns import MISSING_MARKS
from cloudvigil.data.reading.options import Notes

_MARKS = {"point": ".", "comma": ","}
_COMMA_REMARK = "Commas in numbers were read as decimal marks"
_PREFIXES = {
    **{prefix: 1000.0**power for power, prefix in enumerate("KMGTP", 1)},
    **{f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGTP", 1)},
    "k": 1e3,
    "Mil": 1e6,
    "Bil": 1e9,
    "Tri": 1e12,
}
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "hour": 3600}
_SECONDS |= {"mins": 60, "h": 3600, "hours": 3600, "day": 86_400, "days": 86_400}
_PREFIXED = re.compile(rf"({'|'.join(_PREFIXES)})( .+|(?:B|b|bit|p|Hz|W)?(?:/s|ps)?)")


def find_decimal(columns: Iterable[pd.Series]) -> str | None:
    """ "point" or "comma", if any of the columns' first readings can only mean that."""
    texts = [c.head(2000) for c in columns if not pd.api.types.is_numeric_dtype(c)]
    sample = pd.concat([pd.Series(dtype="str"), *texts]).astype("str")
    votes = {
        name: sample.str.contains(
            rf"^[-+]?(?:0?|\d{{4,}}|.*\d[^\d{mark}]\d{{3}})[{mark}]\d+[^.,]*$"
            rf"|^[^{mark}]*\d[{mark}](?:\d\d?|\d{{4,}})(?:[^\d.,][^.,]*)?$"
        ).sum()
        for name, mark in _MARKS.items()
    }
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def plain_numbers(column: pd.Series) -> Floats | None:
    """The column's numbers, if it holds nothing else but marks of a missing value."""
    text = pa.array(column.astype("str"))
    try:
        try:
            numbers = pc.cast(text, pa.float64())
        except pa.ArrowInvalid:
            missing = pc.is_in(text, pa.array(MISSING_MARKS, text.type))
            numbers = pc.cast(pc.if_else(missing, None, text), pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def parse_numbers(column: pd.Series, decimal: str | None, notes: Notes) -> Floats:
    """The readings in one unit without a prefix: bytes, bits or seconds. Missing ones are NaN."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    if decimal != "comma" and (plain := plain_numbers(column)) is not None:
        return plain
    if decimal == "comma" and not column.str.contains(".", regex=False).any():
        notes.say(_COMMA_REMARK)
        if (plain := plain_numbers(column.str.replace(",", "."))) is not None:
            return plain
    codes, found = pd.factorize(column.astype("str").fillna(""))
    texts = pd.Series(found, name=column.name).str.strip().str.replace("\N{MINUS SIGN}", "-")
    texts = texts[~texts.isin(MISSING_MARKS) & ~texts.str.fullmatch(r"[-+]?([Ii]nf(inity)?|∞)")]
    decimal = decimal or find_decimal([texts[texts.str.contains(",")]])
    if decimal is None and (grouped := texts[texts.str.match(r"[-+]?\d+,\d{3}(\D|$)")]).size:
        raise InputError(
            f"column {column.name!r}: the comma in {grouped.iloc[0]!r} could mark decimals or "
            f"thousands; say which with {option('decimal', 'comma')} or point"
        )
    if decimal == "comma":
        notes.say(_COMMA_REMARK)

    mark = _MARKS[decimal or "point"]
    group = f"[{',' if mark == '.' else '.'}' \xa0\u202f\u2019]"
    digits = rf"(?:\d{{1,3}}(?:{group}\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+"
    pattern = rf"^(?P<number>[-+]?(?:{digits})(?:[eE][-+]?\d+)?)(?P<unit>[^\d.,]*)$"
    parts = pc.extract_regex(pa.array(texts), pattern)
    if parts.null_count:
        unread = texts.index[parts.is_null().to_numpy(zero_copy_only=False)][0]
        raise InputError(
            f"column {column.name!r}, data row {column.index[(codes == unread).argmax()] + 1}: "
            f"{texts[unread]!r} is not a number; correct it, or set the column aside with "
            f"{option('annotations')}"
        )
    number, unit = (pc.struct_field(parts, name).to_pandas() for name in ("number", "unit"))
    number = number.str.replace(group, "", regex=True).str.replace(mark, ".").astype(float)
    values = np.full(len(found), np.nan)
    values[texts.index] = number * _factors(unit.str.strip(), str(column.name), notes)
    return values[codes]


def _factors(units: pd.Series, column: str, notes: Notes) -> pd.Series:
    """What takes each reading to the column's one unit."""
    meanings = {unit: _meaning(unit) for unit in units.unique()}
    bases = {base for _, base in meanings.values()} - {""}
    for bits, whole in (("b", "B"), ("b/s", "B/s")):
        if bases == {bits, whole}:
            bases = {whole}
            meanings |= {u: (f / 8, whole) for u, (f, base) in meanings.items() if base == bits}
    if len(bases) > 1:
        raise InputError(f"column {column!r} mixes the units {listed(sorted(bases))}")
    if bases:
        notes.say(f"{column} is in {bases.pop()}")
    return units.map({unit: factor for unit, (factor, _) in meanings.items()}).astype(float)


def _meaning(unit: str) -> tuple[float, str]:
    """A unit's size in its base unit, and that base. Case tells bits from bytes."""
    if unit in _SECONDS:
        return _SECONDS[unit], "s"
    prefixed = _PREFIXED.fullmatch(unit)
    factor, base = (_PREFIXES[prefixed[1]], prefixed[2].strip()) if prefixed else (1.0, unit)
    return factor, re.sub(r"^(B|b|p)(?:it)?ps$", r"\1/s", base).replace("bit", "b")
