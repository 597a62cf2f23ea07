"""Operators' labels, read as they are appended to a file and handed to a model that learns."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import pandas as pd

from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.detector import DetectorStream
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.labels import NORMAL, Labels
from cloudvigil.data.reading.times import parse_times

if TYPE_CHECKING:
    from cloudvigil.dqn import AdaptiveClassifier
    from cloudvigil.fleet.detector import FleetDetector

MOST_PENDING = 10_000
_LONGEST_LINE = 1 << 16

Span: TypeAlias = tuple[str, int, int, str]
"""A VM, its first and last time, and their label."""

Accept: TypeAlias = Callable[[str, int, int], None]
"""Told of each span that is labelled normal."""

log = logging.getLogger(__name__)


@storable("watch-labels")
@dataclass(eq=False)
class LabelFeed:
    """The place in the labels file, and what has come of it."""

    offset: int = 0
    lines: int = 0
    last_line: str = ""
    """In hex. If it is no longer before `offset`, the file was replaced and is read anew."""
    pending: list[Span] = field(default_factory=list)
    """What is left of the spans that reach past the last step scored."""
    refused: int = 0
    windows: int = 0
    """How many of the model's windows were given a label."""

    def teach(self, model: "AdaptiveClassifier", accept: Accept, file: Path, scored: int) -> bool:
        """Reveal the labels of the steps up to `scored`. Says whether the model got any."""
        if file.exists():
            self._read(file, model.classes)
        if not self.pending:
            return False
        for vm, first, last, label in self.pending:
            if label == NORMAL:
                accept(vm, first, last)
        spans = pd.DataFrame(self.pending, columns=["entity", "first", "last", "label"])
        self.pending = [
            (vm, max(first, scored + 1), last, label)
            for vm, first, last, label in self.pending
            if last > scored
        ]
        rows = spans.merge(model.waiting, on="entity")
        rows = rows[rows["time"].astype("int64").between(rows["first"], rows["last"])]
        # A later line corrects an earlier one.
        rows = rows.drop_duplicates(["entity", "time"], keep="last")
        if len(rows):
            model.reveal(rows)
        self.windows += len(rows)
        return bool(len(rows))

    def mark(
        self,
        model: "FleetDetector",
        stream: DetectorStream,
        accept: Accept,
        file: Path,
        scored: int,
    ) -> bool:
        """Mark each span that has ended by `scored` as real or false. Says whether any was."""
        if file.exists():
            self._read(file, ())
        marked = 0
        for vm, first, last, label in self.pending:
            if label == NORMAL:
                accept(vm, first, last)
            marked += last <= scored and model.mark(stream, vm, real=label != NORMAL)
        self.pending = [span for span in self.pending if span[2] > scored]
        self.windows += marked
        return bool(marked)

    def _read(self, file: Path, classes: tuple[str, ...]) -> None:
        with file.open("rb") as stream:
            last = bytes.fromhex(self.last_line)
            stream.seek(self.offset - len(last))
            if stream.read(len(last)) != last:
                self.offset, self.lines, self.last_line = stream.seek(0), 0, ""
            while len(self.pending) < MOST_PENDING:
                line = stream.readline(_LONGEST_LINE)
                if not line.endswith((b"\n", b"}")) and len(line) < _LONGEST_LINE:
                    return  # Its writer has not finished.
                try:
                    self.pending += [_span(line, classes)] if line.strip() else []
                except InputError as error:
                    self.refused += 1
                    log.warning("%s, line %d, is skipped: %s", file, self.lines + 1, error)
                self.offset, self.last_line = stream.tell(), line.hex()
                self.lines += line.endswith(b"\n")


def _span(line: bytes, classes: tuple[str, ...]) -> Span:
    try:
        entry = json.loads(line)
        period = [entry["time"]] * 2 if "time" in entry else [entry["start"], entry["end"]]
        entity, label = str(entry["entity"]), Labels.parse([entry["label"]])
        times = parse_times(pd.Series(period, name="time"))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
        raise InputError("expected JSON with entity, label, and start and end or time") from None
    if times.dtype.kind != "M" or times[0] > times[1] or not label.known.all():
        raise InputError("it needs a label, and dates with the start first")
    first, last = times.view("int64").tolist()
    classes = classes or label.classes
    return entity, first, last, classes[label.codes_among(classes)[0]]
