"""The journal of changes that stand, and the log of everything that was done."""

import fcntl
import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from cloudvigil.core.errors import InputError
from cloudvigil.core.saving.files import write_atomically

FORMAT_VERSION = 1
JOURNAL, EVENTS = "journal.json", "actions.jsonl"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change:
    """One of `KNOBS`, on one device, from an old value to a new one."""

    knob: str
    device: str
    old: Any
    new: Any

    def __str__(self) -> str:
        old, new = self.old, self.new
        if isinstance(old, dict):
            old, new = ({k: one[k] for k in old if old[k] != new[k]} for one in (old, new))
        return f"{self.knob} {self.device}".strip() + f" from {old} to {new}"


@dataclass
class Restriction:
    """All that an undo needs, whatever has become of the config."""

    uri: str
    domain: str
    uuid: str
    changes: list[Change] = field(default_factory=list)


@dataclass(frozen=True)
class Event:
    """What became of a decision: `done`, `failed`, `withheld`, or `dry run`."""

    vm: str
    action: str
    outcome: str
    detail: str

    def __str__(self) -> str:
        return f"{self.action} {self.vm!r}: {self.outcome}; {self.detail}"


@dataclass
class Journal:
    """A change is in here, and on disk, before it is made; it leaves once it is undone."""

    folder: Path
    restricted: dict[str, Restriction] = field(default_factory=dict)
    spared: list[str] = field(default_factory=list)
    """VMs that an operator released. They are left alone until they have recovered."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The journal as it is now; empty if there is none."""
        path = folder / JOURNAL
        if not path.exists():
            return cls(folder)
        try:
            saved = json.loads(path.read_bytes())
            if saved["format_version"] <= FORMAT_VERSION:
                restricted = {
                    vm: Restriction(**one | {"changes": [Change(**c) for c in one["changes"]]})
                    for vm, one in saved["restricted"].items()
                }
                return cls(folder, restricted, list(saved["spared"]))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged ({error}); {EVENTS} has the old values") from None
        raise InputError(f"{path} is in a newer format; upgrade cloudvigil")

    @classmethod
    @contextmanager
    def locked(cls, folder: Path) -> Iterator[Self]:
        """The journal, to change. A watcher and an operator's undo take turns."""
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "journal.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield cls.read(folder)

    def save(self) -> None:
        """Replace the file in one step that survives a power cut."""
        self.restricted = {vm: one for vm, one in self.restricted.items() if one.changes}
        saved = {
            "format_version": FORMAT_VERSION,
            "restricted": {vm: asdict(one) for vm, one in self.restricted.items()},
            "spared": self.spared,
        }
        write_atomically(self.folder / JOURNAL, json.dumps(saved, indent=1) + "\n")
        folder = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def note(self, events: list[Event]) -> None:
        """Add to the log."""
        for event in events:
            log.info("%s", event)
        stamp = {"time": f"{datetime.now(UTC):%FT%TZ}", "format_version": FORMAT_VERSION}
        with (self.folder / EVENTS).open("a") as file:
            file.writelines(json.dumps(asdict(event) | stamp) + "\n" for event in events)
