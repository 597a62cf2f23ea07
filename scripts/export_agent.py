"""Peak memory and time per window of the agent in docs/export.md, beside the library's stream.

    OMP_NUM_THREADS=1 python scripts/export_agent.py

Each runs in a fresh process and scores one new row at a time. Memory is Linux's peak resident size.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import cloudvigil as cv
from cloudvigil.data import load_recordings
from cloudvigil.export import to_onnx

PAGE = (Path(__file__).parents[1] / "docs/export.md").read_text()
AGENT = next(code for code in re.findall(r"```python\n(.*?)```", PAGE, re.S) if "class Ag" in code)

WITH_ONNX = f"""{AGENT}
agent = Agent("model.onnx")
noise = np.random.default_rng(0).random((1200, 4)).tolist()
rows = [dict(zip(agent.facts["metrics"], row)) for row in noise]
def step(row):
    return agent.score(row * agent.facts["step_seconds"], rows[row])
"""
WITH_LIBRARY = """
import numpy as np
import cloudvigil as cv
from cloudvigil.data import load_recordings
stream, recording = cv.load("model").stream(), load_recordings("web")
rows = [recording.take(np.array([row])) for row in range(1200)]
def step(row):
    return stream.update(rows[row]).values[0]
"""
MEASURE = """
import re, time
seconds = []
for row in range(1200):
    started = time.perf_counter()
    score = step(row)
    seconds.append(time.perf_counter() - started)
assert 0 <= score <= 1
peak = int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
print(f"{peak / 1e6:4.0f} MB, {1000 * np.median(seconds[200:]):.3f} ms a window")
"""

if __name__ == "__main__":
    for name in ("tcn-cnn", "contrastive"):
        with tempfile.TemporaryDirectory() as folder:
            # Neither figure depends on how well the model was trained.
            model = cv.create(name, epochs=1).fit(load_recordings("web"), "label")
            model.save(Path(folder, "model"))
            difference = to_onnx(model, file := Path(folder, "model.onnx"))
            print(f"{name}: {file.stat().st_size / 1e6:.2f} MB, within {difference:.1g}")
            for runner, code in (("onnxruntime", WITH_ONNX), ("cloudvigil", WITH_LIBRARY)):
                print(f"  {runner:12}", end="", flush=True)
                subprocess.run([sys.executable, "-c", code + MEASURE], cwd=folder, check=True)
