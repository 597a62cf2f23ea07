"""sysstat's `sadf -d`: a section for each activity, each with a header of its own."""

import re
from dataclasses import replace

import pandas as pd

from cloudvigil.core.errors import InputError
from cloudvigil.data.reading.delimited import read_section, split_line, warn_of_rows_above
from cloudvigil.data.reading.keys import read_times
from cloudvigil.data.reading.numbers import find_decimal, parse_numbers
from cloudvigil.data.reading.options import Notes, ReadOptions
from cloudvigil.data.reading.parts import UNNAMED, Part, group_codes, group_rows

HEADER = re.compile(
    r'^[" ]*# ?hostname[" ]*[;,\t][" ]*interval[" ]*[;,\t][" ]*timestamp.*', re.M | re.I
)

# Restarts and comments have an interval of -1.
_EVENT = re.compile(r"^[^;,\t\n]*[;,\t]-1[;,\t].*\n?", re.M)
_ITEMS = (
    *("CPU", "DEV", "DEVICE", "IFACE", "INTR", "TTY", "FILESYSTEM", "MOUNTPOINT", "FCHOST"),
    *("FAN", "TEMP", "IN", "BAT", "BUS", "idvendor", "idprod", "manufact", "product"),
)


def read_text(text: str, options: ReadOptions, notes: Notes) -> list[Part]:
    """A part for each section, host and item, such as a CPU or a disk."""
    notes.say("Read as sadf's output, without its column interval")
    text, events = _EVENT.subn("", text)
    notes.count("Restarts and comments skipped", events)
    sections: dict[str, list[str]] = {}
    above, *below = HEADER.split(text)
    warn_of_rows_above(above, notes)
    for header, body in zip(HEADER.findall(text), below, strict=True):
        sections.setdefault(header, []).append(body)
    parts = []
    for header, bodies in sections.items():
        if len(table := _table(header, "".join(bodies), notes)):
            parts += _parts(table, options, notes)
    return parts


def _table(header: str, body: str, notes: Notes) -> pd.DataFrame:
    if "[...]" in header:
        raise InputError("sadf's option -h puts all devices on one line; run sadf -d without it")
    delimiter = re.findall(r"[;,\t]", header)[0]
    names = ["hostname", "interval", "timestamp", *split_line(header, delimiter)[3:]]
    if names[-1] == "CPU*":
        # Interrupts have a column for all CPUs, and then one for each.
        width = len(split_line(body.strip().partition("\n")[0], delimiter))
        names[-1:] = ["intr/s", *(f"intr/s on CPU {cpu}" for cpu in range(width - len(names)))]
    return read_section(body, names, delimiter, notes).drop(columns="interval")


def _parts(table: pd.DataFrame, options: ReadOptions, notes: Notes) -> list[Part]:
    stamps = table.pop("timestamp")
    keys = table.filter(["hostname", *_ITEMS]).replace({"CPU": {"-1": "", "all": ""}})
    readings = table.drop(columns=["hostname", *_ITEMS], errors="ignore")
    time = read_times(stamps, options, notes, group_codes(keys))
    decimal = options.decimal or find_decimal(readings[name] for name in readings) or "point"
    whole = Part(
        (UNNAMED,), time, {n: parse_numbers(readings[n], decimal, notes) for n in readings}
    )
    # Two sections can share a name, as NFS and TCP share retrans/s.
    section = {"section": "".join(readings.columns[:1])}
    return [
        replace(whole.take(rows), vms=(labels.pop("hostname", UNNAMED),), labels=labels | section)
        for labels, rows in group_rows(keys)
    ]
