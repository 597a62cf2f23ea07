"""Break one equation of each method in a copy of the source, and see what notices.

    python scripts/break_equations.py [METHOD...]

It exits with 1 if the tests and the gate both let a break through.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
# By smoke config: the method's tests, a file, the right text and the wrong one.
BREAKS = {
    "som": ("som", "som/kernels.py", "(2 * sigmas[step] ** 2)", "(sigmas[step] ** 2)"),
    "tcn-cnn-dqn": (
        "tcn_cnn",
        "tcn_cnn/network.py",
        "pad(image, (kernel - 1, 0))",
        "pad(image, (0, kernel - 1))",
    ),
    "forecast": (
        "forecasting",
        "forecasting/var.py",
        "self.coefficients[::-1]",
        "self.coefficients",
    ),
    "contrastive": (
        "contrastive",
        "contrastive/loss.py",
        "similarity.masked_fill(~negatives, -torch.inf).logsumexp",
        "similarity.logsumexp",
    ),
    "vmshield": (
        "vmshield",
        "vmshield/tbc/classifier.py",
        "return base + self._trees.predict(",
        "return self._trees.predict(",
    ),
    "detect": ("fleet", "evidence/seasonal.py", "LEVEL_HOURS = 2.0", "LEVEL_HOURS = 0.5"),
}


def noticed_by(method):
    tests, file, right, wrong = BREAKS[method]
    checks = {
        "the tests": ["pytest", "-xq", f"tests/{tests}"],
        "the gate": ["cloudvigil", "check", f"configs/smoke/{method}.yaml"],
    }
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(ROOT / "src", Path(copy, "src"))
        shutil.copytree(ROOT / "configs", Path(copy, "configs"))
        path = Path(copy, "src/cloudvigil", file)
        assert path.read_text().count(right) == 1, f"{file} has changed; update BREAKS"
        path.write_text(path.read_text().replace(right, wrong))
        environment = os.environ | {"PYTHONPATH": f"{copy}/src"}
        options = {"cwd": ROOT, "env": environment, "stdout": subprocess.DEVNULL}
        return [
            name
            for name, command in checks.items()
            if subprocess.call([sys.executable, "-m", *command], **options) == 1
        ]


if __name__ == "__main__":
    found = {}
    for method in sys.argv[1:] or BREAKS:
        found[method] = noticed_by(method)
        print(f"{method}: noticed by {' and '.join(found[method]) or 'NOTHING'}", flush=True)
    sys.exit(0 if all(found.values()) else 1)
