"""Unlabelled load traces: Bitbrains and Google."""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Floats
from cloudvigil.core.tables.telemetry import Telemetry, concat
from cloudvigil.data.loaders import find, one, unpickle_array

FIVE_MINUTES = 300


def load_bitbrains(folder: Path) -> Telemetry:
    """Five-minute means of CPU and memory (% of capacity), disk and network (KB/s).

    Steps without a reading, and those when the VM is off, have no row.
    """
    months = [month for month in sorted(folder.glob("*/*")) if find(month, "*.csv")]
    frames = [
        _bitbrains_vm(path).assign(entity=f"{month.parent.name}-{name}")
        for month in months
        for name, path in find(month, "*.csv").items()
    ]
    return Telemetry.from_frame(pd.concat(frames), repeats="merge")


def _bitbrains_vm(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, sep=";").rename(columns=str.strip)
    table = table[table["CPU cores"] > 0]
    capacity = table["Memory capacity provisioned [KB]"]
    return pd.DataFrame(
        {
            # The header says milliseconds, but these are seconds.
            "time": table["Timestamp [ms]"] // FIVE_MINUTES * FIVE_MINUTES,
            "cpu": table["CPU usage [%]"],
            "memory": 100 * table["Memory usage [KB]"] / capacity.where(capacity > 0),
            "disk": table.filter(like="Disk").sum(axis=1),
            "network": table.filter(like="Network").sum(axis=1),
        }
    )


def load_google_jobs(folder: Path) -> Telemetry:
    """Day-long series of CPU and memory (%), from the unpacked folder or from its archive."""
    series = {path.name: np.loadtxt(path) for path in folder.glob("GCD_VMs/vm_*")}
    if not series:
        with tarfile.open(one(folder, "GCD_VMs.tar")) as archive:
            for member in archive:
                name = Path(member.name).name
                if name.startswith("vm_") and (file := archive.extractfile(member)):
                    series[name] = np.loadtxt(file)
    return concat([_from_1970(name, series[name], ("cpu", "memory")) for name in sorted(series)])


def load_google_machine(folder: Path) -> Telemetry:
    """One machine's CPU rate over 29 days, as text or in the makers' pickle."""
    if find(folder, "machine_cpu.txt"):
        rates = np.loadtxt(one(folder, "machine_cpu.txt"))
    else:
        rates = unpickle_array((folder / "machine.pkl").read_bytes())
    return _from_1970("machine", rates.reshape(-1, 1), ("cpu",))


def _from_1970(name: str, values: Floats, metrics: tuple[str, ...]) -> Telemetry:
    time = (np.arange(len(values)) * FIVE_MINUTES * 10**9).view("datetime64[ns]")
    return Telemetry((name,), np.array([0, len(values)]), time, metrics, values)
