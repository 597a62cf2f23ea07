"""Peak memory of the ToN-IoT and CSE-CIC-IDS2018 loaders, on generated files of the real size.

    python scripts/intrusion_memory.py [--all-days]

The files have the public ones' columns, row counts and faults, and made-up values. They need 7 GB
of temporary disk, or 14 GB with --all-days. Exits with 1 if a load passes 4 GB.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

LIMIT_GB, BLOCK = 4, 50_000
LOAD = """
import resource, sys, time
from cloudvigil.data import load_dataset

data = load_dataset(sys.argv[1], sys.argv[2])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
print(len(data), len(data.metrics), time.process_time(), peak)
"""
rng = np.random.default_rng(0)


def flows(addresses):
    counts = {f"Count {n}": rng.geometric(0.01, BLOCK) for n in range(54)}
    rates = {f"Rate {n}": rng.lognormal(8, 3, BLOCK).round(4) for n in range(24)}
    table = pd.DataFrame(counts | rates)
    table["Rate 0"] = table["Rate 0"].astype(str)
    table.loc[::170, "Rate 0"], table.loc[::270, "Rate 0"] = "Infinity", ""
    table.insert(2, "Timestamp", "20/02/2018 08:34:07")
    for name in ("Dst IP", "Src Port", "Src IP", "Flow ID") if addresses else ():
        table.insert(0, name, [f"192.0.2.{n}" for n in rng.integers(255, size=BLOCK)])
    return table.assign(Label=rng.choice(["Benign", "Bot", "DDoS attacks-LOIC-HTTP"], BLOCK))


def records():
    names = ["MINFLT", "MAJFLT", "VSTEXT", "VSIZE", "RSIZE", "VGROW", "RGROW", "MEM"]
    table = pd.DataFrame({name: rng.geometric(1e-4, BLOCK).astype(str) for name in names})
    table.loc[::100, "RSIZE"], table.loc[::150, "VGROW"] = "138.4M", "-"
    table.insert(0, "PID", rng.integers(1000, 9000, BLOCK))
    table.insert(0, "ts", 1556129658)
    kind = rng.choice(["normal", "dos", "password"], BLOCK)
    return table.assign(CMD=rng.choice(["Xorg", "atop"], BLOCK), label=kind != "normal", type=kind)


def write(path, block, rows, mark=""):
    """The block over and over, each time under its header."""
    path.parent.mkdir(exist_ok=True)
    text = block.to_csv(index=False)
    with path.open("w", encoding="utf-8") as file:
        file.writelines([mark, *[text] * (rows // BLOCK)])
    return rows


def measure(title, name, folder, rows):
    loaded = subprocess.check_output([sys.executable, "-c", LOAD, name, folder], text=True)
    found, metrics, seconds, peak = map(float, loaded.split())
    print(f"{title}: {found:,.0f} rows x {metrics:.0f}, {seconds:.0f} CPU s, peak {peak:.2f} GB")
    return found == rows and peak < LIMIT_GB


with tempfile.TemporaryDirectory() as folder:
    ton, ids = Path(folder, "ton-iot"), Path(folder, "cic-ids2018")
    rows = sum(write(ton / f"linux_memory{n}.csv", records(), 10**6, "\ufeff") for n in (1, 2))
    passed = measure("ToN-IoT memory", "ton-iot-memory-full", folder, rows)
    rows = write(ids / "largest.csv", flows(addresses=True), 7_950_000)
    passed &= measure("IDS2018, the largest day", "cic-ids2018", folder, rows)
    if "--all-days" in sys.argv:
        day = flows(addresses=False)
        rows += sum(write(ids / f"day-{n}.csv", day, 950_000) for n in range(9))
        passed &= measure("IDS2018, ten days", "cic-ids2018", folder, rows)
sys.exit(0 if passed else 1)
