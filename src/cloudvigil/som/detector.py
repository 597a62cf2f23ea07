"""The paper's detector: one map and one threshold for each detection domain."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from cloudvigil.core import plots
from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.detector import healthy_windows
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.registry import register
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.telemetry import Data
from cloudvigil.preprocessing import NoveltyDetector, Scaler, glitches
from cloudvigil.som.domains import Domains, moments, profile
from cloudvigil.som.map import Schedule, SelfOrganisingMap

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEAST_ONLINE_ALPHA = 0.01
UNASSIGNED = -1


@storable("som-domain-map")
@dataclass(frozen=True, eq=False)
class DomainMap:
    """What one domain has learnt."""

    scaler: Scaler
    som: SelfOrganisingMap
    delta: float
    """Eq 10's threshold on the distance to the nearest neuron."""
    quantisation_error: float
    """The mean of that distance over the held-out rows."""


@register("domain-som")
class DomainSOM(NoveltyDetector):
    """DA_SOM: a self-organising map for each detection domain, a group of VMs that run alike.

    A row's score is its distance to the nearest neuron of its domain's map (Eq 10), over that
    domain's threshold delta, so a score above 1 is abnormal in every domain. It needs no labels,
    and rows labelled faulty are not trained on.

    References
    ----------
    Liu, Chen, Zhou and Wu, "An Anomaly Detection Algorithm of Cloud Platform Based on
    Self-Organizing Maps", Mathematical Problems in Engineering, 2016. DOI 10.1155/2016/3570305.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.som import DomainSOM
    >>> healthy = np.random.default_rng(0).normal([30, 60], 2, size=(500, 2))
    >>> detector = DomainSOM(size=5).fit(healthy)
    >>> detector.score(np.array([[31.0, 59.0], [95.0, 60.0]])).values > 1
    array([False,  True])
    """

    size: int = Field(default=13, ge=2, le=256)
    """N, the neurons along one side of each map."""
    neighbourhood: float = Field(default=0.5, gt=0, le=2)
    """The first neighbourhood's radius, as a share of N."""
    learning_rate: float = Field(default=1.0, gt=0, le=1)
    """The first learning-rate factor, alpha(1)."""
    ordering_steps: int = Field(default=1000, ge=1)
    """The length of the ordering stage."""
    steps: int = Field(default=10_000, ge=1, le=100_000_000)
    """The most updates a map gets."""
    single_pass: bool = False
    """The paper's budget, in place of the two above: each sample once, half of them ordering."""
    epsilon: float = Field(default=1e-3, ge=0)
    """Training stops once the neurons' mean latest move is below this (Eq 6)."""
    domains: Literal["auto", "per-vm"] | Annotated[int, Field(ge=1)] = "auto"
    """How many maps: chosen by silhouette, one for each VM, or this number."""
    neurons: Literal["all", "winners", "busy"] = "all"
    """Those that count in Eq 10. "busy" skips thinly used patches, where rare faults settle."""
    warm_up: int = Field(default=60, ge=1)
    """The rows by which a VM first seen at scoring is given a domain. They get no score."""

    _threshold: float | None = 1.0
    _grouping: Domains | None
    _assignment: dict[str, int]
    _maps: list[DomainMap]

    @property
    def assignment(self) -> dict[str, int]:
        """The domain of each training VM: an index into `maps`."""
        self.require_fitted()
        return dict(self._assignment)

    @property
    def maps(self) -> list[DomainMap]:
        """Each domain's scaler, map and delta."""
        self.require_fitted()
        return list(self._maps)

    def partial_fit(self, data: Data, labels: Any = None) -> Self:
        """Go on learning (Eq 5), in time order, from the rows judged normal.

        The domains and their thresholds stay as they are.

        Parameters
        ----------
        data : Telemetry, pandas.DataFrame or numpy.ndarray
            Later rows, with the metrics of the training data.
        labels : array-like or str, optional
            One label per row, or the name of a column. Rows labelled faulty are left out.
        """
        batch, parsed = self._further_training(data, labels)
        batch = batch.keep(healthy_windows(batch, parsed, self.context))
        samples, ticks = self._samples(batch), batch.data.ticks[batch.ends]
        for domain, rows in self._route(batch, samples):
            scaled = domain.scaler.transform(samples[rows][np.argsort(ticks[rows], kind="stable")])
            normal = domain.som.nearest(scaled)[1] <= domain.delta
            domain.som.update(scaled[normal], LEAST_ONLINE_ALPHA)
        return self

    def plot_u_matrix(self, domains: Sequence[int] | None = None) -> "Figure":
        """Draw each domain's map, with a neuron's colour its mean distance to its neighbours.

        Dark areas are states that the domain's VMs are often in, and bright ridges part them.

        Parameters
        ----------
        domains : sequence of int, optional
            The domains to draw, as numbered in `assignment`. By default, the first twelve.
        """
        maps, vms = self.maps, Counter(self._assignment.values())
        shown = list(range(len(maps))[: plots.MOST_PANELS] if domains is None else domains)
        if not shown or not set(shown) <= set(range(len(maps))):
            raise InputError(f"choose among the domains 0 to {len(maps) - 1}, not {shown}")
        rows = math.ceil(len(shown) / 4)
        columns = math.ceil(len(shown) / rows)
        figure, axes = plots.new_figure(rows, columns, size=(0.8 + 3.2 * columns, 0.4 + 2.8 * rows))
        for panel in axes.flat:
            panel.set_axis_off()
        for panel, domain in zip(axes.flat, shown, strict=False):
            figure.colorbar(panel.imshow(maps[domain].som.u_matrix(), vmin=0), shrink=0.8)
            panel.set_title(f"Domain {domain}: {vms[domain]} VM{'s' * (vms[domain] > 1)}")
        figure.suptitle("Distance to neighbouring neurons, in scaled units", fontsize="medium")
        return figure

    def _fit(self, batch: Batch, labels: Labels) -> None:
        batch = batch.keep(healthy_windows(batch, labels, self.context))
        so_far = np.append(0, np.cumsum(glitches(batch.data.values)))
        if (clear := so_far[batch.ends + 1] == so_far[batch.ends + 1 - self.context]).any():
            batch = batch.keep(clear)
        samples, rng = self._samples(batch), np.random.default_rng(self.seed)
        present, vms = np.unique(batch.codes, return_inverse=True)
        if self.domains == 1 or (len(present) == 1 and isinstance(self.domains, str)):
            self._grouping, domain_of = None, np.zeros(len(present), np.int64)
        else:
            self._grouping, domain_of = Domains.find(samples, vms, self.domains, rng)
        names = [batch.data.entities[code] for code in present]
        self._assignment = dict(zip(names, domain_of.tolist(), strict=True))
        self._maps = [
            self._train_map(samples[rows], vms[rows], rng) for _, rows in _groups(domain_of[vms])
        ]

    def _train_map(self, samples: Floats, vms: Ints, rng: np.random.Generator) -> DomainMap:
        training, held_out = self._split(samples, vms)
        scaler = Scaler.fit(training, self.scaling)
        scaled = scaler.transform(training)
        steps, ordering = self.steps, self.ordering_steps
        if self.single_pass:
            steps, ordering = len(scaled), max(len(scaled) // 2, 1)
        schedule = Schedule(self.neighbourhood * self.size, self.learning_rate, ordering)
        som = SelfOrganisingMap.from_weights(rng.random((self.size**2, scaled.shape[1])), schedule)
        som.fit(scaled, steps, self.epsilon, rng)
        if self.neurons != "all":
            som.active = som.busy(scaled) if self.neurons == "busy" else som.wins(scaled) > 0
        distances = som.nearest(held_out, scaler)[1]
        delta = max(float(np.quantile(distances, self.quantile)), 1e-9)
        return DomainMap(scaler, som, delta, float(distances.mean()))

    def _score(self, batch: Batch) -> Floats:
        samples = self._samples(batch)
        scores = np.full(len(samples), np.nan)
        for domain, rows in self._route(batch, samples):
            scores[rows] = domain.som.nearest(samples[rows], domain.scaler)[1] / domain.delta
        return scores

    def _explain(self, batch: Batch) -> tuple[Floats, Floats, Floats]:
        """Expected is the nearest neuron; a metric's share is its part of the squared distance."""
        samples = self._samples(batch)
        scores = np.full(len(samples), np.nan)
        shares, expected = np.full((2, *samples.shape), np.nan)
        for domain, rows in self._route(batch, samples):
            winners, distances = domain.som.nearest(samples[rows], domain.scaler)
            neurons = domain.som.weights[winners]
            squared = (domain.scaler.transform(samples[rows]) - neurons) ** 2
            scores[rows] = distances / domain.delta
            shares[rows] = squared / np.maximum(distances**2, 1e-300)[:, None]
            expected[rows] = domain.scaler.inverse(neurons)
        return scores, shares, expected

    def _new_memory(self, entities: tuple[str, ...]) -> dict[str, Array]:
        known = self._assignment
        return {
            "domain": np.array([known.get(name, UNASSIGNED) for name in entities], np.int64),
            "moments": np.zeros((len(entities), 3, len(self.inputs.metrics))),
        }

    def _rows_needed(self, entity: str) -> int:
        settled = entity in self._assignment or len(self._maps) == 1
        return self.context + (0 if settled else self.warm_up)

    def _route(self, batch: Batch, samples: Floats) -> Iterator[tuple[DomainMap, slice | Ints]]:
        """Each domain and its rows of `samples`, leaving out the rows of a warm-up."""
        if self._grouping is None or len(self._maps) == 1:
            yield self._maps[0], slice(None)
            return
        vms, domain_of, sums = batch.codes, batch.memory["domain"], batch.memory["moments"]
        seen = sums[vms, 0, 0] + np.arange(len(vms)) - np.searchsorted(vms, vms)
        warming = (domain_of[vms] == UNASSIGNED) & (seen < self.warm_up)
        if warming.any():
            scaled = self._grouping.scaler.transform(samples[warming])
            sums += moments(scaled, vms[warming], len(sums))
            # Frozen from here on, or a faulty VM would move to a domain where it looks normal.
            ready = (domain_of == UNASSIGNED) & (sums[:, 0, 0] == self.warm_up)
            domain_of[ready] = self._grouping.nearest(profile(sums[ready]))
        for domain, rows in _groups(np.where(warming, UNASSIGNED, domain_of[vms])):
            if domain != UNASSIGNED:
                yield self._maps[domain], rows


def _groups(keys: Ints) -> Iterator[tuple[int, slice | Ints]]:
    """Each distinct key, in order, and its rows."""
    order = np.argsort(keys, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        if len(rows):
            unbroken = rows[-1] - rows[0] + 1 == len(rows)
            yield keys[rows[0]], slice(rows[0], rows[-1] + 1) if unbroken else rows
