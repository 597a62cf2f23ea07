"""Loaders for public data sets, which read the files as their makers ship them, or gzipped."""

import io
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np

from cloudvigil.core.arrays import Array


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


class _ArrayUnpickler(pickle.Unpickler):
    """Two sets are published as pickles. This one can build numbers and call nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            "_reconstruct": np.empty(0).__reduce__()[0],
            "_frombuffer": np.empty(0).__reduce_ex__(5)[0],
            "scalar": lambda dtype, raw: np.frombuffer(raw.encode("latin1"), dtype)[0],
            "encode": str.encode,
            "ndarray": np.ndarray,
            "dtype": np.dtype,
        }
        if name not in allowed:
            raise ValueError(f"a pickle holds {module}.{name}, which is not part of an array")
        return allowed[name]


def unpickle_array(content: bytes) -> Array:
    """The numeric array in a pickle."""
    try:
        return np.asarray(_ArrayUnpickler(io.BytesIO(content), encoding="latin1").load(), float)
    except (pickle.UnpicklingError, EOFError) as error:
        raise ValueError(f"a pickle is damaged: {error}") from error
