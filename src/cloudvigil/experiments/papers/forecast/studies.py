"""How the forecasting paper's experiments and methods are recognised in a config."""

import re

from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Method, Study

HYBRID = Method("var-cnn-lstm", "var-cnn-lstm", lambda s: s["activation"] != "relu")
RELU = Method("relu", "var-cnn-lstm", lambda s: s["activation"] == "relu")
VAR, NETWORK, LAST = (Method(name, name) for name in ("var", "cnn-lstm", "last-value"))
RIVALS = tuple(Method(name, name) for name in ("arima-lstm", "var-gru", "var-mlp", "cnn"))

# Each comes in parts, since the data sets differ in their units and lengths.
STUDIES = {
    "long": Study("rolling-origin", when=lambda setup: setup.options["msse_at"], in_parts=True),
    "short": Study(
        "rolling-origin",
        when=lambda setup: setup.options["mse_at"] and not setup.options["msse_at"],
        in_parts=True,
    ),
}


def lengths_measured(jobs: Selection, kind: str) -> dict[str, list[int]]:
    """The lengths at which `kind`, "mse" or "msse", was measured for each metric."""
    found: dict[str, list[int]] = {}
    for name in jobs.metrics:
        if match := re.fullmatch(rf"{kind}/(.+)/(\d+)", name):
            found.setdefault(match[1], []).append(int(match[2]))
    return found
