"""Peers: detection domains of VMs that run alike, and a VM against the others in its domain.

    residual   = u - slope * the domain's median u - intercept,    u = (x - centre) / spread
    divergence = the residual's mean over an hour, as a multiple of what training allows

As in the SOM paper, a domain is the VMs around a medoid. The distance here is between their
courses in time, since peers must rise and fall together. A row is judged one step late, when all
its peers' rows have arrived, so the order in which they come does not matter.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.saving.storage import storable
from cloudvigil.evidence.state import TINY, Pace, Timeline, clipped, kernel
from cloudvigil.som.domains import MOST_CANDIDATES

NO_DOMAIN = -1
LEAST_PEERS = 3

_MOST_WITNESSES = 25
_MOST_BINS, _ROWS_IN_A_BIN = 48, 24
_RADIUS = 0.35
"""The root mean square distance, in spreads, between the courses of two VMs that run alike."""
_MOST_UNEXPLAINED = 0.45
"""In spreads. A metric that differs more from its domain's median does not follow it."""


@storable("evidence-peers")
@dataclass(frozen=True, eq=False)
class Peers:
    """The training VMs' domains. Each array has an entry per VM, and a last one for all others."""

    domains: Ints
    """The place of the VM's medoid."""
    witnesses: Array
    """The members nearest to each medoid, whose median stands for the domain."""
    centres: Floats
    spreads: Floats
    lines: Floats
    """By metric: the slope, the intercept, and the largest usual residual (NaN if it has none)."""
    extremes: Floats
    """By metric: its usual low and its usual high."""

    @classmethod
    def none(cls, vms: int, metrics: int) -> Self:
        """A fleet in which no VM has peers."""
        lines, extremes = (np.full((vms, metrics, count), np.nan) for count in (3, 2))
        centres, spreads = np.zeros((2, vms, metrics))
        return cls(np.full(vms, NO_DOMAIN), np.zeros(vms, bool), centres, spreads, lines, extremes)

    @classmethod
    def find(cls, values: Floats, timeline: Timeline, centres: Floats, spreads: Floats) -> Self:
        """Learn from training rows. A spread of 0 leaves a metric out."""
        peers = cls.none(*centres.shape)
        peers.centres[:], peers.spreads[:] = centres, spreads
        if len(centres) <= LEAST_PEERS:
            return peers
        # Whole steps are thinned out, so that the VMs keep the same ones.
        kept = timeline.steps % (1 + len(values) // (2000 * len(centres))) == 0
        values, timeline = values[kept], timeline.take(kept)
        scaled = peers._scaled(values, timeline.vms)
        peers._group(_courses(np.clip(scaled, -4, 4), timeline, len(centres)))
        medians = peers._medians(scaled, timeline.vms, timeline.steps)
        edges = np.searchsorted(timeline.vms, np.arange(len(centres) + 1))
        for vm in np.flatnonzero(peers.domains != NO_DOMAIN):
            rows = slice(edges[vm], edges[vm + 1])
            peers.lines[vm] = _line(scaled[rows], medians[rows])
            low, high = np.nan_to_num(np.sort(np.nan_to_num(scaled[rows]).T)[:, [2, -3]].T)
            peers.extremes[vm] = (centres[vm] + spreads[vm] * np.clip([low, high], -4, 4)).T
        return peers

    def residuals(self, values: Floats, places: Ints, steps: Ints) -> Floats | None:
        """By row and metric, in units of the largest usual one. None if no VM here has any."""
        if np.isnan(self.lines[np.unique(places), :, 2]).all():
            return None
        scaled = self._scaled(values, places)
        slope, intercept, limit = np.moveaxis(self.lines.astype(np.float32)[places], 2, 0)
        return (scaled - slope * self._medians(scaled, places, steps) - intercept) / limit

    def donor(self, reading: Floats) -> tuple[int, Floats] | None:
        """The VM whose baseline a new one with this first reading borrows, and its first level.

        The level is the reading, unless that is far outside all that the domain has seen. A VM
        like no other borrows only if most of the fleet has peers; if not, it is one more loner.
        """
        members = np.flatnonzero(self.witnesses)
        if not len(members):
            return None
        (low, high), spreads = np.moveaxis(self.extremes[members], 2, 0), self.spreads[members]
        outside, apart = (
            np.divide(gap, spreads, out=np.zeros_like(gap), where=(spreads > 0) & (gap > 0))
            for gap in (
                np.fmax(low - reading, reading - high),
                abs(reading - self.centres[members]),
            )
        )
        nearest = int((outside + apart / 100).sum(axis=1).argmin())
        if outside[nearest].max() > 1 and np.mean(self.domains[:-1] != NO_DOMAIN) < 0.75:
            return None
        alike = self.domains[members] == self.domains[members[nearest]]
        low, high = low[alike].min(axis=0), high[alike].max(axis=0)
        # A constant, such as the number of cores, may differ without anything being wrong.
        usual = (abs(reading - (low + high) / 2) < 0.75 * (high - low)) | (spreads[nearest] == 0)
        return int(members[nearest]), np.where(usual, reading, self.centres[members[nearest]])

    def _scaled(self, values: Floats, places: Ints) -> Floats:
        gains = 1 / np.where(self.spreads > 0, self.spreads, np.nan)
        return np.clip((values - self.centres[places]) * gains[places], -99, 99).astype(np.float32)

    def _group(self, courses: Floats) -> None:
        """Take the VM with the most others in reach as a medoid, until too few are left."""
        free = np.flatnonzero(~np.isnan(courses).any(axis=1))
        candidates = free[:: 1 + len(free) // MOST_CANDIDATES]
        norms = np.square(courses).sum(axis=1)
        squared = norms[candidates, None] + norms[free] - 2 * courses[candidates] @ courses[free].T
        near = squared < _RADIUS**2
        while (counts := near.sum(axis=1)).max(initial=0) >= LEAST_PEERS:
            medoid = counts.argmax()
            members = np.flatnonzero(near[medoid])
            self.domains[free[members]] = candidates[medoid]
            nearest = members[np.argsort(squared[medoid, members], kind="stable")]
            self.witnesses[free[nearest[:_MOST_WITNESSES]]] = True
            near[:, members] = near[np.isin(candidates, free[members])] = False

    def _medians(self, scaled: Floats, places: Ints, steps: Ints) -> Floats:
        """For each row, the median of its domain's witnesses at that step."""
        keys = pd.factorize(steps * len(self.domains) + self.domains[places])[0]
        heard = np.flatnonzero(self.witnesses[places])
        heard = heard[np.argsort(keys[heard], kind="stable")]
        edges = np.searchsorted(keys[heard], np.arange(keys.max(initial=0) + 2))
        return _medians(scaled[heard], edges)[keys]


def _courses(scaled: Floats, timeline: Timeline, vms: int) -> Floats:
    """Each VM's means over equal periods, as one vector. NaN if it missed a quarter of them."""
    since = timeline.steps - timeline.steps.min()
    bins = int(np.clip(np.bincount(timeline.vms).max() // _ROWS_IN_A_BIN, 2, _MOST_BINS))
    cells = timeline.vms * bins + since * bins // (since.max() + 1)
    means = pd.DataFrame(scaled).groupby(cells).mean().reindex(range(vms * bins)).to_numpy()
    known = ~np.isnan(means.reshape(vms, bins, -1))
    courses = np.nan_to_num(means).reshape(known.shape)
    courses -= known * courses.sum(1, keepdims=True) / np.maximum(known.sum(1, keepdims=True), 1)
    present = np.where(known.any(axis=2).mean(axis=1) >= 0.75, 1, np.nan)
    return courses.reshape(vms, -1) * (present / np.sqrt(np.maximum(known.sum((1, 2)), 1)))[:, None]


def _line(own: Floats, median: Floats) -> Floats:
    """By metric: least squares of `own` on `median`, and the residual that counts as far."""
    known = ~np.isnan(own + median)
    count = np.maximum(known.sum(axis=0), 1)
    x, y = (np.where(known, np.clip(u, -4, 4), 0).astype(float) for u in (median, own))
    x_mean, y_mean = x.sum(axis=0) / count, y.sum(axis=0) / count
    x, y = known * (x - x_mean), known * (y - y_mean)
    slope = (x * y).sum(axis=0) / np.maximum((x * x).sum(axis=0), 1e-9)
    deviation = np.sqrt(np.square(y - slope * x).sum(axis=0) / count)
    follows = (deviation < _MOST_UNEXPLAINED) & (slope > 0.5)
    limit = np.where(follows, np.maximum(4 * deviation, 0.4), np.nan)
    return np.column_stack([slope, y_mean - slope * x_mean, limit])


@kernel
def _medians(scaled: Floats, edges: Ints) -> Floats:
    found = np.full((len(edges) - 1, scaled.shape[1]), np.nan, np.float32)
    ordered = np.empty(_MOST_WITNESSES, np.float32)
    for group in range(len(found)):
        for k in range(scaled.shape[1]):
            count = 0
            for row in range(edges[group], min(edges[group + 1], edges[group] + len(ordered))):
                value = scaled[row, k]
                if not math.isnan(value):
                    for place in range(count):
                        ordered[place], value = (
                            min(ordered[place], value),
                            max(ordered[place], value),
                        )
                    ordered[count], count = value, count + 1
            if count >= LEAST_PEERS:
                found[group, k] = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    return found


@kernel
def divergences(residuals: Floats, vms: Ints, means: Floats, pace: Pace) -> Floats:
    """The residuals' running means, or the residual if that is less. A brief one counts little."""
    found = np.zeros(residuals.shape, np.float32)
    for t in range(len(residuals)):
        for k in range(residuals.shape[1]):
            if not math.isnan(residuals[t, k]):
                mean = means[vms[t], k]
                means[vms[t], k] = mean + (clipped(residuals[t, k], 1.5) - mean) / pace.hour + TINY
                found[t, k] = min(abs(means[vms[t], k]), abs(residuals[t, k]))
    return found
