"""The code that a job runs, found by reading imports, and a digest that changes with any of it."""

import hashlib
import json
import pkgutil
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.metadata import distribution, packages_distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cloudvigil
from cloudvigil.core.plugins import imported_modules
from cloudvigil.core.saving.registry import model_class, model_names
from cloudvigil.core.saving.versions import versions
from cloudvigil.core.settings import Settings
from cloudvigil.experiments.import_scan import ModuleUses, scan

PACKAGE = Path(cloudvigil.__file__).parent

_NOT_DATA = {".py", ".pyc", ".nbi", ".nbc", ".md", ".rst", ".html", ".j2", ".jinja", ".log"}


@dataclass(frozen=True)
class SourceFile:
    """A module as it was on disk when the run started."""

    path: str
    text: bytes


@dataclass
class Dependencies:
    """Everything besides its settings, data and seed that a job's outcome rests on."""

    own: dict[str, str] = field(default_factory=dict)
    """The checksums of cloudvigil's modules, by their path within the package."""
    users: dict[str, SourceFile] = field(default_factory=dict)
    """The user's modules, by name."""
    models: dict[str, type] = field(default_factory=dict)
    """The user's models that the job may ask the registry for."""
    others: set[str] = field(default_factory=set)
    """The versions of libraries and the checksums of data files."""
    unknown: str = ""
    """Why this is not all, if it is not."""

    @cached_property
    def digest(self) -> str:
        """Of the contents alone, so that a project can move to another folder."""
        users = {name: checksum(file.text) for name, file in self.users.items()}
        parts = [self.own, users, sorted(self.others)]
        return checksum(json.dumps(parts, sort_keys=True).encode())


def checksum(content: bytes) -> str:
    """SHA-256, in hexadecimal."""
    return hashlib.sha256(content).hexdigest()


def is_importable(cls: type) -> bool:
    """Whether another process gets this very class by importing its module's file."""
    found: Any = sys.modules.get(cls.__module__)
    if cls.__module__ == "__main__" or not getattr(found, "__file__", None):
        return False
    for name in cls.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is cls


def is_installed(path: str) -> bool:
    """Whether a file belongs to an installed library."""
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)


class DependencyFinder:
    """Reads each file once, so all the jobs of a run see the code as it was at one moment."""

    def __init__(self) -> None:
        self._spec = cache(self._find_spec)
        self._text = cache(lambda path: Path(path).read_bytes())
        self._data_files = cache(_data_files)
        self._file_checksum = cache(_file_checksum)
        self._library = cache(self._library_version)
        self._distributions = cache(packages_distributions)
        self._model_names = frozenset(model_names())
        self._versions = {f"{name} {version}" for name, version in versions().items()}

    def of(self, parts: Sequence[Settings]) -> Dependencies:
        """What a job depends on, given its source, model and protocol."""
        found = Dependencies(others=set(self._versions))
        # These run every job, but import much that plays no part in one.
        for path in ("experiments/jobs.py", "experiments/worker.py"):
            found.own[path] = checksum(self._text(PACKAGE / path))
        settings = [part.model_dump(mode="json") for part in parts]
        fields = {name for own in settings for name in own}
        texts = set(_texts(settings))
        # The source's own file is covered by the data's checksum.
        named = {
            Path(text) for text in _texts(settings[1:]) if _fits_path(text) and Path(text).is_file()
        }
        found.others |= set(map(self._file_checksum, named))

        pending: list[tuple[str, str]] = []
        # A package that holds one of the job's classes is read even if it is installed.
        users_packages: set[str] = set()

        def add_class(cls: type) -> None:
            for base in cls.__mro__[: cls.__mro__.index(Settings)]:
                if is_importable(base):
                    pending.append((base.__module__, base.__module__))
                elif not found.unknown:
                    found.unknown = f"{base.__name__} is defined in a notebook, script or function"
            users_packages.add(cls.__module__.partition(".")[0])

        def add_models(names: set[str]) -> None:
            for name in sorted(names & self._model_names):
                add_class(cls := model_class(name))
                if not _is_own(cls.__module__):
                    found.models[name] = cls

        def add_module(name: str, path: str) -> None:
            if not path.endswith(".py"):
                found.others.add(self._file_checksum(Path(path)))
                return
            text = self._text(path)
            uses = scan(text, name if path.endswith("__init__.py") else name.rpartition(".")[0])
            if _is_own(name):
                found.own[Path(path).relative_to(PACKAGE).as_posix()] = checksum(text)
            else:
                found.users[name] = SourceFile(path, text)
                if uses.computed - fields:
                    found.unknown = f"{path} chooses code to load as it runs"
            pending.extend((reference, name) for reference in uses.references)
            found.others |= set(map(self._file_checksum, self._data_files(name, path, uses)))
            if uses.creates_models:
                add_models(set(uses.texts))

        for part in parts:
            add_class(type(part))
        add_models(texts)
        seen: set[str] = set()
        while pending:
            reference, importer = pending.pop()
            top = reference.partition(".")[0]
            spec = self._spec(top)
            if top in sys.stdlib_module_names and top not in users_packages:
                pass
            elif spec is None or top == "__main__":
                if not _is_own(importer):
                    found.unknown = f"{importer} imports {top}, which cannot be found"
            elif top != "cloudvigil" and top not in users_packages and _is_library(spec):
                found.others.add(self._library(top))
            else:
                for name, path in self._modules_run_by(reference):
                    if name not in seen:
                        seen.add(name)
                        add_module(name, path)
            if found.unknown and not pending:
                # Any of the imported files might then be needed.
                plugins = set(imported_modules()) - users_packages
                pending.extend((name, name) for name in plugins)
                users_packages |= plugins
        return found

    def _modules_run_by(self, reference: str) -> list[tuple[str, str]]:
        """The name and file of each module behind a dotted name, such as `package.module.Class`."""
        parts = reference.split(".")
        specs = [self._spec(".".join(parts[: end + 1])) for end in range(len(parts))]
        modules = [(spec.name, spec.origin) for spec in specs if spec and spec.origin]
        if not _is_own(reference):
            return modules
        # Our packages' `__init__` only export names, so they count only where those are used.
        name, path = modules[-1]
        if len(parts) > len(modules) and b"\ndef __getattr__" in self._text(path):
            exported = getattr(import_module(name), parts[len(modules)], None)
            if home := getattr(exported, "__module__", None):
                return self._modules_run_by(home)
        return [(name, path)]

    def _find_spec(self, name: str) -> ModuleSpec | None:
        """As `find_spec`, but without importing the packages on the way."""
        if name in sys.modules:
            spec: ModuleSpec | None = getattr(sys.modules[name], "__spec__", None)
            return spec
        parent = name.rpartition(".")[0]
        if not parent:
            return find_spec(name)
        folders = getattr(self._spec(parent), "submodule_search_locations", None) or ()
        finders = filter(None, map(pkgutil.get_importer, folders))
        return next(filter(None, (finder.find_spec(name) for finder in finders)), None)

    def _library_version(self, package: str) -> str:
        described = set()
        for installed in map(distribution, self._distributions().get(package, ())):
            # One that came from a folder or a repository can change under the same version.
            files = installed.read_text("direct_url.json") and installed.read_text("RECORD")
            described.add(f"{installed.version} {checksum((files or '').encode())}")
        return f"{package} {sorted(described)}"


def _data_files(module: str, path: str, uses: ModuleUses) -> list[Path]:
    """The files, such as weights, that a module names or that are packaged beside it."""
    folder, found = Path(path).parent, set()
    names = [text for text in uses.texts if _fits_path(text)]
    if not _is_own(module):
        found |= {Path(name) for name in names if Path(name).is_file()}
    if uses.finds_files:
        if (folder / "__init__.py").exists():
            found |= set(folder.glob("[!.]*"))
        for name in names:
            if re.fullmatch(r"\.\w+", name):
                found |= set(folder.glob(f"*{name}"))
            elif (folder / name).is_file():
                found.add(folder / name)
            elif name[0] != "/" and (folder / name).is_dir():
                found |= set((folder / name).rglob("[!.]*"))
    return [file for file in found if file.suffix not in _NOT_DATA and file.is_file()]


def _fits_path(text: str) -> bool:
    """Whether the file system can be asked about `text`, and it is no `.` or `..`."""
    return len(text.encode(errors="replace")) < 255 and bool(re.fullmatch(r"[^\n\0*?]*\w", text))


def _file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return f"{path.name} {hashlib.file_digest(file, 'sha256').hexdigest()}"


def _texts(settings: Any) -> Iterator[str]:
    """Every string among nested settings."""
    if isinstance(settings, str):
        yield settings
    elif isinstance(settings, dict | list):
        for value in settings.values() if isinstance(settings, dict) else settings:
            yield from _texts(value)


def _is_own(name: str) -> bool:
    return name.partition(".")[0] == "cloudvigil"


def _is_library(spec: ModuleSpec) -> bool:
    return any(map(is_installed, [spec.origin or "", *(spec.submodule_search_locations or ())]))
