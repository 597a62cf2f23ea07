"""A run on disk: its resolved config, its record, and each finished job's output."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import yaml

from cloudvigil.core.errors import InputError, listed
from cloudvigil.core.saving.files import write_atomically
from cloudvigil.core.saving.storage import read_folder, write_folder
from cloudvigil.experiments.protocol import Outcome

RUN_FORMAT_VERSION = 1

_WRITTEN = ("config.yaml", "results.csv", "report.html", "tables")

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


@dataclass
class RunRecord:
    """What was run, on which data and with which versions."""

    config: dict[str, Any]
    datasets: dict[str, dict[str, str]]
    environment: dict[str, str]
    jobs: list[JobRecord]
    wall_seconds: float = 0.0


@dataclass(frozen=True)
class RunFolder:
    """Reads and writes one run."""

    path: Path

    def check_free(self, new: RunRecord) -> None:
        """Refuse to replace another run, a fuller one, or files that are not a run's."""
        if self.path.is_file():
            raise InputError(f"{self.path} is a file; --out needs a folder")
        if not (self.path / "run.json").exists():
            taken = [name for name in _WRITTEN if (self.path / name).exists()]
            problem = f"already holds {listed(taken)}" if taken else ""
        elif (old := self.record()).config != new.config:
            problem = "holds a run of another config"
        elif lost := old.datasets.keys() - new.datasets.keys():
            problem = f"holds results on {listed(sorted(lost))}, which --data-dir now lacks"
        else:
            problem = ""
        if problem:
            raise InputError(
                f"{self.path} {problem}. Choose another --out, or pass --overwrite, which replaces "
                "the results and reuses the jobs that still apply"
            )

    def save_record(self, record: RunRecord) -> None:
        """Write run.json and the resolved config."""
        content = {"format_version": RUN_FORMAT_VERSION, **asdict(record)}
        write_atomically(self.path / "run.json", json.dumps(content, indent=1))
        config = yaml.safe_dump(record.config, sort_keys=False, default_flow_style=None)
        write_atomically(self.path / "config.yaml", config)

    def record(self) -> RunRecord:
        """What `save_record` wrote."""
        path = self.path / "run.json"
        if not path.is_file():
            raise InputError(f"{self.path} holds no run: it has no run.json")
        try:
            content = json.loads(path.read_bytes())
            version = content.pop("format_version")
            if version <= RUN_FORMAT_VERSION:
                return RunRecord(**content | {"jobs": [JobRecord(**j) for j in content["jobs"]]})
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{path} is damaged, or was not written by cloudvigil") from None
        raise InputError(f"{self.path} is a run in the newer format {version}; upgrade cloudvigil")

    def save_job(self, key: str, outcome: Outcome, seconds: float) -> None:
        """Keep a finished job."""
        (self.path / "jobs" / key / "manifest.json").unlink(missing_ok=True)
        write_folder(self.path / "jobs" / key, "job", {"outcome": outcome, "seconds": seconds})
        self.error_log(key).unlink(missing_ok=True)

    def job(self, key: str) -> tuple[Outcome, float]:
        """A finished job's outcome and seconds; `InputError` if it is absent or damaged."""
        saved = read_folder(self.path / "jobs" / key, "job")
        return saved["outcome"], saved["seconds"]

    def error_log(self, key: str) -> Path:
        """Where a failed job's traceback goes."""
        return self.path / "jobs" / f"{key}.log"
