"""How far a config's gated numbers move with the machine and the seeds, beside their tolerances.

    python scripts/gate_spread.py CONFIG... [--data-dir DIR] [--only VARIANT]

Each variant is compared with the committed numbers. A tolerance must cover every variant but the
seeds, which a config fixes; their spread shows what a change of results amounts to.
"""

import argparse
import os
import sys
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from loky import get_reusable_executor

from cloudvigil.experiments import Results, gate, load_config, run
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
# Each variant's environment, worker processes and shift of the seeds.
VARIANTS = {
    "avx2": (_AVX2, 1, 0),
    "threads": ({"OMP_NUM_THREADS": "4", "OPENBLAS_NUM_THREADS": "4"}, 3, 0),
    "seeds": ({}, 1, 100),
}


def moves(config, variant, data_dir):
    """By metric, the furthest that any of its numbers is from the committed one."""
    environment, jobs, shift = VARIANTS[variant]
    out = Path("runs/spread", f"{locate(config).parent.name}-{Path(config).stem}", variant)
    # The libraries read their environment once, so each variant needs a new process.
    with patch.dict(os.environ, environment):
        child = get_context("spawn").Process(target=_run, args=(config, out, jobs, shift, data_dir))
        child.start()
    child.join()
    committed = pd.Series(gate.read_numbers(gate.numbers_path(locate(config))))
    return (pd.Series(gate.means(Results(out))) - committed).abs().groupby(level=-1).max()


def _run(name, out, jobs, shift, data_dir):
    config = load_config(name)
    shifted = [
        f"experiments.{key}.seeds={[seed + shift for seed in own.seeds or config.seeds]}"
        for key, own in config.experiments.items()
    ]
    options = {"jobs": jobs, "data_dir": data_dir, "overwrite": True, "report": False}
    run(load_config(name, shifted), out, **options)
    get_reusable_executor().shutdown()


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
