"""The code that a job runs, found by reading imports, and a digest that changes with any of it."""

import hashlib
import json
import os
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.metadata import distribution, packages_distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cloudvigil
from cloudvigil.core.errors import listed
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
    return "site-packages" in path or "dist-packages" in path


class DependencyFinder:
    """Reads each file once, so all the jobs of a run see the code as it was at one moment."""

    def __init__(self) -> None:
        self.spec = cache(self._find_spec)
        self.text = cache(lambda path: Path(path).read_bytes())
        self.modules_run_by = cache(self._modules_run_by)
        self.data_files = cache(_data_files)
        self.file_checksum = cache(_file_checksum)
        self.library = cache(self._library_version)
        self._distributions = cache(packages_distributions)
        self.model_names = frozenset(model_names())
        self.versions = {f"{name} {version}" for name, version in versions().items()}

    def of(self, parts: Sequence[Settings]) -> Dependencies:
        """What a job depends on, given its source, model and protocol."""
        return _Search(self).run(parts)

    def _modules_run_by(self, reference: str) -> list[tuple[str, str]]:
        """The name and file of each module behind a dotted name, such as `package.module.Class`."""
        parts = reference.split(".")
        specs = [self.spec(".".join(parts[: end + 1])) for end in range(len(parts))]
        modules = [(spec.name, spec.origin) for spec in specs if spec and spec.origin]
        if not _is_own(reference):
            return modules
        # Our packages' `__init__` only export names, so they count only where those are used.
        name, path = modules[-1]
        if len(parts) > len(modules) and b"\ndef __getattr__" in self.text(path):
            exported = getattr(import_module(name), parts[len(modules)], None)
            if home := getattr(exported, "__module__", None):
                return self.modules_run_by(home)
        return [(name, path)]

    def _find_spec(self, name: str) -> ModuleSpec | None:
        """As `find_spec`, but without importing the packages on the way."""
        if name in sys.modules:
            spec: ModuleSpec | None = getattr(sys.modules[name], "__spec__", None)
            return spec
        parent = name.rpartition(".")[0]
        if not parent:
            return find_spec(name)
        folders = getattr(self.spec(parent), "submodule_search_locations", None) or ()
        finders = filter(None, map(pkgutil.get_importer, folders))
        return next(filter(None, (finder.find_spec(name) for finder in finders)), None)

    def _library_version(self, package: str) -> str:
        described = set()
        for installed in map(distribution, self._distributions().get(package, ())):
            # One that came from a folder or a repository can change under the same version.
            files = installed.read_text("direct_url.json") and installed.read_text("RECORD")
            described.add(f"{installed.version} {checksum((files or '').encode())}")
        return f"{package} {sorted(described)}"


class _Search:
    """Follows imports, and models that are asked for by name, from one job's classes."""

    def __init__(self, finder: DependencyFinder) -> None:
        self.finder, self.found = finder, Dependencies(others=set(finder.versions))
        self.pending: list[str] = []
        self.seen: set[str] = set()
        self.absent: set[str] = set()
        self.changes_search_path = False
        self.setting_names: set[str] = set()
        # A package that holds one of the job's classes is read even if it is installed.
        self.packages_to_read = {"cloudvigil"}

    def run(self, parts: Sequence[Settings]) -> Dependencies:
        # These run every job, but import much that plays no part in one.
        for path in ("experiments/jobs.py", "experiments/worker.py", "core/seeding.py"):
            self.found.own[path] = checksum(self.finder.text(PACKAGE / path))
        for part in parts:
            self.add_class(type(part))
        # The source is left out, since the data have their own checksum.
        settings = [part.model_dump(mode="json") for part in parts[1:]]
        self.setting_names = {name for own in settings for name in own}
        texts = set(_texts(settings))
        self.add_models(texts)
        self.add_files(Path(text) for text in texts if _fits_path(text) and Path(text).is_file())
        self.follow_pending()

        if self.absent and self.changes_search_path:
            self.found.unknown = f"{listed(sorted(self.absent))} cannot be found before it runs"
        if self.found.unknown:
            # Any of the imported files might then be needed.
            self.pending += imported_modules()
            self.follow_pending()
        return self.found

    def follow_pending(self) -> None:
        while self.pending:
            reference = self.pending.pop()
            package = reference.partition(".")[0]
            spec = self.finder.spec(package)
            if _is_standard(package, spec):
                continue
            if package == "__main__":
                self.found.unknown = "it imports the running script"
            elif spec is None:
                self.absent.add(package)
            elif package not in self.packages_to_read and _is_library(spec):
                self.found.others.add(self.finder.library(package))
            else:
                for name, path in self.finder.modules_run_by(reference):
                    self.add_module(name, path)

    def add_class(self, cls: type) -> None:
        self.packages_to_read.add(cls.__module__.partition(".")[0])
        for base in cls.__mro__[: cls.__mro__.index(Settings)]:
            if is_importable(base):
                self.pending.append(base.__module__)
            elif not self.found.unknown:
                self.found.unknown = f"{base.__name__} is defined in a notebook, script or function"

    def add_models(self, texts: Set[str]) -> None:
        for name in sorted(texts & self.finder.model_names):
            self.add_class(cls := model_class(name))
            if not _is_own(cls.__module__):
                self.found.models[name] = cls

    def add_files(self, paths: Iterable[Path]) -> None:
        self.found.others.update(map(self.finder.file_checksum, paths))

    def add_module(self, name: str, path: str) -> None:
        if name in self.seen:
            return
        self.seen.add(name)
        if not path.endswith(".py"):
            self.add_files([Path(path)])
            return
        text = self.finder.text(path)
        uses = scan(text, name if path.endswith("__init__.py") else name.rpartition(".")[0])
        if _is_own(name):
            self.found.own[path.removeprefix(f"{PACKAGE}{os.sep}")] = checksum(text)
        else:
            self.found.users[name] = SourceFile(path, text)
            self.changes_search_path |= bool({"sys.path", "site"} & uses.references)
            if uses.computed - self.setting_names:
                self.found.unknown = f"{path} chooses code to load as it runs"
        self.pending += uses.references
        self.add_files(self.finder.data_files(name, path, uses))
        if uses.creates_models:
            self.add_models(uses.texts)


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


def _is_standard(name: str, spec: ModuleSpec | None) -> bool:
    """A user's own `statistics.py` is not."""
    path = spec.origin if spec and spec.has_location else None
    return name in sys.stdlib_module_names and (not path or path.startswith(sys.base_prefix))


def _is_library(spec: ModuleSpec) -> bool:
    return any(map(is_installed, [spec.origin or "", *(spec.submodule_search_locations or ())]))
