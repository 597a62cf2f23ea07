"""What the user may tell the reader, and what the reader tells the user."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from cloudvigil.core.errors import InputError, listed
from cloudvigil.core.settings import Settings
from cloudvigil.data.reading.times import Clock

MOST_CELLS = 500_000_000
MOST_COLUMNS = 20_000


class ReadOptions(Settings):
    """What the reader may be told about a file.

    Each option is needed only where a file is ambiguous, and the error then names it.

    Examples
    --------
    >>> from cloudvigil.data.reading import ReadOptions
    >>> ReadOptions(timezone="Europe/Berlin", date_order="dmy").timezone
    'Europe/Berlin'
    """

    entity: str | None = None
    """The column that names the VM."""
    time: str | None = None
    """The column that holds the time."""
    metrics: tuple[str, ...] | None = None
    """Only these metrics, even if they are named like identifiers."""
    categories: tuple[str, ...] = ()
    """Text features."""
    annotations: tuple[str, ...] = ()
    """Columns that are never features, beside the usual names of targets and identifiers."""
    timezone: str | None = None
    """Of the times that name none, such as Europe/Berlin. UTC by default."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year in dates such as 01/02/25."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, where every number looks like 1,234 or 1.234."""
    columns: Literal["metrics", "vms"] | None = None
    """What the columns are in a file with no VM column."""
    repeats: Literal["merge", "refuse"] | None = None
    """Differing rows of one VM and time. By default a few are averaged and many are refused."""

    @property
    def clock(self) -> Clock:
        """The options that concern times."""
        return Clock(self.timezone, self.date_order)

    @property
    def zone_remark(self) -> str:
        """What the notes say of times without a zone."""
        return f"Times without a zone were read as {self.timezone or 'UTC'}"


@dataclass
class Notes:
    """What was assumed, repaired or left out. The same remark about several files counts once."""

    remarks: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    """Signs that data are missing from the result."""

    def say(self, remark: str) -> None:
        """Record an assumption."""
        self.remarks[remark] += 0

    def count(self, what: str, number: int) -> None:
        """Record `number` repairs."""
        if number:
            self.remarks[what] += int(number)

    def left_out(self, columns: Iterable[str]) -> None:
        """Record the columns that were not read."""
        if names := [name for name in dict.fromkeys(columns) if not name.startswith("Unnamed: ")]:
            self.say(f"Columns left out: {listed(names, 20)}")

    def lines(self) -> list[str]:
        """The remarks, in words."""
        return [f"{what}: {n:,}" if n else what for what, n in self.remarks.items()]


class NotTelemetryError(InputError):
    """A file of some other kind, which may well lie in a folder of telemetry."""


def refuse_oversized(rows: int, columns: int) -> None:
    """Stop before a table outgrows the memory."""
    if columns > MOST_COLUMNS:
        raise InputError(f"{columns:,} columns are more than the limit of {MOST_COLUMNS:,}")
    if rows * columns > MOST_CELLS:
        raise InputError(f"the table has more than the limit of {MOST_CELLS:,} cells; split it")
