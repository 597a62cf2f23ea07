"""How far a config's gated numbers move with the machine and the seeds, beside their tolerances.

    python scripts/gate_spread.py CONFIG... [--data-dir DIR] [--only VARIANT]

Each variant is compared with the committed numbers. A tolerance must cover every variant but the
seeds, which a config fixes; their spread shows what a change of results amounts to.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

from cloudvigil.experiments import Results, gate, load_config
from cloudvigil.experiments.config import locate

_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
}
# What each variant adds to the environment and to the command.
VARIANTS = {
    "avx2": (_AVX2, []),
    "threads": ({"OMP_NUM_THREADS": "4", "OPENBLAS_NUM_THREADS": "4"}, ["--jobs", "3"]),
    "seeds": ({}, []),
}


def moves(config, variant, data_dir):
    """By metric, the furthest that any of its numbers is from the committed one."""
    environment, arguments = VARIANTS[variant]
    if variant == "seeds":
        arguments = _other_seeds(load_config(config))
    out = Path("runs/spread", f"{locate(config).parent.name}-{Path(config).stem}", variant)
    run = ["run", config, "--out", out, "--overwrite", *arguments]
    run += ["--data-dir", data_dir] if data_dir else []
    command = [sys.executable, "-m", "cloudvigil", *run]
    subprocess.run(command, env=os.environ | environment, check=True, stdout=subprocess.DEVNULL)
    committed = pd.Series(gate.read_numbers(gate.numbers_path(locate(config))))
    return (pd.Series(gate.means(Results(out))) - committed).abs().groupby(level=-1).max()


def _other_seeds(config):
    seeds = {name: e.seeds or config.seeds for name, e in config.experiments.items()}
    return [
        f"--set=experiments.{name}.seeds={[seed + 100 for seed in own]}"
        for name, own in seeds.items()
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("configs", nargs="+")
    parser.add_argument("--data-dir")
    parser.add_argument("--only", action="append", choices=list(VARIANTS))
    options = parser.parse_args()
    covered = True
    for config in options.configs:
        table = pd.DataFrame(
            {name: moves(config, name, options.data_dir) for name in options.only or VARIANTS}
        )
        machine = table.drop(columns="seeds", errors="ignore").max(axis=1)
        table["tolerance"] = table.index.map(load_config(config).check.of)
        print(f"\n{config}\n{table.to_string(float_format='{:.2g}'.format)}", flush=True)
        covered &= not (machine > table["tolerance"]).any()
    sys.exit(0 if covered else 1)
