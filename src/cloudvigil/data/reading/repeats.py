"""Rows that share a VM and a time: harmless copies, or a sign that something was misread."""

import numpy as np
import pandas as pd

from cloudvigil.core.errors import InputError, option
from cloudvigil.core.tables.columns import Columns
from cloudvigil.core.tables.telemetry import Telemetry, pack
from cloudvigil.data.reading.keys import zone_remark
from cloudvigil.data.reading.options import Notes, ReadOptions

_MOST_CLASHES = 0.2
_MONTHS_WHEN_SUMMER_TIME_ENDS = (4, 10, 11)


def pack_merged(
    frame: pd.DataFrame, columns: Columns, options: ReadOptions, notes: Notes
) -> Telemetry:
    """`frame` as Telemetry, with its repeated rows averaged if that is safe."""
    data = pack(frame, columns)[0]
    if len(data) == len(frame):
        return data
    repeated = frame[frame.duplicated(["entity", "time"], keep=False)]
    groups = repeated.groupby(["entity", "time"], observed=True)[list(data.metrics)]
    differ = (groups.max() > groups.min()).any(axis=1)
    clashes = differ.index[differ]
    if len(clashes) and options.repeats != "merge":
        vm, time = clashes[0]
        if options.timezone is None and zone_remark(options) in notes.remarks:
            _refuse_repeated_hour(pd.DatetimeIndex(clashes.get_level_values("time")), len(data))
        if options.repeats == "refuse" or len(clashes) > _MOST_CLASHES * len(data):
            raise InputError(
                f"VM {vm!r} has differing rows at {time}, as at {len(clashes) - 1:,} other times; "
                f"name the column that tells them apart with {option('entity')}, or average "
                f"them with {option('repeats', 'merge')}"
            )
    notes.count("Repeated times with differing readings, averaged", len(clashes))
    notes.count("Repeated times with agreeing readings, joined", len(differ) - len(clashes))
    return data


def _refuse_repeated_hour(times: pd.DatetimeIndex, rows: int) -> None:
    autumn = np.isin(times.month, _MONTHS_WHEN_SUMMER_TIME_ENDS)
    suspect = times[autumn & (times.day_of_week == 6) & (times.hour < 4)]
    if suspect.nunique() > 1 and (2 * len(suspect) > len(times) or len(times) < rows / 100):
        raise InputError(
            f"the hour from {suspect.min().floor('h')} comes twice, as when summer time ends; "
            f"name the zone with {option('timezone', 'Europe/Berlin')}, or average the two "
            f"with {option('repeats', 'merge')}"
        )
