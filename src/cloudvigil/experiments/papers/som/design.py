"""The names by which the claims and figures find their results in the paper's configs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sweep:
    """One of the paper's three parameter studies. Its twin `<experiment>-disk` sees the disk."""

    experiment: str
    key: str
    title: str
    table: int
    best: float | None
    """The value that the paper finds best, if it finds an effect."""


SWEEPS = (
    Sweep("map-size", "size", "map size N", 1, None),
    Sweep("neighbourhood", "neighbourhood", "initial neighbourhood / dsn", 2, 0.5),
    Sweep("learning-rate", "learning_rate", "initial learning-rate factor", 3, 1.0),
)
PAPER_SOM, PAPER_RIVALS = "da-som", ("k-nn", "k-means-8", "k-means-169")
GLOBAL, PER_DOMAIN, PER_VM = "som-global", "som-per-domain", "som-per-vm"

EXPERIMENTS = (
    *[sweep.experiment + suffix for sweep in SWEEPS for suffix in ("", "-disk")],
    *["baselines", "cost", "contamination", "domains", "real-domains", "real-baselines"],
)
