"""Where an experiment's data come from: the simulator, a public set or the user's file."""

import hashlib
from abc import abstractmethod
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator

from cloudvigil.core.errors import ConfigError, MissingDataError, suggest
from cloudvigil.core.settings import Settings
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data import DATASETS, inject_faults, load_dataset, load_recordings, read
from cloudvigil.data.catalogue import RECORDINGS
from cloudvigil.data.faults import known_faults
from cloudvigil.data.fetch import fetch
from cloudvigil.data.loaders import find
from cloudvigil.data.loaders.tsb_ad import load_tsb_ad
from cloudvigil.data.simulator import Fleet

AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.resolve())]


class DatasetSource(Settings):
    """Telemetry, optionally narrowed and with faults injected."""

    source: str
    entities: tuple[str, ...] | None = None
    """Only these VMs."""
    metrics: tuple[str, ...] | None = None
    """Only these metrics."""
    faults: tuple[str, ...] = ()
    """Kinds of fault to inject; their labels replace the data's own."""
    fault_share: float = Field(default=0.05, ge=0, le=0.8)
    fault_severity: tuple[float, float] = (0.1, 1.0)
    fault_duration: tuple[int, int] = (12, 48)
    clean_share: float = Field(default=0.5, ge=0, lt=1)
    """The first part of each VM's rows, which gets no faults."""

    _check_faults = field_validator("faults")(known_faults)

    def fetch(self, data_dir: Path | None) -> None:
        """Download whichever of its files are missing and can be had from their makers."""

    def read_files(self, data_dir: Path | None) -> Telemetry | None:
        """What comes from this machine's disk, and so has to be sent to a cluster."""
        return None

    def load(self, seed: int, files: Telemetry | None) -> Telemetry:
        """The data, given what `read_files` returned. Whatever is random follows `seed`."""
        assert files is not None
        data = files.select(self.entities)
        if self.faults:
            data = inject_faults(
                data,
                self.faults,
                share=self.fault_share,
                severity=self.fault_severity,
                duration=self.fault_duration,
                clean_share=self.clean_share,
                seed=seed,
            )
        return data.select(metrics=self.metrics)

    def checksum(self, data_dir: Path | None) -> str:
        """Of the files read, if any. Raises `MissingDataError` if they are not there."""
        return ""

    @property
    @abstractmethod
    def credit(self) -> str:
        """What the data are and who made them."""


class Simulated(DatasetSource, Fleet):
    """A new fleet for each seed."""

    @property
    def credit(self) -> str:
        roles = ", ".join(self.roles)
        return f"Simulated: {self.vms} VMs ({roles}), {self.steps:,} steps of {self.step_seconds} s"

    def load(self, seed: int, files: Telemetry | None) -> Telemetry:
        return super().load(seed, self.simulate(seed))


class Public(DatasetSource):
    """A set from the catalogue."""

    def fetch(self, data_dir: Path | None) -> None:
        dataset = DATASETS[self.source]
        if dataset.download_root:
            others = set(self.entities or ()) - set(dataset.measured or ())
            fetch(dataset, data_dir, all_machines=bool(others))

    def checksum(self, data_dir: Path | None) -> str:
        return DATASETS[self.source].checksum(data_dir)

    @property
    def credit(self) -> str:
        dataset = DATASETS[self.source]
        return f"{dataset.title} ({dataset.makers}), {dataset.address}"

    def read_files(self, data_dir: Path | None) -> Telemetry:
        return _public(self.source, data_dir, self.checksum(data_dir))


class Recorded(DatasetSource):
    """The recordings in the package: the VMs `web` and `batch`."""

    def checksum(self, data_dir: Path | None) -> str:
        return hashlib.sha256(b"".join(map(Path.read_bytes, RECORDINGS.values()))).hexdigest()

    @property
    def credit(self) -> str:
        return "Recorded with `cloudvigil record --inject` on a two-core VM, at 100 Hz"

    def read_files(self, data_dir: Path | None) -> Telemetry:
        return load_recordings()


class File(DatasetSource):
    """Anything that `cloudvigil.read` opens."""

    path: AbsolutePath
    label: str | None = None
    """The column of labels, if it is not called `label`."""
    split: str | None = None
    """The column that holds `train`, `val` and `test`, if it is not called `split`."""

    def checksum(self, data_dir: Path | None) -> str:
        if not self.path.is_file():
            raise MissingDataError(f"{self.path}: no such file")
        return _file_checksum(self.path)

    @property
    def credit(self) -> str:
        return f"The file {self.path.name}"

    def read_files(self, data_dir: Path | None) -> Telemetry:
        roles = {role: name for role in ("label", "split") if (name := getattr(self, role))}
        data = read(self.path, annotations=tuple(roles.values()))
        named = {role: data[column] for role, column in roles.items()}
        return data.annotate(**named)


class TsbAd(DatasetSource):
    """A folder of TSB-AD's CSV files."""

    path: AbsolutePath
    files: str = "*"
    """Only the files whose names match this pattern, such as `*_SMD_*`."""

    def checksum(self, data_dir: Path | None) -> str:
        listing = [(name, _file_checksum(path)) for name, path in self._paths().items()]
        return hashlib.sha256(repr(listing).encode()).hexdigest()

    @property
    def credit(self) -> str:
        return (
            f"The folder {self.path.name}, in the format of TSB-AD (Liu and Paparrizos, NeurIPS "
            "2024), https://github.com/TheDatumOrg/TSB-AD"
        )

    def read_files(self, data_dir: Path | None) -> Telemetry:
        return load_tsb_ad(self._paths())

    def _paths(self) -> dict[str, Path]:
        pattern = f"{self.files.removesuffix('.csv')}.csv"
        found = find(self.path, "*.csv")
        if paths := {name: found[name] for name in found if fnmatchcase(f"{name}.csv", pattern)}:
            return paths
        raise MissingDataError(f"{self.path} is no folder with files named {pattern}")


SOURCES: dict[str, type[DatasetSource]] = {
    "simulated": Simulated,
    "recorded": Recorded,
    "file": File,
    "tsb-ad": TsbAd,
    **dict.fromkeys(DATASETS, Public),
}


def make_source(settings: dict[str, Any]) -> DatasetSource:
    """The source that `settings["source"]` names."""
    name = str(settings["source"])
    if name not in SOURCES:
        raise ConfigError(f"unknown source {name!r}; {suggest(name, SOURCES)}")
    return SOURCES[name](**settings)


def _file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=2)
def _public(name: str, data_dir: Path | None, checksum: str) -> Telemetry:
    """Read once per worker, and again if the files change."""
    data = load_dataset(name, data_dir)
    data.values.flags.writeable = False  # shared by the worker's jobs
    return data
