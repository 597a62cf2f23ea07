"""Make the two recordings that ship in the package. Takes 16 minutes on an otherwise idle machine.

python scripts/record_environments.py src/cloudvigil/data/recordings
"""

import sys
from pathlib import Path

from cloudvigil.recording import Recorder
from cloudvigil.recording.injection import RECOVERY_ROWS, SCENARIOS

RATE, EPISODE_ROWS, ROUNDS = 100, 240, 30

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for seed, workload in enumerate(["web", "batch"]):
        recorder = Recorder(
            seconds=ROUNDS * len(SCENARIOS) * (RECOVERY_ROWS + EPISODE_ROWS) / RATE,
            rate=RATE,
            inject=True,
            workload=workload,
            episode_rows=EPISODE_ROWS,
            interface="lo",
            entity=workload,
            seed=seed,
        )
        frame = recorder.record(folder)
        frame.to_parquet(folder / f"{workload}.parquet", compression="zstd", index=False)
        print(f"{workload}: {len(frame):,} rows")
