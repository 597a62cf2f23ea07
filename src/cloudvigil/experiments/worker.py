"""A job in a worker process: with the very code that its key names, and seeded.

Workers outlast a run, and files can be edited during one, so neither the modules that a worker
holds nor those on disk need be the ones that the key was made from.
"""

import os
import pickle
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import invalidate_caches
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, ClassVar, Self

import cloudpickle

from cloudvigil.core.errors import DataWarning
from cloudvigil.core.estimators.fitting import quiet
from cloudvigil.core.saving.registry import register
from cloudvigil.core.saving.versions import source_digest
from cloudvigil.core.seeding import global_seed, global_states_kept
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.experiments.dependencies import (
    PACKAGE,
    Dependencies,
    SourceFile,
    checksum,
    is_installed,
)
from cloudvigil.experiments.jobs import Job
from cloudvigil.experiments.run_folder import SavedJob

_SOURCE_AT_START = source_digest()
_MODULES_AT_START = frozenset(sys.modules)


@dataclass(frozen=True)
class PackedJob:
    """A job that is unpickled only once the worker has the user's code for it."""

    run_id: str
    pickled: bytes
    own: dict[str, str]
    users: dict[str, SourceFile]
    search_path: list[str]
    unknown: str

    _latest_run: ClassVar[str] = ""

    @classmethod
    def of(cls, job: Job, needs: Dependencies, run_id: str) -> Self:
        """Classes go by name where they can: this process's copy may be older than its file."""
        pickled = (cloudpickle if needs.unknown else pickle).dumps((job, needs.models))
        # Only imports that could not be traced have to be looked for on disk.
        search_path = [path for path in sys.path if needs.unknown and not is_installed(path)]
        return cls(run_id, pickled, needs.own, needs.users, search_path, needs.unknown)

    def run(self, files: Telemetry | None) -> SavedJob:
        """Do the work. `files` is what the job's source read."""
        self._drop_old_code()
        with _first_finder(_SentModules(self.users)), _first_folders(self.search_path):
            with seeded(0):
                job, models = pickle.loads(self.pickled)
            for name, model in models.items():
                register(name)(model)
            with seeded(job.seed), quiet(), _data_warnings() as notes:
                outcome = job.run(files)
        unedited = all(_checksum_on_disk(path) == sent for path, sent in self.own.items())
        if self.unknown:
            notes.append(f"its jobs are never reused, since {self.unknown}")
        return SavedJob(outcome, notes=tuple(notes), reusable=unedited and not self.unknown)

    def _drop_old_code(self) -> None:
        new_run, PackedJob._latest_run = PackedJob._latest_run != self.run_id, self.run_id
        if new_run and source_digest() != _SOURCE_AT_START:
            # cloudvigil cannot import itself again. A job whose process ends goes to a new one.
            os._exit(1)
        loaded = [sys.modules[name] for name in self.users if name in sys.modules]
        if new_run or not all(isinstance(module.__loader__, _SentFile) for module in loaded):
            # Whole packages go, since a package holds on to its modules.
            users = {name for name, module in list(sys.modules.items()) if _is_users(name, module)}
            packages = {name.partition(".")[0] for name in (*users, *self.users)}
            for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
                del sys.modules[name]
            invalidate_caches()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators of Python, numpy and torch, and put their states back after."""
    with ExitStack() as stack:
        stack.enter_context(global_seed(seed))
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_rng_state, torch.get_rng_state())
            torch.manual_seed(seed)
        else:
            stack.enter_context(_first_finder(_TorchSeeder(seed)))
        yield


class _TorchSeeder(MetaPathFinder):
    """Seeds torch if it is imported, so that a job without it does not wait seconds for it."""

    def __init__(self, seed: int) -> None:
        self.seed, self.searching = seed, False

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if name != "torch" or self.searching:
            return None
        self.searching = True
        spec: Any = find_spec(name)
        self.searching = False
        execute = spec.loader.exec_module

        def execute_and_seed(torch: ModuleType) -> None:
            # The job must draw the same numbers as in a worker that had torch already.
            with global_states_kept():
                execute(torch)
            torch.manual_seed(self.seed)

        spec.loader.exec_module = execute_and_seed
        return spec


class _SentModules(MetaPathFinder):
    """Imports the user's modules from the text that came with the job."""

    def __init__(self, files: dict[str, SourceFile]) -> None:
        self.files = files

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if file := self.files.get(name):
            return spec_from_file_location(name, file.path, loader=_SentFile(name, file))
        inside = [sent for sent in self.files if sent.startswith(f"{name}.")]
        if not inside:
            return None
        # A folder without `__init__.py`, which another machine does not have.
        file_path = Path(self.files[inside[0]].path)
        depth = inside[0].count(".") - name.count(".") - (file_path.name != "__init__.py")
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(file_path.parents[depth])]
        return spec


class _SentFile(SourceFileLoader):
    def __init__(self, name: str, file: SourceFile) -> None:
        super().__init__(name, file.path)
        self.text = file.text

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.text, self.path, "exec", dont_inherit=True)


@contextmanager
def _first_finder(finder: MetaPathFinder) -> Iterator[None]:
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


@contextmanager
def _first_folders(folders: list[str]) -> Iterator[None]:
    usual, sys.path = sys.path, [*folders, *sys.path]
    try:
        yield
    finally:
        sys.path = usual


@contextmanager
def _data_warnings() -> Iterator[list[str]]:
    """Collect what is said about the data, which the user would not hear from a worker."""
    notes: list[str] = []
    show = warnings.showwarning

    def collect(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if not issubclass(category, DataWarning):
            show(message, category, *where)
        elif str(message) not in notes:
            notes.append(str(message))

    with warnings.catch_warnings(action="always", category=DataWarning):
        warnings.showwarning = collect  # type: ignore[assignment]
        yield notes


def _is_users(name: str, module: ModuleType) -> bool:
    """Whether an earlier job imported this module from the user's files."""
    package, spec = name.partition(".")[0], getattr(module, "__dict__", {}).get("__spec__")
    if package in _MODULES_AT_START or package in sys.stdlib_module_names or spec is None:
        return False
    origin = spec.origin or ""
    return isinstance(spec.loader, _SentFile) or (
        origin.endswith(".py") and not is_installed(origin)
    )


def _checksum_on_disk(path: str) -> str:
    return checksum((PACKAGE / path).read_bytes()) if (PACKAGE / path).exists() else ""
