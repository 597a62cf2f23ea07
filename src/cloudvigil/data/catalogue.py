"""The data sets: their makers and terms, where they come from and how they load."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from cloudvigil.core.errors import ConfigError, InputError, MissingDataError, suggest
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.loaders import intrusion, servers, services, traces

DATA_DIR_VARIABLE = "CLOUDVIGIL_DATA"


@dataclass(frozen=True)
class Dataset:
    """One public data set, kept in `folder` under the data directory."""

    name: str
    title: str
    makers: str
    terms: str
    address: str
    folder: str
    patterns: tuple[str, ...]
    """The set is present if any of these matches in its folder."""
    loader: Callable[[Path], Telemetry]
    download_root: str | None = None
    """Set if `fetch` can get it: `checksums/<name or folder>.txt` lists the files."""
    measured: tuple[str, ...] = ()
    """The machines behind the project's figures, if not all. `fetch` gets these by default."""
    placement: str = ""

    def path(self, data_dir: Path | None) -> Path:
        """The set's folder."""
        return data_directory(data_dir) / self.folder

    def present(self, data_dir: Path | None) -> bool:
        """Whether its files are there."""
        return any(any(self.path(data_dir).glob(pattern)) for pattern in self.patterns)

    def how_to_get(self, data_dir: Path | None) -> str:
        """Where to get the files and where to put them."""
        if self.download_root:
            return f"run `cloudvigil data fetch {self.name}`"
        return f"get it from {self.address} and put {self.placement} in {self.path(data_dir)}"

    def require(self, data_dir: Path | None) -> Path:
        """The set's folder, or an error that says how to fill it."""
        if not self.present(data_dir):
            raise MissingDataError(
                f"{self.name} is not in {data_directory(data_dir)}: {self.how_to_get(data_dir)}, "
                "or pass --data-dir"
            )
        return self.path(data_dir)

    def checksum(self, data_dir: Path | None) -> str:
        """One SHA-256 over the names and contents of the files in its folder."""
        folder, digest = self.require(data_dir), hashlib.sha256()
        for path in sorted(filter(Path.is_file, folder.rglob("[!.]*"))):
            with path.open("rb") as file:
                digest.update(path.relative_to(folder).as_posix().encode())
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()


_GITHUB = "https://raw.githubusercontent.com"


def _nab(name: str, group: str, title: str) -> Dataset:
    return Dataset(
        name,
        f"Numenta Anomaly Benchmark, {title}",
        makers="Numenta; Lavin and Ahmad, 2015",
        terms="MIT",
        address="https://github.com/numenta/NAB",
        folder="nab",
        patterns=(f"data/{group}/*.csv*",),
        loader=partial(services.load_nab, group=group),
        download_root=f"{_GITHUB}/numenta/NAB/ea702d75cc2258d9d7dd35ca8e5e2539d71f3140/",
    )


def _ton_iot(kind: str) -> Dataset:
    return Dataset(
        f"ton-iot-{kind}",
        f"ToN-IoT, Linux {kind} records",
        makers="Moustafa, UNSW Canberra",
        terms="free for academic research; commercial use by permission",
        address="https://research.unsw.edu.au/projects/toniot-datasets",
        folder="ton-iot",
        patterns=(f"Train_[Tt]est_[Ll]inux_{kind}.csv*",),
        loader=partial(intrusion.load_ton_iot, kind=kind),
        placement=f"Train_test_linux_{kind}.csv",
    )


def _yahoo(benchmark: str, title: str) -> Dataset:
    return Dataset(
        f"yahoo-{benchmark.lower()}",
        f"Yahoo Webscope S5, {benchmark}: {title}",
        makers="Yahoo",
        terms="non-commercial research under a signed agreement; may not be redistributed",
        address="https://webscope.sandbox.yahoo.com/catalog.php?datatype=s&did=70",
        folder="yahoo-s5",
        patterns=(f"**/{services.YAHOO_SERIES[benchmark]}*",),
        loader=partial(services.load_yahoo, benchmark=benchmark),
        placement=f"the unpacked folder {benchmark}Benchmark",
    )


def _full_ton_iot(kind: str) -> Dataset:
    return replace(
        _ton_iot(kind),
        name=f"ton-iot-{kind}-full",
        title=f"ToN-IoT, all Linux {kind} records",
        patterns=(f"[Ll]inux_{kind}*.csv*",),
        loader=partial(intrusion.load_full_ton_iot, kind=kind),
        placement=f"the linux_{kind} files of Processed_Linux_dataset",
    )


_ALL = (
    Dataset(
        "smd",
        "Server Machine Dataset",
        makers="Su et al., KDD 2019",
        terms="MIT",
        address="https://github.com/NetManAIOps/OmniAnomaly",
        folder="smd",
        patterns=("train/machine-*",),
        loader=servers.load_smd,
        download_root=f"{_GITHUB}/NetManAIOps/OmniAnomaly/"
        "7fb0e0acf89ea49908896bcc9f9e80fcfff6baf4/ServerMachineDataset/",
        measured=tuple(
            f"machine-{group}-{number}"
            for group, numbers in {1: (2, 3, 5, 7, 8), 2: (1, 3, 4, 7), 3: (2, 4, 5)}.items()
            for number in numbers
        ),
    ),
    Dataset(
        "asd",
        "Application Server Dataset",
        makers="Li et al., KDD 2021",
        terms="MIT",
        address="https://github.com/zhhlee/InterFusion",
        folder="asd",
        patterns=("train/omi-*", "processed/omi-*"),
        loader=servers.load_asd,
        download_root=f"{_GITHUB}/zhhlee/InterFusion/8c85d511c1f070669ba8c5cf097b8fa4a202d15b/data/",
        measured=tuple(f"omi-{number}" for number in range(1, 13, 2)),
    ),
    Dataset(
        "jumpstarter",
        "JumpStarter's Dataset2",
        makers="Ma et al., USENIX ATC 2021",
        terms="MIT",
        address="https://github.com/NetManAIOps/JumpStarter",
        folder="jumpstarter",
        patterns=("Dataset2/train/service*",),
        loader=servers.load_jumpstarter,
        download_root=f"{_GITHUB}/NetManAIOps/JumpStarter/"
        "b77022f1ee0b37decfb848fb1ced4707573c2529/dataset/",
        measured=tuple(f"service{number}" for number in range(0, 30, 2)),
    ),
    Dataset(
        "cloud-monitoring",
        "Cloud Monitoring Dataset",
        makers="Microsoft, labelled by or with its domain experts",
        terms="MIT",
        address="https://github.com/microsoft/cloud-monitoring-dataset",
        folder="cloud-monitoring",
        patterns=("**/*.csv*",),
        loader=services.load_cloud_monitoring,
        download_root=f"{_GITHUB}/microsoft/cloud-monitoring-dataset/"
        "6a07a53c2fac495fb6831811df4c980d6c04bd10/data/",
    ),
    _nab("nab-cloudwatch", "realAWSCloudwatch", "AWS CloudWatch series"),
    _nab("nab-known-cause", "realKnownCause", "series with known causes"),
    Dataset(
        "bitbrains",
        "GWA-T-12 Bitbrains",
        makers="Bitbrains IT Services; Shen, van Beek and Iosup, CCGrid 2015",
        terms="see the makers' page",
        address="https://atlarge-research.com/gwa-t-12",
        folder="bitbrains",
        patterns=("*/*/*.csv*",),
        loader=traces.load_bitbrains,
        placement="the unpacked rnd folder (rnd/2013-8/1.csv and so on)",
    ),
    Dataset(
        "google-jobs",
        "Google cluster trace 2011, day-long series of jobs",
        makers="Google; derived by HiPro-IT",
        terms="the makers ask for citation",
        address="https://github.com/HiPro-IT/CPU-and-Memory-resource-usage-from-Google-Cluster-Data",
        folder="google",
        patterns=("GCD_VMs*",),
        loader=traces.load_google_jobs,
        download_root=f"{_GITHUB}/HiPro-IT/CPU-and-Memory-resource-usage-from-Google-Cluster-Data/"
        "327b8ce301d43fd09e0a6b63279edca0728d1af8/",
    ),
    Dataset(
        "google-machine",
        "Google cluster trace 2011, one machine",
        makers="Google; derived by UniqueAndys",
        terms="see the makers' page",
        address="https://github.com/UniqueAndys/Host-Load-Prediction-with-LSTM",
        folder="google",
        patterns=("machine_cpu.txt*", "machine.pkl"),
        loader=traces.load_google_machine,
        download_root=f"{_GITHUB}/UniqueAndys/Host-Load-Prediction-with-LSTM/"
        "cb4997a68123caad649175d987dffe0627691db0/Google_cluster_data/plot/",
    ),
    _ton_iot("memory"),
    _ton_iot("disk"),
    _full_ton_iot("memory"),
    _full_ton_iot("disk"),
    Dataset(
        "cic-ids2018",
        "CSE-CIC-IDS2018 network flows",
        makers="Sharafaldin, Lashkari and Ghorbani, ICISSP 2018",
        terms="may be shared with citation and a link",
        address="https://registry.opendata.aws/cse-cic-ids2018",
        folder="cic-ids2018",
        patterns=("*.csv*",),
        loader=intrusion.load_ids2018,
        placement="the processed CSV files",
    ),
    Dataset(
        "nezha",
        "Nezha microservice pods",
        makers="Yu et al.",
        terms="MIT",
        address="https://github.com/IntelligentDDS/Nezha",
        folder="nezha",
        patterns=("2022-*/metric/*_metric.csv*",),
        loader=services.load_nezha,
        download_root=f"{_GITHUB}/IntelligentDDS/Nezha/"
        "d8140101fdb4e7dfb60d3ef9f64706f382b68470/rca_data/",
    ),
    _yahoo("A1", "real traffic"),
    _yahoo("A2", "synthetic outliers"),
    _yahoo("A3", "synthetic outliers under three seasons"),
    _yahoo("A4", "synthetic outliers and change points"),
)
DATASETS = {dataset.name: dataset for dataset in _ALL}


def data_directory(chosen: str | Path | None = None) -> Path:
    """`chosen`, else `$CLOUDVIGIL_DATA`, else `~/.cache/cloudvigil`."""
    return Path(chosen or os.environ.get(DATA_DIR_VARIABLE) or "~/.cache/cloudvigil").expanduser()


def dataset_named(name: str) -> Dataset:
    """The catalogue's entry."""
    if name not in DATASETS:
        raise ConfigError(f"unknown data set {name!r}; {suggest(name, DATASETS)}")
    return DATASETS[name]


def load_dataset(name: str, data_dir: str | Path | None = None) -> Telemetry:
    """Load a public data set from the files that its makers ship.

    Parameters
    ----------
    name : str
        A key of `DATASETS`, as `cloudvigil data list` shows them.
    data_dir : str or Path, optional
        The folder of all data sets; by default `$CLOUDVIGIL_DATA`, else `~/.cache/cloudvigil`.

    Returns
    -------
    Telemetry
        The readings, with their labels, if any, as the annotation `label`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from cloudvigil.data import load_dataset
    >>> Path("sets/google").mkdir(parents=True)
    >>> _ = Path("sets/google/machine_cpu.txt").write_text("0.25\\n0.5\\n")
    >>> load_dataset("google-machine", data_dir="sets")["cpu"]
    array([0.25, 0.5 ])
    """
    dataset = dataset_named(name)
    folder = dataset.require(data_directory(data_dir))
    try:
        return dataset.loader(folder)
    except (OSError, EOFError, KeyError, ValueError) as error:
        raise InputError(f"cannot read {name} from {folder}: {error}") from error


RECORDINGS = {
    name: Path(__file__).with_name("recordings") / f"{name}.parquet" for name in ("web", "batch")
}


def load_recordings(*names: str) -> Telemetry:
    """Load the recordings that ship in the package: a real machine under six kinds of fault.

    Memory and CPU are percentages, disk and network MB/s, at 100 samples a second. `label`,
    `severity` and `episode` say what was done; the rows between episodes have an empty label.

    Parameters
    ----------
    *names : str
        The workloads, "web" or "batch"; by default both.

    Returns
    -------
    Telemetry
        One VM for each workload.

    Examples
    --------
    >>> from cloudvigil.data import load_recordings
    >>> load_recordings("web").entities
    ('web',)
    """
    for name in names:
        if name not in RECORDINGS:
            raise ConfigError(f"unknown recording {name!r}; {suggest(name, RECORDINGS)}")
    frames = [pd.read_parquet(RECORDINGS[name]) for name in dict.fromkeys(names or RECORDINGS)]
    return Telemetry.from_frame(pd.concat(frames, ignore_index=True))
