"""`docker stats`: its table as it prints it, or its fields as CSV or JSON."""

import re

import pandas as pd

from cloudvigil.core.tables.columns import is_feature, plain_name
from cloudvigil.data.reading.options import Notes, ReadOptions
from cloudvigil.data.reading.parts import Part
from cloudvigil.data.reading.shapes import read_plain
from cloudvigil.data.reading.times import DATE

HEADER = re.compile(r"^.*?(?:CONTAINER(?: ID)?|NAME|ID) {2,}(?:NAME {2,})?CPU % {2,}MEM.*", re.M)

_PAIRS = {
    "memusage": ("memory used", "memory limit"),
    "memusagelimit": ("memory used", "memory limit"),
    "netio": ("network in", "network out"),
    "blockio": ("disk read", "disk written"),
}
_NAMES = ("name", "containername", "container", "containerid", "id")
_CLEAR_SCREEN = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_UNIX_DATE = re.compile(r"\d{10}|.* \d\d:\d\d.* \d{4}")
_FIRST_TITLE = re.compile(r"(?:CONTAINER|NAME|ID)\b")


def recognises(names: list[str]) -> bool:
    """Whether there is a container, with a field that only Docker has."""
    found = set(map(plain_name, names))
    return bool(found & {*_NAMES} and found & {"cpuperc", "memperc", *_PAIRS})


def read_text(text: str, options: ReadOptions, notes: Notes) -> list[Part]:
    """The printed table. A script may have put the time above each copy, or before each line."""
    rows: list[dict[str, str]] = []
    names: list[str] = []
    stamp: dict[str, str] = {}
    stamp_words = 0
    for line in filter(None, map(str.strip, _CLEAR_SCREEN.sub("", text).split("\n"))):
        if HEADER.match(line) and (title := _FIRST_TITLE.search(line)):
            names = re.split(r" {2,}", line[title.start() :])
            stamp_words = len(line[: title.start()].split())
            continue
        *words, rest = line.split(maxsplit=stamp_words)
        cells, when = re.split(r" {2,}", rest), line.strip("[]-=# ")
        if len(cells) == len(names) and re.search("%|--", rest):
            own = {"time": " ".join(words).strip("[]")} if words else stamp
            rows.append(own | dict(zip(names, cells, strict=True)))
        elif DATE.match(when) or _UNIX_DATE.fullmatch(when):
            stamp = {"time": when}
        else:
            notes.count("Lines that are no rows, left out", 1)
    return read_table(pd.DataFrame(rows, dtype="str"), options, notes) if rows else []


def read_table(table: pd.DataFrame, options: ReadOptions, notes: Notes) -> list[Part]:
    """The containers as VMs. A pair such as `100MiB / 2GiB` becomes two metrics."""
    named = [name for name in table if plain_name(name) in _PAIRS]
    pairs = [name for name in named if re.search(r"/ ?[\d-]", " ".join(map(str, table[name][:50])))]
    if not pairs and not {"cpuperc", "memperc"} & set(map(plain_name, table)):
        return read_plain(table, options, notes)
    notes.say("Read as the output of docker stats")
    for name in pairs:
        halves = table.pop(name).str.partition("/")
        for metric, half in zip(_PAIRS[plain_name(name)], (0, 2), strict=True):
            table[metric] = halves[half].str.strip()
    by_name = {plain_name(name): name for name in table}
    names = [by_name[name] for name in _NAMES if name in by_name]
    entity = options.entity or names[0]
    other_names = [name for name in names if name != entity and is_feature(name)]
    notes.left_out(other_names)
    options = options.model_copy(update={"entity": entity})
    return read_plain(table.drop(columns=other_names), options, notes)
