"""Loading the user's own Python files, which register models and protocols.

Only `--import` and Python calls lead here. A name in a config or a saved model never does.
"""

import re
import sys
import traceback
from collections.abc import Iterable
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

import cloudpickle

from cloudvigil.core.errors import CloudvigilError, InputError

__all__ = ["import_files"]

_imported: dict[str, ModuleType] = {}


def import_files(files: Iterable[str | Path]) -> None:
    """Run Python files as modules, so that what they register can be used by name.

    A file can import its neighbours, as under ``python FILE``. Its classes also reach worker
    processes and a cluster.

    Parameters
    ----------
    files : iterable of str or Path
        What ``--import`` takes.

    Examples
    --------
    >>> from pathlib import Path
    >>> from cloudvigil.core.plugins import import_files
    >>> _ = Path("greeting.py").write_text("print('imported')")
    >>> import_files(["greeting.py"])
    imported
    """
    paths: dict[str, Path] = {}
    for path in dict.fromkeys(Path(file).resolve() for file in files):
        if path.suffix != ".py" or not path.is_file():
            raise InputError(f"cannot import {path}: there is no Python file of that name")
        name = _module_name(path)
        # Two files may share a name, in different folders.
        paths[f"{name}_{len(paths)}" if name in paths else name] = path
    for name, path in paths.items():
        # The file may have been imported by one before it, and must not run twice.
        if name not in sys.modules or name in _imported:
            _execute(name, path)
        _imported[name] = sys.modules[name]
        cloudpickle.register_pickle_by_value(sys.modules[name])


def imported_modules() -> list[str]:
    """The names of the modules that `import_files` has loaded."""
    return [name for name in _imported if name in sys.modules]


def _module_name(path: Path) -> str:
    """The file's stem, unless that would hide another module, as `random.py` would."""
    name = re.sub(r"\W", "_", path.stem)
    if name in _imported:
        return name
    if name in sys.modules:
        taken = getattr(sys.modules[name], "__file__", None)
    elif spec := find_spec(name):
        taken = spec.origin
    else:
        return name
    return name if taken and Path(taken).resolve() == path else f"{name}_imported"


def _execute(name: str, path: Path) -> None:
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    spec = spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        del sys.modules[name]
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        line = f", line {frames[-1].lineno}" if frames else ""
        kind = "" if isinstance(error, CloudvigilError) else f"{type(error).__name__}: "
        raise InputError(f"cannot import {path}{line}: {kind}{error}") from error
