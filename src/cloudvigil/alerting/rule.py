"""What the user can say about alerting: when rows become an alert, and when nothing should."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from cloudvigil.core.arrays import Bools, Ints
from cloudvigil.core.durations import Duration
from cloudvigil.core.errors import InputError
from cloudvigil.core.settings import Settings
from cloudvigil.core.tables.meaning import Meaning
from cloudvigil.core.tables.telemetry import Telemetry

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


def _as_list(names: Any) -> Any:
    return [names] if isinstance(names, str) else names


def _not_a_number(time: Any) -> Any:
    if isinstance(time, int | float):  # YAML reads 22:30 as 1,350.
        raise ValueError('write the time in quotes, such as "22:30"')
    return time


class Maintenance(Settings):
    """A period whose rows neither alert nor teach, once or again and again.

    Give `start` and `end` for a single one, or `every`, `at` and `lasting` for one that recurs.

    Examples
    --------
    >>> import pandas as pd
    >>> from cloudvigil.alerting import Maintenance
    >>> window = Maintenance(every="sunday", at="23:00", lasting="2h", timezone="Europe/Berlin")
    >>> window.covers(pd.to_datetime(["2025-06-08 22:30", "2025-06-08 23:30"]).as_unit("ns").asi8)
    array([ True, False])
    """

    start: Annotated[dt.datetime | None, BeforeValidator(_not_a_number)] = None
    """When a single window opens."""
    end: Annotated[dt.datetime | None, BeforeValidator(_not_a_number)] = None
    """When it closes. A row at this time counts again."""
    every: Annotated[tuple[Literal["day"] | Weekday, ...], BeforeValidator(_as_list)] = ()
    """The days on which a recurring window opens: `day`, or the names of weekdays."""
    at: Annotated[dt.time, BeforeValidator(_not_a_number)] = dt.time()
    """The time of day at which it opens."""
    lasting: Duration | None = None
    """How long it lasts, such as `2h`."""
    timezone: ZoneInfo = ZoneInfo("UTC")
    """The zone of these times, unless they name their own."""
    vms: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ("*",)
    """The VMs that it applies to, by name or by a pattern such as `db-*`."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        single = [self.start is not None, self.end is not None]
        recurring = [bool(self.every), bool(self.lasting)]
        if sorted([sum(single), sum(recurring)]) != [0, 2]:
            raise ValueError("give `start` and `end`, or else `every`, `at` and `lasting`")
        if all(single) and self._tick(self.end) <= self._tick(self.start):
            raise ValueError("`end` should be later than `start`")
        if self.at.tzinfo:
            raise ValueError("give the zone of `at` as `timezone`")
        return self

    def applies_to(self, entity: str) -> bool:
        """Whether the window is one of this VM's."""
        return any(entity == pattern or fnmatchcase(entity, pattern) for pattern in self.vms)

    def covers(self, ticks: Ints) -> Bools:
        """Which of these times, in nanoseconds since 1970, lie in the window."""
        if not len(ticks):
            return np.zeros(0, bool)
        if not self.lasting:
            return (ticks >= self._tick(self.start)) & (ticks < self._tick(self.end))
        length = round(self.lasting * 1e9)
        first, last = pd.to_datetime([ticks.min() - length, ticks.max()]).normalize()
        days = pd.date_range(first - pd.Timedelta(days=2), last + pd.Timedelta(days=1))
        weekdays = [n for n, name in enumerate(get_args(Weekday)) if {name, "day"} & {*self.every}]
        dates = days[days.day_of_week.isin(weekdays)].date
        opens = [self._tick(dt.datetime.combine(date, self.at)) for date in dates]
        return np.searchsorted(opens, ticks, "right") > np.searchsorted(
            opens, ticks - length, "right"
        )

    def _tick(self, time: Any) -> int:
        return round(time.replace(tzinfo=time.tzinfo or self.timezone).timestamp() * 1e6) * 1000


class AlertRule(Settings):
    """When rows above a detector's threshold become an alert.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> from cloudvigil.alerting import AlertRule
    >>> model = cv.create("robust-z").fit([1, 2, 3, 2, 1, 2, 3])
    >>> load = [40, 40, 2, 2, 2, 40, 40]
    >>> len(model.alerts(load)), len(model.alerts(load, rule=AlertRule(quiet_rows=2)))
    (1, 2)
    """

    min_rows: int = Field(default=2, ge=1)
    """An alert needs this many rows above the threshold."""
    quiet_rows: int = Field(default=12, ge=0, le=100_000)
    """Up to this many steps below the threshold do not end it."""
    false_alerts_per_day: float | None = Field(default=0.5, gt=0)
    """A VM with more marginal alerts than this needs higher scores for a while. None: no limit."""
    meanings: dict[str, Meaning] = Field(default_factory=dict)
    """Corrections to what is inferred of a metric, by its name or a pattern such as `disk_*`."""
    accept_after: Duration | None = None
    """A harmful state may become the new normal after this long. By default it never does."""
    days_ahead: float = Field(default=7, ge=0)
    """Warn when a disk or memory will be full within this many days. 0 switches that off."""
    maintenance: tuple[Maintenance, ...] = ()
    """Periods whose rows neither alert nor teach."""

    def changed_by(self, changes: "AlertRule | Mapping[str, Any] | None") -> Self:
        """This rule, with the settings that `changes` states."""
        given = changes if isinstance(changes, AlertRule) else AlertRule(**(changes or {}))
        return self.model_copy(update={key: getattr(given, key) for key in given.model_fields_set})

    def in_maintenance(self, entity: str, ticks: Ints) -> Bools:
        """Which of these times lie in one of the VM's maintenance windows."""
        inside = [window.covers(ticks) for window in self.maintenance if window.applies_to(entity)]
        return np.logical_or.reduce([np.zeros(len(ticks), bool), *inside])

    def outside_maintenance(self, data: Telemetry) -> Telemetry:
        """`data` with no readings in the maintenance windows."""
        inside = np.zeros(len(data), bool)
        for window in self.maintenance:
            if not data.dated:
                raise InputError("maintenance windows need rows with dates")
            vms = np.array([window.applies_to(name) for name in data.entities], bool)
            inside |= window.covers(data.ticks) & vms[data.codes]
        if not inside.any():
            return data
        return replace(data, values=np.where(inside[:, None], np.nan, data.values))
