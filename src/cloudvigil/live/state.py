"""The watcher's folder: a small ledger saved at every step, and a large checkpoint now and then.

The checkpoint is never ahead of the ledger. After a crash the steps between them are read from
Prometheus again, which rebuilds the model's memory and reports nothing.
"""

import fcntl
import logging
import shutil
from pathlib import Path
from typing import Any

from cloudvigil.core.errors import InputError
from cloudvigil.core.saving.storage import MANIFEST, read_folder, write_folder
from cloudvigil.live.incidents import Ledger

log = logging.getLogger(__name__)


class StateFolder:
    """One watcher holds it at a time. The lock goes with the process, however that ends."""

    def __init__(self, folder: Path) -> None:
        self._ledger, self._checkpoint = folder / "ledger", folder / "checkpoint"
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = (folder / "lock").open("a")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise InputError(f"another watcher is using {folder}; give each its own") from None
        for draft in (*self._ledger.glob(".*.part"), *self._checkpoint.glob(".*.part")):
            draft.unlink()

    def close(self) -> None:
        """Let the next watcher in."""
        self._lock.close()

    def ledger(self) -> Ledger:
        """The saved one, or an empty one."""
        saved = (self._ledger / MANIFEST).exists()
        return read_folder(self._ledger, "watch ledger") if saved else Ledger()

    def save_ledger(self, ledger: Ledger) -> None:
        """Replace the ledger in one step."""
        write_folder(self._ledger, "watch ledger", ledger)

    def checkpoint(self, fingerprint: str) -> dict[str, Any] | None:
        """The saved one, unless another model or other queries made it. That one is set aside."""
        if not (self._checkpoint / MANIFEST).exists():
            return None
        try:
            saved: dict[str, Any] = read_folder(self._checkpoint, "watch checkpoint")
        except InputError as error:
            raise InputError(f"{error}. Removing {self._checkpoint} loses no incident") from None
        if saved["fingerprint"] == fingerprint:
            return saved
        previous = self._checkpoint.with_suffix(".previous")
        shutil.rmtree(previous, ignore_errors=True)
        self._checkpoint.rename(previous)
        log.info("the model or its queries changed; the old checkpoint is now %s", previous)
        return None

    def save_checkpoint(self, fingerprint: str, content: dict[str, Any]) -> None:
        """Replace the checkpoint in one step."""
        write_folder(self._checkpoint, "watch checkpoint", {"fingerprint": fingerprint, **content})
