"""From the series that Prometheus returns to one table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Floats, Ints, offsets_of
from cloudvigil.core.errors import listed
from cloudvigil.core.tables.columns import DEFAULT_ENTITY
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.reading.options import Notes, refuse_oversized
from cloudvigil.data.reading.series import Labels, name_series


@dataclass(frozen=True, eq=False)
class Answer:
    """Series one after another; `steps` count from the start of the range."""

    series: list[Labels]
    lengths: Ints
    steps: Ints
    values: Floats


def tabulate(
    answers: list[Answer], grid: range, vm_label: str, known: tuple[str, ...] | None, notes: Notes
) -> Telemetry:
    """A row for each VM and step that has a reading, the VMs in the order of their names.

    The columns are the `known` metrics, or else all that were found.
    """
    steps = len(grid)
    series = [labels for answer in answers for labels in answer.series]
    names = name_series(series, DEFAULT_ENTITY, "", vm_label, known)
    vms, entities = pd.factorize(np.array([vm for vm, _ in names], object), sort=True)
    metrics = known or tuple(dict.fromkeys(metric for _, metric in names))
    column_of = {metric: column for column, metric in enumerate(metrics)}
    columns = np.array([column_of.get(metric, -1) for _, metric in names], np.int32)
    if unknown := {metric for _, metric in names} - column_of.keys():
        notes.say(f"The model does not know {listed(sorted(unknown))}")

    lengths = np.concatenate([answer.lengths for answer in answers])
    values = np.concatenate([answer.values for answer in answers])
    at, columns = np.concatenate([a.steps for a in answers]), np.repeat(columns, lengths)
    used = np.isfinite(values) & (columns >= 0) & (at >= 0) & (at < steps)
    rows, places = pd.factorize((np.repeat(vms * steps, lengths) + at)[used], sort=True)
    refuse_oversized(len(places), len(metrics))
    table = np.full((len(places), len(metrics)), np.nan)
    cells, values = rows * len(metrics) + columns[used], values[used]
    table.flat[cells] = values
    if (clashing := cells[table.ravel()[cells] != values]).size:
        table.flat[clashing] = np.nan
        row, column = divmod(clashing[0], len(metrics))
        notes.warnings.append(
            f"several series give {metrics[column]} of {entities[places[row] // steps]!r}, so "
            "it is read as missing; aggregate them in the query, or fit again"
        )

    counts = np.bincount(places // steps, minlength=len(entities))
    time = (grid.start + places % steps * grid.step).view("datetime64[ns]")
    present = counts > 0
    return Telemetry(tuple(entities[present]), offsets_of(counts[present]), time, metrics, table)
