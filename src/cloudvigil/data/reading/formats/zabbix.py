"""Zabbix's history and trends: its tables, its API's answers, or its real-time export."""

from dataclasses import replace

import pandas as pd

from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.columns import plain_name
from cloudvigil.data.reading.keys import chosen_column, read_times
from cloudvigil.data.reading.options import Notes, ReadOptions
from cloudvigil.data.reading.parts import Part, long_series
from cloudvigil.data.reading.series import METRIC

_VALUES = ("value", "valuemin", "valueavg", "valuemax", "min", "avg", "max")
_HOSTS = ("host", "hosthost", "hostname", "hostid")
_ITEMS = ("key", "itemkey", "name", "item", "itemname")


def recognises(names: list[str]) -> bool:
    """Whether there are a `clock`, an item and a value."""
    found = {plain_name(name) for name in names}
    return "clock" in found and bool(found & {"itemid", "key"} and found & {*_VALUES})


def read_table(table: pd.DataFrame, options: ReadOptions, notes: Notes) -> list[Part]:
    """A part for each item. Where no host is named, each item stands for a VM."""
    notes.say("Read as Zabbix's history or trends")
    by_name = {plain_name(name): name for name in table}

    def first(usual: tuple[str, ...]) -> str | None:
        return next((by_name[name] for name in usual if name in by_name), None)

    time = read_times(table.pop(by_name["clock"]), options, notes)
    host = chosen_column(table, options.entity) or first((*_HOSTS, "itemid", "key"))
    item = first((*_ITEMS, "itemid"))
    keys = [name for name in dict.fromkeys([host, item, by_name.get("itemid")]) if name]
    values = [by_name[name] for name in _VALUES if name in by_name]
    notes.left_out(table.columns.drop([*keys, *values]))
    parts = []
    for value in values:
        # An item of history has one value, which takes the item's name.
        metric = table[item].astype("str") if item and item != host else None
        named = value if metric is None else metric if len(values) == 1 else metric + f" {value}"
        labels = table[keys].assign(**{METRIC: named})
        for part in long_series(labels, time, table[value], options.decimal, notes):
            (readings,) = part.metrics.values()
            if not (vm := part.labels.get(str(host))):
                raise InputError(f"column {host!r} is empty in some rows")
            parts.append(replace(part, vms=(vm,), metrics={part.labels[METRIC]: readings}))
    return parts
