"""A run on disk: its resolved config, its record, and each finished job's output."""

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, NamedTuple

import yaml

from cloudvigil.core.errors import InputError
from cloudvigil.core.saving.files import Content, claim, locked, write_together
from cloudvigil.core.saving.storage import read_folder, write_folder
from cloudvigil.experiments.protocol import Outcome

RUN_FORMAT_VERSION = 2

# The checksums of the files that cloudvigil wrote here, by name. Any other file is the user's.
_WRITTEN = ".written.json"

Status = Literal["ok", "failed", "not run"]


@dataclass
class JobRecord:
    """A job's place in the run and how it ended. Jobs that are the same work share a key."""

    experiment: str
    dataset: str
    model: str
    setting: dict[str, Any]
    seed: int
    key: str = ""
    status: Status = "not run"
    message: str = "the run was interrupted; run the same command again to resume"
    seconds: float = 0.0
    reused: bool = False
    """Whether its outcome was saved by an earlier run."""
    notes: list[str] = field(default_factory=list)


class SavedJob(NamedTuple):
    """What a finished job leaves in its folder."""

    outcome: Outcome
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    """Its warnings about the data."""
    reusable: bool = False
    """Whether its key is known to cover all the code that it ran."""


@dataclass
class RunRecord:
    """What was run, on which data and with which versions."""

    config: dict[str, Any]
    datasets: dict[str, dict[str, str]]
    environment: dict[str, str]
    jobs: list[JobRecord]
    wall_seconds: float = 0.0
    validation: list[JobRecord] = field(default_factory=list)
    """The jobs by which settings were selected. `jobs` holds only the selected settings."""

    def files(self) -> dict[str, str]:
        """The text of run.json and of the resolved config."""
        content = {"format_version": RUN_FORMAT_VERSION, **asdict(self)}
        return {
            "config.yaml": yaml.safe_dump(self.config, sort_keys=False, default_flow_style=None),
            "run.json": json.dumps(content, indent=1),
        }


@dataclass(frozen=True)
class RunFolder:
    """Reads and writes one run."""

    path: Path

    def locked(self) -> AbstractContextManager[None]:
        """Refuse other commands that would write here."""
        return locked(self.path, wait=False)

    def write(
        self,
        files: Mapping[str, Content],
        inputs: Sequence[Path] = (),
        overwrite: bool = False,
        keep: Sequence[str] = (),
    ) -> None:
        """Write all these files or none, in place of those written before, apart from `keep`.

        A file of the user's is never deleted, and is replaced only with `overwrite`.
        """
        before = self._written()
        claim([self.path / name for name in files], inputs, overwrite=True)
        # A run in format 1 has no list of its files.
        unlisted = not before and (self.path / "run.json").exists()
        for name in files.keys() - before.keys():
            if (self.path / name).exists() and not (overwrite or unlisted):
                raise InputError(
                    f"{self.path / name} was not written by this run, and would be replaced; move "
                    "it and repeat the command. The finished jobs are kept"
                )
        kept = {name: before.get(name, "") for name in keep}
        now = kept | {name: _checksum(content) for name, content in files.items()}
        listing = {_WRITTEN: json.dumps(now, indent=1)}
        write_together({self.path / name: text for name, text in {**listing, **files}.items()})
        for path in [
            *self.path.glob("*.*"),
            *self.path.glob("tables/*"),
            *self.path.glob("figures/*"),
        ]:
            name = path.relative_to(self.path).as_posix()
            outdated = name in before and name not in now and path.resolve() not in inputs
            if outdated and _checksum(path.read_bytes()) == before[name]:
                path.unlink()

    def _written(self) -> dict[str, str]:
        try:
            return dict(json.loads((self.path / _WRITTEN).read_bytes()))
        except (FileNotFoundError, TypeError, ValueError):
            return {}

    def record(self) -> RunRecord:
        """What run.json holds."""
        path = self.path / "run.json"
        if not path.is_file():
            raise InputError(f"{self.path} holds no run: it has no run.json")
        try:
            content = json.loads(path.read_bytes())
            version = content.pop("format_version")
            if version <= RUN_FORMAT_VERSION:
                for jobs in {"jobs", "validation"} & content.keys():
                    content[jobs] = [JobRecord(**job) for job in content[jobs]]
                return RunRecord(**content)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{path} is damaged, or was not written by cloudvigil") from None
        raise InputError(f"{self.path} is a run in the newer format {version}; upgrade cloudvigil")

    def save_job(self, key: str, job: SavedJob) -> None:
        """Keep a finished job."""
        (self.path / "jobs" / key / "manifest.json").unlink(missing_ok=True)
        write_folder(self.path / "jobs" / key, "job", job._asdict())
        self.error_log(key).unlink(missing_ok=True)

    def job(self, key: str) -> SavedJob:
        """A finished job; `InputError` if it is absent or damaged."""
        return SavedJob(**read_folder(self.path / "jobs" / key, "job"))

    def error_log(self, key: str) -> Path:
        """Where a failed job's traceback goes."""
        return self.path / "jobs" / f"{key}.log"


def _checksum(content: Content) -> str:
    return sha256(content.encode() if isinstance(content, str) else content).hexdigest()
