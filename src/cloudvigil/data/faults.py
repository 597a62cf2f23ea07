"""Labelled faults of the papers' kinds, injected into simulated or real telemetry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from cloudvigil.core.arrays import Floats
from cloudvigil.core.errors import ConfigError, InputError, listed, suggest
from cloudvigil.core.tables.labels import NORMAL
from cloudvigil.core.tables.telemetry import Telemetry

METRICS = ("cpu", "memory", "disk", "network", "syscalls")
_PERCENTAGES = ("cpu", "memory")


@dataclass(frozen=True)
class Symptom:
    """What a fault does to one metric at full severity.

    A percentage uses up `size` of its headroom. A rate gains `size` times the VM's busy level.
    A negative `size` takes that share away.
    """

    metric: str
    size: float
    shape: Literal["steady", "ramp", "bursts"] = "steady"


_LEAK = (Symptom("memory", 1, "ramp"), Symptom("cpu", 0.03, "ramp"))
_CPU = (Symptom("cpu", 1), Symptom("syscalls", 0.2))
_DISK = (Symptom("disk", 4), Symptom("cpu", 0.1), Symptom("memory", 0.05), Symptom("syscalls", 0.5))
_THROTTLE = (Symptom("network", -0.95),)

# A fault's first effect is its essence; the others are side effects, applied where measured.
FAULTS: dict[str, tuple[Symptom, ...]] = {
    "memory_leak": _LEAK,
    "cpu_hog": _CPU,
    "network_hog": (Symptom("network", 4), Symptom("cpu", 0.08), Symptom("syscalls", 0.5)),
    "disk_hog": _DISK,
    "leak_cpu": _LEAK + _CPU,
    "leak_disk": _LEAK + _DISK,
    "leak_network": _LEAK + _THROTTLE,
    "leak_all": _LEAK + _CPU + _DISK + _THROTTLE,
    "flood": (Symptom("network", 6), Symptom("syscalls", 2), Symptom("cpu", 0.4)),
    "privilege_escalation": (Symptom("syscalls", 1.5, "bursts"), Symptom("disk", 0.3, "bursts")),
    "lateral_movement": (Symptom("network", 0.8, "bursts"), Symptom("syscalls", 0.5, "bursts")),
    "resource_exhaustion": (Symptom("cpu", 1, "ramp"), Symptom("memory", 0.9, "ramp"), *_DISK[:1]),
}
HOGS = ("memory_leak", "cpu_hog", "network_hog", "disk_hog")


def inject_faults(
    data: Telemetry,
    kinds: Sequence[str] = HOGS,
    *,
    share: float = 0.05,
    severity: tuple[float, float] = (0.1, 1.0),
    duration: tuple[int, int] = (12, 48),
    clean_share: float = 0.0,
    seed: int = 0,
) -> Telemetry:
    """Add fault episodes to about `share` of each VM's rows after its first `clean_share`.

    Metrics are found by the names in `METRICS`; CPU and memory are percentages. Each episode
    draws a severity, from subtle (0.1) to blatant (1), and a duration in rows. The annotations
    `label`, `severity` and `episode` (-1 outside one) record what was done.

    Parameters
    ----------
    data : Telemetry
        Healthy readings, simulated or real.
    kinds : sequence of str
        Keys of `FAULTS`, which take turns.
    share : float
        About how many of the eligible rows become faulty, at most 0.8.
    severity : tuple of float
        The least and the greatest severity.
    duration : tuple of int
        The shortest and the longest episode, in rows.
    clean_share : float
        The share of each VM's first rows that stays healthy.
    seed : int
        Settles the episodes.

    Returns
    -------
    Telemetry
        A copy with the faults and their annotations.

    Examples
    --------
    >>> from cloudvigil.data import inject_faults, simulate
    >>> healthy = simulate(vms=2, steps=500, faults=())
    >>> sorted(set(inject_faults(healthy, ["flood"], share=0.2)["label"]))
    ['flood', 'normal']
    """
    _check(data, kinds, share)
    values = data.values.copy()
    label = np.full(len(data), NORMAL, dtype=object)
    strength, episode = np.zeros(len(data)), np.full(len(data), -1)
    busy = _busy_levels(data)
    # The schedule has its own generator, so that every kind of fault meets the same one.
    schedule, texture = np.random.default_rng([seed, 0xFA17]).spawn(2)
    episodes = list(_episodes(data, share if kinds else 0, duration, clean_share, schedule))
    severities = schedule.uniform(*severity, len(episodes))
    turns = schedule.permutation(len(episodes))

    for number, (code, rows) in enumerate(episodes):
        kind = kinds[turns[number] % len(kinds)]
        label[rows], strength[rows], episode[rows] = kind, severities[number], number
        for effect in FAULTS[kind]:
            if effect.metric in data.metrics:
                column = data.metrics.index(effect.metric)
                reading, scale = values[rows, column], busy[code, column]
                values[rows, column] = apply_effect(
                    effect, reading, severities[number], scale, texture
                )
    return replace(data, values=values).annotate(label=label, severity=strength, episode=episode)


def apply_effect(
    effect: Symptom, reading: Floats, severity: float, busy: float, rng: np.random.Generator
) -> Floats:
    """One metric's readings over an episode, with the effect applied."""
    steps = len(reading)
    if effect.shape == "ramp":
        course = np.arange(1, steps + 1) / steps
    else:
        on = 1 if effect.shape == "steady" else np.where(rng.random(steps) < 0.5, 1, 0.2)
        course = on * rng.uniform(0.85, 1, steps)
    size = effect.size * severity * course
    if effect.size < 0:
        return np.asarray(reading * (1 + size))
    room = np.maximum(100 - reading, 0) if effect.metric in _PERCENTAGES else busy
    return np.asarray(reading + size * room)


def known_faults(kinds: Sequence[str]) -> Sequence[str]:
    """`kinds`, once each is found in `FAULTS`."""
    for kind in kinds:
        if kind not in FAULTS:
            raise ConfigError(f"unknown fault {kind!r}; {suggest(kind, FAULTS)}")
    return kinds


def _check(data: Telemetry, kinds: Sequence[str], share: float) -> None:
    if not 0 <= share <= 0.8:
        raise ConfigError(f"the share of faulty rows must be between 0 and 0.8, not {share}")
    for kind in known_faults(kinds):
        if (needed := FAULTS[kind][0].metric) not in data.metrics:
            raise InputError(f"{kind} needs a metric named {needed!r}; got {listed(data.metrics)}")


def _busy_levels(data: Telemetry) -> Floats:
    """Each VM's 95th percentiles, raised to the fleet's median so that idle VMs feel a fault."""
    own = np.array([np.nanquantile(vm.values, 0.95, axis=0) for _, vm in data.by_entity()])
    return np.asarray(np.fmax(own, np.nanmedian(own, axis=0)))


def _episodes(
    data: Telemetry,
    share: float,
    duration: tuple[int, int],
    clean_share: float,
    rng: np.random.Generator,
) -> Iterator[tuple[int, slice]]:
    """Each episode's VM and rows: one in each of equal slots, so that none touch."""
    for code, (first, stop) in enumerate(pairwise(data.offsets)):
        first += round(clean_share * (stop - first))
        count = int(share * (stop - first) / np.mean(duration) + rng.random())
        edges = np.linspace(first, stop, count + 1).astype(int)
        for start, end in pairwise(edges):
            length = min(rng.integers(duration[0], duration[1] + 1), end - start - 1)
            if length > 0:
                begin = rng.integers(start + 1, end - length + 1)
                yield code, slice(begin, begin + length)
