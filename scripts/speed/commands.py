"""Each command as a user runs it: wall-clock seconds and peak memory of a process of its own."""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from inputs import SIZES, labelled_fleet, wide_fleet

from cloudvigil.data.csv_files import write_csv

CLASSIFIER = "fit fleet.csv --model tcn-cnn --labels label --set epochs=1 --out model"
# The last command of each is timed, and the others prepare for it.
ON_A_FILE = {
    "data inspect": ["data inspect fleet.csv"],
    "data inspect --report": ["data inspect fleet.csv --report report.html"],
    "fit": ["fit fleet.csv --out model"],
    "fit --model tcn-cnn": [CLASSIFIER],
    "detect": ["detect fleet.csv --out out"],
    "detect --model DIR": ["fit fleet.csv --out model", "detect fleet.csv --model model --out out"],
    "forecast": ["forecast fleet.csv --horizon 24 --out out"],
}
ONE_SIZE = {
    "--help": ["--help"],
    "data list": ["data list"],
    "run smoke/som": ["run smoke/som --jobs 1 --out run"],
    "report": ["run smoke/detect --jobs 1 --out run", "report run"],
    "export": [CLASSIFIER, "export model --onnx model.onnx"],
    "check smoke/detect": ["check smoke/detect --jobs 1"],
}
AT_SCALE = "detect, 500 VMs x 7 days x 1 minute x 8 metrics"
# A process inherits its parent's peak memory, so a small one stands between us and the command.
_WATCHER = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def subjects():
    return [*ONE_SIZE, *ON_A_FILE, AT_SCALE]


def rows(name):
    if name in ONE_SIZE:
        return [_time(ONE_SIZE[name], labelled_fleet("small"))]
    if name == AT_SCALE:
        return [_time(ON_A_FILE["detect"], wide_fleet(500, 7 * 1440, 8, fault_share=0.005))]
    return [_time(ON_A_FILE[name], labelled_fleet(size)) | {"size": size} for size in SIZES]


def _time(commands, data):
    with tempfile.TemporaryDirectory() as folder:
        write_csv(data.to_frame().sort_values("time", kind="stable"), Path(folder, "fleet.csv"))
        for command in commands:
            line = [sys.executable, "-m", "cloudvigil", *shlex.split(command)]
            started = perf_counter()
            peak = subprocess.check_output([sys.executable, "-c", _WATCHER, *line], cwd=folder)
    return {"work": "run", "seconds": perf_counter() - started, "megabytes": int(peak) / 1000}
