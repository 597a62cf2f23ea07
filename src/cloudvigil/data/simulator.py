"""A simulated fleet: VM roles, daily cycles, correlated metrics, drift and labelled faults."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from cloudvigil.core.arrays import Floats
from cloudvigil.core.settings import Settings
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.faults import HOGS, METRICS, inject_faults

START = np.datetime64("2025-01-06", "ns")  # a Monday

RoleName = Literal["web", "database", "batch", "cache", "idle"]


@dataclass(frozen=True)
class Role:
    """A kind of VM. Levels are in the order of `METRICS`: %, %, KB/s, KB/s and calls a second."""

    idle: tuple[float, ...]
    busy: tuple[float, ...]
    daily: float
    """How much of the load follows the time of day."""
    jobs_per_day: float
    """Bursts of legitimate work, which look much like a fault."""


ROLES: dict[RoleName, Role] = {
    "web": Role((4, 30, 20, 150, 400), (65, 48, 150, 5000, 9000), daily=0.7, jobs_per_day=1),
    "database": Role((6, 62, 400, 80, 900), (50, 74, 7000, 1500, 6000), daily=0.5, jobs_per_day=3),
    "batch": Role((2, 15, 10, 10, 100), (92, 55, 4000, 400, 2500), daily=0.0, jobs_per_day=8),
    "cache": Role((3, 76, 5, 600, 1500), (28, 80, 20, 8000, 15000), daily=0.6, jobs_per_day=0.5),
    "idle": Role((1, 18, 5, 3, 60), (20, 26, 200, 100, 900), daily=0.1, jobs_per_day=1),
}
_NOISE = np.array([0.10, 0.01, 0.30, 0.18, 0.10])  # relative, per metric


class Fleet(Settings):
    """The healthy fleet to simulate."""

    vms: int = Field(default=10, ge=1, le=100_000)
    steps: int = Field(default=2016, ge=2, le=10_000_000)
    step_seconds: int = Field(default=300, ge=1)
    roles: tuple[RoleName, ...] = Field(default=tuple(ROLES), min_length=1)
    drift: float = Field(default=0.1, ge=0, le=2)
    """The typical relative change in a VM's load from the first step to the last."""

    def simulate(self, seed: int) -> Telemetry:
        """The fleet's telemetry, with each VM's role as an annotation."""
        days = np.arange(self.steps) * self.step_seconds / 86_400
        roles = [self.roles[vm % len(self.roles)] for vm in range(self.vms)]
        series = [
            self._one_vm(ROLES[role], days, np.random.default_rng([seed, vm]))
            for vm, role in enumerate(roles)
        ]
        time = START + np.arange(self.steps) * np.timedelta64(self.step_seconds, "s")
        return Telemetry(
            entities=tuple(f"{role}-{vm:03}" for vm, role in enumerate(roles)),
            offsets=np.arange(self.vms + 1) * self.steps,
            time=np.tile(time, self.vms),
            metrics=METRICS,
            values=np.concatenate(series),
            annotations={"role": np.repeat(np.array(roles, dtype=object), self.steps)},
        )

    def _one_vm(self, role: Role, days: Floats, rng: np.random.Generator) -> Floats:
        load = self._load(role, days, rng)
        # Memory follows the load slowly; each metric also wanders a little on its own.
        demand = np.column_stack([load, _lagged(load, 12), load, load, load])
        demand += 0.03 * _wander(rng, demand.shape, 24)
        idle, busy = np.array(role.idle), np.array(role.busy)
        level = idle + (busy - idle) * np.maximum(demand, 0)
        size = rng.lognormal(0, [0.12, 0.06, 0.25, 0.25, 0.2])
        values = level * size * rng.lognormal(0, _NOISE, level.shape)
        values[:, :2] = np.minimum(values[:, :2], 100)
        return np.asarray(values)

    def _load(self, role: Role, days: Floats, rng: np.random.Generator) -> Floats:
        """The one demand, about 0 to 1, that drives all of a VM's metrics."""
        peak = rng.normal(14, 1.5) / 24
        weekday = np.where(days % 7 < 5, 1, 0.7)
        cycle = role.daily * weekday * (1 + np.cos(2 * np.pi * (days - peak))) / 2

        jobs = np.zeros(self.steps)
        for start in rng.integers(self.steps, size=rng.poisson(role.jobs_per_day * days[-1])):
            length = max(1, round(rng.lognormal(7.3, 0.6) / self.step_seconds))
            jobs[start : start + length] = rng.uniform(0.3, 0.9 - role.daily / 2)

        trend = np.exp(rng.normal(0, self.drift) * days / days[-1])
        return np.asarray(
            (0.08 + cycle + jobs) * trend * np.exp(0.12 * _wander(rng, days.shape, 6))
        )


def simulate(
    vms: int = 10,
    steps: int = 2016,
    *,
    step_seconds: int = 300,
    roles: Sequence[RoleName] = tuple(ROLES),
    drift: float = 0.1,
    faults: Sequence[str] = HOGS,
    fault_share: float = 0.05,
    clean_share: float = 0.5,
    seed: int = 0,
) -> Telemetry:
    """Simulate a fleet with daily cycles, bursts of legitimate work, drift and labelled faults.

    Parameters
    ----------
    vms : int
        The number of VMs.
    steps : int
        The rows of each VM.
    step_seconds : int
        The time between rows.
    roles : sequence of str
        The kinds of VM, taken in turn: "web", "database", "batch", "cache" and "idle".
    drift : float
        The typical relative change in a VM's load from the first step to the last.
    faults : sequence of str
        Keys of `FAULTS`; none for a healthy fleet.
    fault_share : float
        About how many of the later rows are faulty.
    clean_share : float
        The share of each VM's first rows that is healthy.
    seed : int
        Settles the fleet and its faults.

    Returns
    -------
    Telemetry
        The readings, with the annotations `role`, `label`, `severity` and `episode`.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> cv.simulate(vms=2, steps=100)
    Telemetry(2 VMs, 200 rows; metrics: cpu, memory, disk, network, syscalls)
    """
    fleet = Fleet(vms=vms, steps=steps, step_seconds=step_seconds, roles=tuple(roles), drift=drift)
    healthy = fleet.simulate(seed)
    return inject_faults(healthy, faults, share=fault_share, clean_share=clean_share, seed=seed)


def _lagged(values: Floats, steps: float) -> Floats:
    from scipy.signal import lfilter

    keep = np.exp(-1 / steps)
    return np.asarray(lfilter([1 - keep], [1, -keep], values - values[0], axis=0) + values[0])


def _wander(rng: np.random.Generator, shape: tuple[int, ...], steps: float) -> Floats:
    """Noise of unit deviation that remembers about `steps` steps."""
    keep = np.exp(-1 / steps)
    shocks = rng.normal(size=shape) * np.sqrt((1 + keep) / (1 - keep))
    shocks[0] = rng.normal(size=shape[1:])
    return _lagged(shocks, steps)
