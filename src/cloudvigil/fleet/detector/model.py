"""The recommended detector."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import Field, field_validator

from cloudvigil.alerting import AlertRule
from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.estimators.detector import Detector, DetectorStream, healthy_windows
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.registry import register
from cloudvigil.core.tables.labels import Labels
from cloudvigil.evidence import FleetEvidence
from cloudvigil.fleet.detector import format_1
from cloudvigil.fleet.detector.calibration import (
    OPENING_BAR,
    USUAL_BUDGET,
    after_mark,
    blank_state,
    calibrate,
    scores_and_shares,
)
from cloudvigil.fleet.detector.scorer import MonotoneScorer

_UNMARKED_ROWS, _AFTERMATH_ROWS, _MOST_EXAMPLES = 200, 15, 10_000


@register("fleet-detector")
class FleetDetector(Detector):
    """Scores each VM against its own past and its peers. It needs no labels and no tuning.

    Every metric gives evidence: residuals against its recent level, its daily and weekly profile,
    its past range, the VM's other metrics and the VM's peers. A small monotone network, trained
    beforehand on labelled incidents, weighs them. The threshold is 1 for every VM.

    The detector goes on adapting as it scores, in the stream's memory. Given labels, even for a
    few incidents marked real or false, `fit` adjusts the network to them.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.random.default_rng(0).normal(30, 2, 600)
    >>> cpu[550:560] = 95
    >>> detector = cv.FleetDetector().fit(cpu[:500])
    >>> alert = detector.alerts(cpu[500:]).to_frame().iloc[0]
    >>> int(alert["start"]), round(alert["observed"]), round(alert["expected"])
    (50, 95, 30)
    """

    false_alerts_per_day: float = Field(default=USUAL_BUDGET, gt=0, le=10)
    """The budget for each VM."""
    window: int = Field(default=14, ge=1, le=1000)
    """The rows for which a score can stay above the threshold after the last departure."""
    warm_up: int = Field(default=60, ge=10)
    """The fewest rows to learn from. A new VM without peers gets no score for this many."""
    timezone: str | None = None
    """The zone whose clock the VMs' daily and weekly habits follow, such as "Europe/Berlin"."""

    _threshold: float | None = 1.0
    _evidence: FleetEvidence
    _scorer: MonotoneScorer
    _calibrations: Floats
    """For each training VM, and last for any other."""

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (KeyError, OSError):
            raise ValueError(f"{name!r} is no time zone; try one like 'Europe/Berlin'") from None

    @property
    def context(self) -> int:
        """Earlier rows act through the memory, so the first row after a gap has a score too."""
        return 1

    @property
    def rows_per_day(self) -> float:
        """For undated rows, the length of the daily cycle that `fit` found, if it found one."""
        return self._evidence.rows_per_day

    @property
    def alert_rule(self) -> AlertRule:
        """How `alerts`, and any alert stream by default, turn this model's scores into alerts."""
        # The scorer has weighed how long a departure lasts, so one row is enough.
        return AlertRule(min_rows=1, false_alerts_per_day=self.false_alerts_per_day)

    def opening_bars(self, entities: Sequence[str]) -> Floats:
        """The score that each VM's first alert needs: above 1 if its training rows were wild."""
        return self._calibrations[self.inputs.places(entities), OPENING_BAR]

    def peer_groups(self, entities: Sequence[str]) -> Ints:
        """A number for each VM. Those that are compared with one another share one."""
        return self._evidence.peer_groups(entities)

    def mark(self, stream: DetectorStream, entity: str, real: bool) -> bool:
        """Tell a running stream that one of a VM's incidents was real, or was a false alert.

        The VM then needs less evidence, or more, for its next alerts. The model does not change.

        Parameters
        ----------
        stream : DetectorStream
            A stream of this model.
        entity : str
            The VM.
        real : bool
            Whether something was wrong.

        Returns
        -------
        bool
            Whether the stream knows the VM.
        """
        if (slot := stream.state.slots.get(entity)) is not None:
            marks = stream.state.memory["marks"]
            marks[slot] = after_mark(marks[slot], real)
        return slot is not None

    @classmethod
    def migrate(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        """Carry a format-1 detector's levels, scales, daily habits and maps over."""
        state = format_1.model_state(saved["state"], saved["settings"])
        return super().migrate(saved | {"state": state}, version)

    def _pretrained(self) -> MonotoneScorer:
        return MonotoneScorer.shipped()

    def _fit(self, batch: Batch, labels: Labels) -> None:
        self._scorer = self._pretrained()
        self._learn_what_is_usual(batch, labels)
        if labels.faulty.any():
            self._scorer = self._scorer.taught(*self._marked_examples(batch, labels))
            self._learn_what_is_usual(batch, labels)

    def _marked_examples(self, batch: Batch, labels: Labels) -> tuple[Floats, Bools, Floats]:
        """Features, truth and weights. Each marked span weighs 1, and so do `_UNMARKED_ROWS`."""
        codes = labels.codes[batch.ends]
        span = np.cumsum(np.append(True, (np.diff(codes) != 0) | (np.diff(batch.codes) != 0))) - 1
        lengths, real = np.bincount(span)[span], codes > 0
        # A long healthy span is background, not a false alert that someone looked at.
        marked = real | ((codes == 0) & (lengths < _UNMARKED_ROWS))
        weights = np.where(marked, 1 / lengths, 1 / _UNMARKED_ROWS)
        strides = np.where(
            marked, 1 + marked.sum() // _MOST_EXAMPLES, 1 + len(codes) // _MOST_EXAMPLES
        )
        aftermath = ~marked & (np.convolve(real, np.ones(_AFTERMATH_ROWS))[: len(real)] > 0)
        chosen = (np.arange(len(codes)) % strides == 0) & ~aftermath
        chosen[np.argmin(real)] = True
        memory = self._evidence.new_memory(batch.data.entities)
        parts = self._evidence.read(replace(batch, memory=memory))
        features = np.vstack([found.features[chosen[rows]] for rows, _, found in parts])
        return features, real[chosen], (weights * strides)[chosen]

    def _learn_what_is_usual(self, batch: Batch, labels: Labels) -> None:
        self._evidence, calibrations = FleetEvidence.fit(
            batch.keep(healthy_windows(batch, labels, self.context)),
            self.inputs,
            self.warm_up,
            self.timezone,
            self.seed,
            partial(calibrate, self._scorer, self.false_alerts_per_day),
        )
        own = np.array([*calibrations.values()])
        self._calibrations = np.tile(np.median(own, axis=0), (len(self._evidence.learnt), 1))
        self._calibrations[[*calibrations]] = own

    def _score(self, batch: Batch) -> Floats:
        return self._explain(batch)[0]

    def _explain(self, batch: Batch) -> tuple[Floats, Floats, Floats]:
        """A metric's share is its part of the latest squared departures."""
        shape = len(batch.ends), len(self.inputs.metrics)
        scores, shares, expected = np.empty(shape[0]), np.empty(shape, np.float32), np.empty(shape)
        scorer, calibrations, pace = self._scorer, self._calibrations, self._evidence.pace
        for rows, timeline, found in self._evidence.read(batch):
            logits = scorer.logits(found.features)
            scores[rows], shares[rows] = scores_and_shares(
                logits, found, timeline, calibrations, batch.memory, self.window, pace
            )
            expected[rows] = found.expected
        return scores, shares, expected

    def _new_memory(self, entities: tuple[str, ...]) -> dict[str, Array]:
        own = blank_state(len(entities), len(self.inputs.metrics))
        return self._evidence.new_memory(entities) | own

    def _migrate_memory(
        self, memory: dict[str, Array], entities: tuple[str, ...]
    ) -> dict[str, Array]:
        if "tracks" not in memory:
            return memory
        fresh = self._new_memory(entities)
        format_1.carry_over(memory, fresh, self._evidence.pace)
        return fresh

    def _rows_needed(self, entity: str) -> int:
        return 1 if self._evidence.learnt[self.inputs.places([entity])[0]] else self.warm_up + 1
