"""A few lines that say what some telemetry holds."""

import pandas as pd

from cloudvigil.core.errors import listed
from cloudvigil.core.telemetry import Telemetry
from cloudvigil.core.times import describe_step
from cloudvigil.preprocessing import find_gaps, sampling_step


def overview(data: Telemetry) -> str:
    """The VMs, the period, each column's role and each metric's range."""
    time = data.keys.to_frame()["time"]
    table = pd.DataFrame(data.values, columns=list(data.metrics))
    ranges = table.agg(["min", "median", "max"]).T.assign(missing=table.isna().sum())
    facts = {
        "VMs": f"{len(data.entities)} ({listed(data.entities)})",
        "Rows": f"{len(data):,}",
        "Period": f"{time.min()} to {time.max()}" if data.dated else "no dates; rows are numbered",
        "Step": describe_step(sampling_step(data), data.dated),
        "Gaps": len(find_gaps(data)),
        "Text features": listed(data.categories),
        "Not features": listed(data.annotations),
    }
    lines = [f"{name + ':':15}{fact}" for name, fact in facts.items()]
    return "\n".join([*lines, "", ranges.to_string(float_format="{:.6g}".format)])
