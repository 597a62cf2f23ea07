"""Which code a result comes from."""

import hashlib
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

from cloudvigil import __version__

_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "numba", "torch")


def versions() -> dict[str, str]:
    """Of Python, cloudvigil and the numerical libraries."""
    ours = {"python": platform.python_version(), "cloudvigil": __version__}
    return ours | {library: version(library) for library in _LIBRARIES}


@cache
def source_digest(*without: str) -> str:
    """Of cloudvigil's source, leaving out the packages named."""
    package, digest = Path(__file__).parents[2], hashlib.sha256()
    for path in sorted(package.glob("*/**/*.py")):
        if path.relative_to(package).parts[0] not in without:
            digest.update(path.read_bytes())
    return digest.hexdigest()
