"""Appending to the incident file so that each line is there once, whatever cut a write short."""

import os
from collections.abc import Sequence
from pathlib import Path


def append_once(file: Path, lines: Sequence[str]) -> None:
    """Add those of `lines` that the file does not end with, and finish a half-written one."""
    wanted = [line.encode() for line in lines]
    # Opened anew each time, so that the file can be rotated.
    with file.open("a+b") as stream:
        stream.seek(max(stream.tell() - sum(map(len, wanted)) - 1, 0))
        *whole, cut = stream.read().split(b"\n")
        there = {line + b"\n" for line in whole}
        text = b"".join(line for line in wanted if line not in there)
        if text:
            stream.write(text[len(cut) :] if text.startswith(cut) else b"\n" + text)
            stream.flush()
            os.fsync(stream.fileno())
