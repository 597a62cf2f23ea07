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
_FRACTIONS = {"m": 1e-3, "u": 1e-6, "n": 1e-9}
_SECONDS = {
    name: seconds
    for names, seconds in (
        ("s sec", 1),
        ("min mins", 60),
        ("h hour hours", 3600),
        ("d day days", 86_400),
        ("week weeks", 604_800),
        ("year years", 31_536_000),
    )
    for name in names.split()
}
_FRACTION = re.compile(r"([mun])(s|B|W|Hz|(?:B|b|bit|p|req|ops|io)(?:/s|ps))")
_PREFIXED = re.compile(rf"({'|'.join(_PREFIXES)})( .+|(?:B|b|bit|p|req|ops|io|Hz|W)?(?:/s|ps)?)")


def find_decimal(columns: Iterable[pd.Series]) -> str | None:
    """ "point" or "comma", if any of the columns' first readings can only mean that."""
    texts = [c.head(2000) for c in columns if not pd.api.types.is_numeric_dtype(c)]
    sample = pd.concat([pd.Series(dtype="str"), *texts]).astype("str")
    votes = {
        name: sample.str.contains(
            rf"^[-+]?(?:0?|\d{{4,}}|.*\d[^\d{mark}]\d{{3}})[{mark}]\d+[^.,]*$"
            rf"|^[^{mark}]*\d[{mark}](?:\d\d?|\d{{4,}})(?:[^\d.,][^.,]*)?$"
            rf"|^[-+]?\d{{1,3}}(?:[{'.,'.replace(mark, '')}]\d{{3}}){{2,}}$"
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
    column = column.astype("str")
    if decimal != "comma" and (plain := plain_numbers(column)) is not None:
        if decimal is None and (np.abs(np.modf(plain)[0]) > 0).any():
            _refuse_grouping_points(column, plain)
        return plain
    if decimal == "comma" and not column.str.contains(".", regex=False).any():
        notes.say(_COMMA_REMARK)
        if (plain := plain_numbers(column.str.replace(",", "."))) is not None:
            return plain
    codes, found = pd.factorize(column.fillna(""))
    texts = pd.Series(found, name=column.name).str.strip().str.replace("\N{MINUS SIGN}", "-")
    texts = texts[~texts.isin(MISSING_MARKS) & ~texts.str.fullmatch(r"[-+]?([Ii]nf(inity)?|∞)")]
    decimal = decimal or find_decimal([texts[texts.str.contains(",")]])
    if decimal is None and (grouped := texts[texts.str.match(r"[-+]?\d+,\d{3}(\D|$)")]).size:
        raise _ambiguous(column.name, "comma", grouped.iloc[0])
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
    unit = unit.str.strip().str.replace(
        "[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]", "u", regex=True
    )
    values[texts.index] = number * _factors(unit, number, str(column.name), notes)
    return values[codes]


def _refuse_grouping_points(texts: pd.Series, numbers: Floats) -> None:
    """950 beside 12.500: whoever writes decimals gives all numbers their zeros, or none."""
    dotted = texts.str.contains(".", regex=False).to_numpy(bool, na_value=False)
    whole = numbers[~dotted & np.isfinite(numbers)]
    grouped = texts[dotted]
    if not (len(whole) and grouped.str.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}").all()):
        return
    if np.abs(whole).max() < 1000 and (
        grouped.str.endswith("0").any() or np.median(whole) > 10 * np.median(numbers[dotted])
    ):
        raise _ambiguous(texts.name, "point", grouped.iloc[0])


def _ambiguous(column: object, mark: str, text: str) -> InputError:
    return InputError(
        f"column {column!r}: the {mark} in {text!r} could mark decimals or thousands; say which "
        f"mark is the decimal one with {option('decimal', 'comma')} or point"
    )


def _factors(units: pd.Series, numbers: pd.Series, column: str, notes: Notes) -> pd.Series:
    """What takes each reading to the column's one unit."""
    meanings = {unit: _meaning(unit) for unit in units.unique()}
    if "m" in meanings and any(base == "s" for _, base in meanings.values()):
        meanings["m"] = (60.0, "s")
    elif meanings.keys() & _FRACTIONS and meanings.keys() <= {"", "k", *_FRACTIONS}:
        notes.say(f"In {column}, 900m was read as 0.9, as Kubernetes writes it")
        meanings |= {unit: (_FRACTIONS[unit], "") for unit in meanings.keys() & _FRACTIONS}
    bases = {base for _, base in meanings.values()} - {""}
    for bits, whole in (("b", "B"), ("b/s", "B/s")):
        if bases == {bits, whole}:
            bases = {whole}
            meanings |= {u: (f / 8, whole) for u, (f, base) in meanings.items() if base == bits}
    if len(bases) > 1:
        raise InputError(f"column {column!r} mixes the units {listed(sorted(bases))}")
    scaled = [unit for unit, (factor, base) in meanings.items() if base and factor != 1]
    if scaled and (bare := numbers[(units == "") & (numbers != 0)]).size:
        raise InputError(
            f"column {column!r} has readings in {scaled[0]}, but {bare.iloc[0]:g} has no unit"
        )
    if bases:
        notes.say(f"{column} is in {bases.pop()}")
    return units.map({unit: factor for unit, (factor, _) in meanings.items()}).astype(float)


def _meaning(unit: str) -> tuple[float, str]:
    """A unit's size in its base unit, and that base. Case tells bits from bytes."""
    if unit in _SECONDS:
        return _SECONDS[unit], "s"
    factor, base = 1.0, unit
    if prefixed := _PREFIXED.fullmatch(unit) or _FRACTION.fullmatch(unit):
        factor, base = (_PREFIXES | _FRACTIONS)[prefixed[1]], prefixed[2].strip()
    return factor, re.sub(r"^(B|b|p)(?:it)?ps$", r"\1/s", base).replace("bit", "b")
