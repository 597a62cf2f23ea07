"""Azure Monitor's tables `Perf` and `InsightsMetrics`, as Log Analytics exports them."""

import pandas as pd

from cloudvigil.core.tables.columns import plain_name
from cloudvigil.data.reading.keys import chosen_column, read_times
from cloudvigil.data.reading.options import Notes, ReadOptions
from cloudvigil.data.reading.parts import Part, group_codes, long_series, named_by_labels
from cloudvigil.data.reading.series import METRIC

_COUNTERS, _OBJECTS = ("countername", "name"), ("objectname", "namespace")
_VALUES = ("countervalue", "val", "avgcountervalue", "aggregatedvalue", "avgval")


def recognises(names: list[str]) -> bool:
    """Whether there are `TimeGenerated`, `Computer` and a counter's value."""
    found = set(map(plain_name, names))
    return {"timegenerated", "computer"} <= found and bool(found & {*_VALUES})


def read_table(table: pd.DataFrame, options: ReadOptions, notes: Notes) -> list[Part]:
    r"""A part for each computer and counter, named as in `Processor(_Total)\% Processor Time`."""
    notes.say("Read as an export of Azure Monitor")
    by_name = {plain_name(name): name for name in table}

    def pop(*usual: str) -> pd.Series:
        found = [by_name[name] for name in usual if name in by_name]
        return table.pop(found[0]) if found else pd.Series("", table.index)

    stamps, values = pop("timegenerated"), pop(*_VALUES)
    computer = table.pop(chosen_column(table, options.entity) or by_name["computer"])
    owner, instance, counter, tags = (
        pop(*usual).astype("str").fillna("")
        for usual in (_OBJECTS, ("instancename",), _COUNTERS, ("tags",))
    )
    owner += ("(" + instance + ")").where(instance != "", "")
    metric = (owner + "\\").where(owner != "", "") + counter
    labels = pd.DataFrame({"entity": computer, METRIC: metric, "tags": tags})
    notes.left_out(table.columns)
    # The portal writes [UTC], or [Local Time], which names no zone.
    zone = "UTC" if "UTC" in str(stamps.name) else None
    time = read_times(stamps, options, notes, group_codes(labels), zone)
    series = long_series(labels, time, values, options.decimal, notes)
    return named_by_labels(series, options.model_copy(update={"entity": None}), notes)
