"""Loaders for public data sets, which read the files as their makers ship them, or gzipped."""

import re
from pathlib import Path


def find(folder: Path, pattern: str) -> dict[str, Path]:
    """Matching files by their name without endings, numbers in counting order."""
    paths = [*folder.glob(f"{pattern}.gz"), *folder.glob(pattern)]
    by_name = {Path(path.name.removesuffix(".gz")).stem: path for path in paths}
    return dict(sorted(by_name.items(), key=lambda item: _counting_order(item[0])))


def one(folder: Path, pattern: str) -> Path:
    """The file that must be there."""
    for path in find(folder, pattern).values():
        return path
    raise FileNotFoundError(f"{folder / pattern} is missing")


def _counting_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
