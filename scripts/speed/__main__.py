"""Time every model, reader, measure and command at three sizes, and race the peers. Linux only.

    python scripts/speed [PART...] [--only PATTERN] [--out runs/speed.csv]

Each subject runs on one thread, in a process of its own. Subjects that are already in `--out` are
skipped, so the same command resumes. `make benchmark-speed` also builds the peers' environments.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

PARTS = ("models", "readers", "measures", "commands", "races")
COLUMNS = ["part", "subject", "work", "size", "seconds", "megabytes", "peer", "peer_seconds"]


def run(parts, pattern, out):
    import pandas as pd

    done = pd.read_csv(out) if out.exists() else pd.DataFrame(columns=COLUMNS)
    context = get_context("forkserver")
    context.set_forkserver_preload(["torch", "pandas", "numba"])
    for part in parts:
        module = import_module(part)
        for subject in module.subjects():
            if subject in set(done["subject"][done["part"] == part]):
                continue
            if not fnmatch(subject, pattern):
                continue
            with ProcessPoolExecutor(1, context) as child:
                rows = pd.DataFrame(child.submit(module.rows, subject).result())
            rows = rows.assign(part=part, subject=subject).reindex(columns=COLUMNS)
            print(rows.dropna(axis=1, how="all").to_string(index=False, header=False), flush=True)
            out.parent.mkdir(parents=True, exist_ok=True)
            rows.to_csv(out, mode="a", header=not out.exists(), index=False, float_format="%.3g")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--only", default="*", help="Subjects that match this, such as 'var*'.")
    parser.add_argument("--out", type=Path, default=Path("runs/speed.csv"))
    options = parser.parse_args()
    os.environ |= {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
    run(options.parts, options.only, options.out)
