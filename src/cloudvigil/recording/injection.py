"""The paper's six scenarios: their schedule, and the processes that act them out."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from cloudvigil.core.errors import CloudvigilError, InputError
from cloudvigil.core.tables.labels import NORMAL
from cloudvigil.recording import loads

SCENARIOS = {
    NORMAL: (),
    "memory_leak": ("leak",),
    "leak_cpu": ("leak", "cpu"),
    "leak_disk": ("leak", "disk"),
    "leak_network": ("leak", "network"),
    "leak_all": ("leak", "cpu", "disk", "network"),
}
SEVERITIES = (0.3, 1.0)
RECOVERY_ROWS = 15

_PROCESSES = ("database", "cache", "network", "leak", "cpu", "disk")
# Two processes hold memory and two write a file; each gets this much at most.
_MOST_MEMORY_MB, _MOST_FILE_MB, _SHARE_OF_FREE = 512, 64, 0.05
_LEAST_MB = 8


def schedule(rows: int, episode_rows: int, seed: int) -> pd.DataFrame:
    """Each row's `label`, `severity` and `episode`: rounds of the six scenarios in random order.

    The rows before each episode, while the last one's memory goes back, have no label.
    """
    rng = np.random.default_rng(seed)
    episode, position = np.divmod(np.arange(rows), RECOVERY_ROWS + episode_rows)
    rounds = episode[-1] // len(SCENARIOS) + 1
    names = np.concatenate([rng.permutation(list(SCENARIOS)) for _ in range(rounds)])
    severities = np.where(names == NORMAL, 0, rng.uniform(*SEVERITIES, len(names)).round(2))
    active = position >= RECOVERY_ROWS
    return pd.DataFrame(
        {
            "label": np.where(active, names[episode], ""),
            "severity": np.where(active, severities[episode], 0),
            "episode": np.where(active, episode, -1),
        }
    )


@contextmanager
def running_loads(
    workload: str, seed: int, scratch: Path, episode_seconds: float, free_memory: int
) -> Iterator[Callable[[str, float], None]]:
    """Run the workload, and give a function that switches to a scenario at a severity."""
    memory_mb = _cap("memory", free_memory, _MOST_MEMORY_MB)
    file_mb = _cap(f"disk space in {scratch}", shutil.disk_usage(scratch).free, _MOST_FILE_MB)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(".cloudvigil", dir=scratch))
        load = loads.Load(workload, seed, folder, episode_seconds, memory_mb, file_mb)
        processes = {}
        for name in _PROCESSES:
            command = [sys.executable, "-I", loads.__file__, name, json.dumps(asdict(load))]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0)
            processes[name] = stack.enter_context(process)
            stack.callback(process.kill)

        def switch(scenario: str, severity: float) -> None:
            for name, process in processes.items():
                if process.poll() is not None:
                    raise CloudvigilError(f"the {name} process ended, so the labels would be wrong")
                assert process.stdin
                process.stdin.write(b"%f\n" % (severity * (name in SCENARIOS.get(scenario, ()))))

        yield switch


def _cap(what: str, free_bytes: int, most_mb: int) -> int:
    cap = min(int(_SHARE_OF_FREE * free_bytes / loads.MB), most_mb)
    if cap < _LEAST_MB:
        raise InputError(f"too little free {what} to inject faults: {free_bytes // loads.MB} MB")
    return cap
