"""Which code a result comes from."""

import hashlib
import platform
from importlib.metadata import version
from pathlib import Path

from cloudvigil import __version__

_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "numba", "torch")


def versions() -> dict[str, str]:
    """Of Python, cloudvigil and the numerical libraries."""
    ours = {"python": platform.python_version(), "cloudvigil": __version__}
    return ours | {library: version(library) for library in _LIBRARIES}


def source_digest() -> str:
    """Of cloudvigil's source, as it is on disk."""
    files = sorted(Path(__file__).parents[2].rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
