"""How the forecasting paper's experiments and methods are recognised in a config."""

import re
from collections.abc import Iterator

from cloudvigil.experiments.budget import JobSettings, below, unlike
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Method, Study

HYBRID = Method("var-cnn-lstm", "var-cnn-lstm", lambda s: s["activation"] != "relu")
RELU = Method("relu", "var-cnn-lstm", lambda s: s["activation"] == "relu")
VAR, NETWORK, LAST = (Method(name, name) for name in ("var", "cnn-lstm", "last-value"))
RIVALS = tuple(Method(name, name) for name in ("arima-lstm", "var-gru", "var-mlp", "cnn"))

_SAMPLES = 70_800

# Each comes in parts, since the data sets differ in their units and lengths.
STUDIES = {
    "long": Study("rolling-origin", when=lambda setup: setup.options["msse_at"], in_parts=True),
    "short": Study(
        "rolling-origin",
        when=lambda setup: setup.options["mse_at"] and not setup.options["msse_at"],
        in_parts=True,
    ),
}


def budget(job: JobSettings) -> Iterator[str]:
    """The paper trains on 70,800 samples for 100 epochs, with SPOCU in the LSTM's gates too."""
    yield from below(job.model, samples=_SAMPLES, epochs=100, patience=10, units=50)
    if HYBRID.matches(job.model):
        yield from unlike(job.model, job.swept, window=4, subsequence=2, gates="spocu")
    if job.source["source"] == "simulated":
        rows = int(job.source["vms"] * job.source["steps"] * job.options["train_share"])
        yield from below({"training rows": rows}, **{"training rows": _SAMPLES})


def lengths_measured(jobs: Selection, kind: str) -> dict[str, list[int]]:
    """The lengths at which `kind`, "mse" or "msse", was measured for each metric."""
    found: dict[str, list[int]] = {}
    for name in jobs.metrics:
        if match := re.fullmatch(rf"{kind}/(.+)/(\d+)", name):
            found.setdefault(match[1], []).append(int(match[2]))
    return found
