"""What `detect` and `forecast` have in common: their notes, their report and their files."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import ClassVar

import pandas as pd

from cloudvigil.core.errors import DataWarning
from cloudvigil.core.saving.files import claim, write_together
from cloudvigil.core.tables.display import Tabular
from cloudvigil.data.csv_files import as_csv
from cloudvigil.data.overview import one_line
from cloudvigil.data.reading import Reading
from cloudvigil.report import Report, as_html

REPORT = "report.html"


@dataclass(frozen=True, eq=False, repr=False)
class CommandResult(ABC):
    """The result of a command. Printed, it is the command's summary."""

    TABLES: ClassVar[tuple[str, ...]]
    """The attributes that are saved as CSV files of the same names."""

    _reading: Reading
    _facts: list[str]

    @classmethod
    def files(cls, folder: str | Path) -> list[Path]:
        """The paths that `save` writes."""
        return [Path(folder, name) for name in (*(f"{n}.csv" for n in cls.TABLES), REPORT)]

    @property
    def notes(self) -> list[str]:
        """What was read, assumed, learnt from and checked, and then any warnings."""
        return [*what_was_read(self._reading), *self._facts, *self._reading.notes.warnings]

    @property
    @abstractmethod
    def report(self) -> Report:
        """The page's text, tables and charts."""

    def save(self, folder: str | Path, overwrite: bool = False) -> Path:
        """Write the tables and `report.html`: all of them or, if that fails, none.

        Parameters
        ----------
        folder : str or Path
        overwrite : bool
            Replace earlier files of the same names. The files that were read are never replaced.

        Returns
        -------
        Path
            The report.
        """
        paths = self.files(folder)
        claim(paths, self._reading.files, overwrite)
        tables: list[Tabular] = [getattr(self, name) for name in self.TABLES]
        contents = [*(as_csv(table.to_frame()) for table in tables), self._page()]
        write_together(dict(zip(paths, contents, strict=True)))  # type: ignore[arg-type]
        return paths[-1]

    def _page(self) -> str:
        return as_html(self.report)

    @abstractmethod
    def _summary(self) -> Iterator[str | pd.DataFrame]:
        """Lines and tables of text that follow the facts."""

    def __repr__(self) -> str:
        parts = (part if isinstance(part, str) else _aligned(part) for part in self._summary())
        return "\n".join([*self._facts, *parts])

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{escape(part)}</p>" if isinstance(part, str) else part.to_html(index=False)
            for part in (" ".join(self.notes), *self._summary())
        )


def what_was_read(reading: Reading) -> list[str]:
    """The size of the data, and then each thing that the reader assumed or repaired."""
    return [f"Read {one_line(reading.data)}.", *(f"{line}." for line in reading.notes.lines())]


@contextmanager
def noting_warnings(reading: Reading) -> Iterator[None]:
    """Add the block's `DataWarning`s to the notes, each once. They are still shown."""
    try:
        with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
            yield
    finally:
        for text, warning in {str(warning.message): warning for warning in caught}.items():
            if issubclass(warning.category, DataWarning):
                reading.notes.warnings.append(text)
            warnings.warn(warning.message, stacklevel=4)


def _aligned(cells: pd.DataFrame) -> str:
    # A name must not be able to move the cursor.
    rows = [list(cells), *cells.replace(r"[\x00-\x1f\x7f]", "?", regex=True).to_numpy()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("\n" + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
