"""A few lines that say what some telemetry holds."""

import pandas as pd

from cloudvigil.core.errors import counted, listed
from cloudvigil.core.tables.steps import describe_step
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.reading import Reading
from cloudvigil.preprocessing import find_gaps, sampling_step


def one_line(data: Telemetry) -> str:
    """How many VMs, metrics and rows, and over which period."""
    vms, metrics = counted(len(data.entities), "VM"), counted(len(data.metrics), "metric")
    step = f", every {describe_step(sampling_step(data), True)}" if data.dated else ""
    return f"{vms}, {metrics} and {counted(len(data), 'row')}: {period(data)}{step}"


def period(data: Telemetry) -> str:
    """From the first row to the last."""
    first, last = data.time.min(), data.time.max()
    if not data.dated:
        return f"undated rows {first:,} to {last:,}"
    return f"{pd.Timestamp(first):%Y-%m-%d %H:%M} to {pd.Timestamp(last):%Y-%m-%d %H:%M} UTC"


def overview(reading: Reading) -> str:
    """The VMs, the period, each column's role, each metric's range and what was repaired."""
    data, notes = reading.data, reading.notes
    table = pd.DataFrame(data.values, columns=list(data.metrics))
    ranges = table.agg(["min", "median", "max"]).T.assign(missing=table.isna().sum())
    facts = {
        "VMs": f"{len(data.entities)} ({listed(data.entities)})",
        "Rows": f"{len(data):,}",
        "Period": period(data),
        "Step": describe_step(sampling_step(data), data.dated),
        "Gaps": len(find_gaps(data)),
        "Text features": listed(data.categories),
        "Not features": listed(data.annotations),
    }
    lines = [f"{name + ':':15}{fact}" for name, fact in facts.items()]
    lines += [f"{'Note:':15}{line}" for line in notes.lines()]
    lines += [f"{'Warning:':15}{warning}" for warning in notes.warnings]
    return "\n".join([*lines, "", ranges.to_string(float_format="{:.6g}".format)])
