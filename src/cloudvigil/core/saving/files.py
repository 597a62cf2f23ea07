"""Writing files so that a crash, a full disk or a slip of the user's loses nothing."""

import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from cloudvigil.core.errors import InputError

Content: TypeAlias = str | bytes | memoryview


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """A block in which no other process of ours writes to `folder`. Unless `wait`, it refuses."""
    from filelock import FileLock, Timeout  # It takes longer to import than `--help` may.

    folder.mkdir(parents=True, exist_ok=True)
    path = folder / ".cloudvigil.lock"
    try:
        held = FileLock(path).acquire(timeout=-1 if wait else 0)
    except Timeout:
        raise InputError(
            f"another command is writing to {folder}; wait for it, or choose another --out"
        ) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Whoever waits notices that the file has gone, and makes one.
                path.unlink()


def write_together(files: Mapping[Path, Content]) -> None:
    """Replace all of these files, or none: each is on disk in full before the first is renamed."""
    drafts = {path: path.with_name(f".{path.name}.{secrets.token_hex(4)}.part") for path in files}
    try:
        for path, content in files.items():
            if path.is_dir():
                raise InputError(f"{path} is a folder, so it cannot be written as a file")
            path.parent.mkdir(parents=True, exist_ok=True)
            with drafts[path].open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: Content) -> None:
    """Replace `path` with `content` in one step."""
    write_together({path: content})


def claim(
    outputs: Iterable[Path], inputs: Iterable[Path], overwrite: bool, option: str = "--out"
) -> None:
    """Before any work, refuse outputs that are among the inputs, or that exist unless `overwrite`.

    A link to an input, or another spelling of its path, is that input.
    """
    inputs = [path for path in inputs if path.exists()]
    for output in outputs:
        if blocking := next((p for p in output.parents if p.exists() and not p.is_dir()), None):
            raise InputError(f"{blocking} is a file; {option} needs a folder")
        if not output.exists():
            continue
        if any(map(output.samefile, inputs)):
            raise InputError(
                f"{output} is an input, and would be replaced; choose another {option}"
            )
        if not overwrite:
            raise InputError(f"{output} exists; choose another {option} or pass --overwrite")
