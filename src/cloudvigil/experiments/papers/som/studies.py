"""How the SOM paper's experiments and methods are recognised in a config."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cloudvigil.core.arrays import Floats
from cloudvigil.experiments.budget import JobSettings, below, unlike
from cloudvigil.experiments.papers.som.protocols import MAIN_FAULTS
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Method, Setup, Study
from cloudvigil.metrics import tpr_at_fpr

DA_SOM = Method("da-som", "domain-som", lambda s: s["neurons"] == "all")
K_NN = Method("k-nn", "k-nn")
FEW_CENTRES = Method("k-means-8", "k-means", lambda s: s["centres"] == 8)
MANY_CENTRES = Method("k-means-169", "k-means", lambda s: s["centres"] == 169)
RIVALS = (K_NN, FEW_CENTRES, MANY_CENTRES)
GLOBAL = Method("som-global", "domain-som", lambda s: s["domains"] == 1)
PER_DOMAIN = Method("som-per-domain", "domain-som", lambda s: s["domains"] == "auto")
PER_VM = Method("som-per-vm", "domain-som", lambda s: s["domains"] == "per-vm")


@dataclass(frozen=True)
class Sweep:
    """One of the paper's three parameter studies."""

    key: str
    title: str
    table: int
    best: float | None
    """The value that the paper finds best, if it finds an effect."""

    @property
    def with_disk(self) -> str:
        """The name of its twin, in which the model also reads the disk."""
        return f"{self.key}-disk"


SWEEPS = (
    Sweep("size", "side of the map", 1, None),
    Sweep("neighbourhood", "initial neighbourhood", 2, 0.5),
    Sweep("learning_rate", "initial learning rate", 3, 1.0),
)


def _reads_disk(setup: Setup) -> bool:
    return "disk" in setup.options["metrics"]


def _compares_domains(setup: Setup) -> bool:
    return sum(map(setup.has, (GLOBAL, PER_DOMAIN, PER_VM))) > 1


def _has_real_incidents(setup: Setup) -> bool:
    return "simulated" not in setup.sources


_INJECTED = "som/injected-faults"
STUDIES = {
    **{s.key: Study(_INJECTED, (s.key,), lambda setup: not _reads_disk(setup)) for s in SWEEPS},
    **{s.with_disk: Study(_INJECTED, (s.key,), _reads_disk) for s in SWEEPS},
    "contamination": Study(_INJECTED, ("contamination",)),
    "domains": Study(_INJECTED, when=_compares_domains),
    "baselines": Study(_INJECTED),
    "cost": Study("som/cost", ("training_samples",)),
    "real-domains": Study(
        "detection", when=lambda setup: _has_real_incidents(setup) and not setup.options["per_vm"]
    ),
    "real-baselines": Study("detection", when=_has_real_incidents),
}


def budget(job: JobSettings) -> Iterator[str]:
    """The paper trains its best map, with detection domains, on 1,000 samples of 100 VMs."""
    yield from below(job.source, vms=100)
    yield from below(job.options, training_samples=1000)
    if job.model["model"] == "domain-som":
        yield from unlike(job.model, job.swept, size=13, neighbourhood=0.5, learning_rate=1)
        if job.model["single_pass"]:
            yield from unlike(job.model, job.swept, domains="auto")
        else:
            yield from below(job.model, steps=10_000)


def sensitivity(jobs: Selection, false_alarm_rates: Floats) -> Floats:
    """Recall by seed, main fault and false-alarm rate, from the scores that the jobs saved."""
    return np.array(
        [
            [
                tpr_at_fpr(kinds[rows] > 0, scores[rows], false_alarm_rates)
                for kind in range(1, len(MAIN_FAULTS) + 1)
                for rows in [(kinds == 0) | (kinds == kind)]
            ]
            for scores, kinds in zip(jobs.raw("scores"), jobs.raw("kinds"), strict=True)
        ]
    )
