"""What the networks are shown of a fleet: named features, in the order that a design lists them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.series import Series
from cloudvigil.core.saving.storage import storable
from cloudvigil.fleet.forecaster.analogues import find_analogues
from cloudvigil.fleet.forecaster.candidates import CHECKED_ROWS, Candidates
from cloudvigil.fleet.forecaster.design import COMPANION, Calendar, Design, format_1_design
from cloudvigil.fleet.forecaster.past import LEAST_ROWS, PADDING, Past
from cloudvigil.fleet.forecaster.record import track_records, trial_rows, trial_steps

_SHARED = (
    "ar_",
    "like_8.",
    "shape_32.",
    "shape_192.",
    "short_8.",
    "short_24.",
    "long_14.",
    "long_5.",
)


@dataclass(frozen=True, eq=False)
class Features:
    """Arrays with a row per case, which is one metric of one VM at one origin."""

    by_origin: Floats
    by_step: Floats
    """Cases by steps by features: the candidates first, all squashed by arcsinh."""
    least_error: Floats
    records: Floats
    """Cases by records by candidates."""
    centre: Floats
    scale: Floats

    @property
    def inputs(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The arguments of a `Mixer`."""
        return self.by_origin, self.by_step, self.least_error, self.records


@storable("forecast-view")
@dataclass(frozen=True, eq=False)
class FeatureMaker:
    """A design, applied to series at one sampling step."""

    design: Design
    calendar: Calendar
    companions: Ints
    """For each metric, the other one that moves most like it."""

    @classmethod
    def migrate(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 1 saved no design, since it knew only one."""
        return {
            "design": format_1_design(saved["window"], saved["reads_clock"]),
            "calendar": Calendar(saved["short_cycle"], saved["long_cycle"], saved["reads_clock"]),
            "companions": saved["companions"],
        }

    def coarser(self, step: int) -> "FeatureMaker":
        """The same for rows that are `step` nanoseconds apart."""
        return replace(self, calendar=Calendar.at(step))

    @property
    def history(self) -> int:
        """The most rows that a case or a trial looks back on."""
        cycles = max(count for cycle, count in self.design.cycles.values() if cycle == "long")
        return max(PADDING, int((cycles + 1) * self.calendar.long) + 4 * CHECKED_ROWS)

    def reach(self, horizon: int) -> int:
        """The most rows that a case and its trials look back on."""
        design = self.design
        trials = (design.trial_delay or horizon) + (design.trials + 1) * design.trial_spacing
        return self.history + trials

    def features(
        self, fleet: Sequence[Series], origins: Sequence[Ints], steps: Ints, horizon: int
    ) -> Features:
        """Each VM's `origins` ascend. `steps` has one ascending row for all cases, or one each."""
        design, metrics = self.design, len(self.companions)
        tried = [trial_rows(*pair, design, horizon) for pair in zip(fleet, origins, strict=True)]
        # Origins and trials are searched together, since neighbours share most of the work.
        both = list(map(np.union1d, origins, tried))
        past = Past.of(fleet, both, self.history, self.companions, design.scale_cap)
        analogues = find_analogues(past, design.searches)

        def candidates(rows: Sequence[Ints], steps: Ints | None) -> Candidates:
            pairs = zip(both, rows, strict=True)
            chosen = np.concatenate([np.tile(np.isin(*pair), metrics) for pair in pairs])
            cases, found = past.take(chosen), {k: v.take(chosen) for k, v in analogues.items()}
            if is_trial := steps is None:
                steps = trial_steps(cases, design, horizon)
            steps = np.broadcast_to(steps, (len(cases.origins), steps.shape[-1])).copy()
            return Candidates(cases, steps, found, design, self.calendar, not is_trial)

        own, trials = candidates(origins, steps), candidates(tried, None)
        forecasts = _stacked(trials, trials.forecasts, design.candidates, trials.steps.shape)
        records = track_records(own.past, trials.past, trials.steps, forecasts, design, horizon)
        by_origin = _stacked(own, own.by_origin, design.origin_features, own.steps.shape[:1])
        names = design.candidates + design.step_features
        by_step = _stacked(own, own.forecasts | own.by_step, names, own.steps.shape)
        by_step = np.ascontiguousarray(np.arcsinh(by_step, out=by_step).transpose(1, 2, 0))
        return Features(by_origin.T.copy(), by_step, *records, own.past.centre, own.past.scale)


def companions_in(fleet: Sequence[Series]) -> Ints:
    """For each metric, the other one that is most correlated with it across the fleet."""
    likeness = 0
    for series in fleet:
        centred = series.values[-PADDING:] - series.values[-PADDING:].mean(axis=0)
        unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
        likeness = likeness + np.abs(unit.T @ unit) - 2 * np.eye(unit.shape[1])
    return np.asarray(np.argmax(likeness, axis=1))


def with_every_feature(design: Design) -> Design:
    """`design`, listing all the features that its constants give."""
    series = Series("", np.zeros((LEAST_ROWS, 1)), np.zeros(1), 0, 1)
    past = Past.of([series], [np.array([LEAST_ROWS - 1])], PADDING, np.zeros(1, int), 1.0)
    analogues = find_analogues(past, design.searches)
    found = Candidates(past, np.ones((1, 1), int), analogues, design, Calendar(1, 1), True)
    medians = [
        n
        for n in found.forecasts
        if n.startswith(_SHARED) and n.endswith((".median", "_64", "_300"))
    ]
    shared = [n for n in found.by_origin if n.startswith(("reading_", "span_36.", *_SHARED))]
    return replace(
        design,
        candidates=tuple(found.forecasts),
        step_features=(*found.by_step, *(COMPANION + name for name in medians)),
        origin_features=(*found.by_origin, *(COMPANION + name for name in shared)),
    )


def _stacked(
    found: Candidates, columns: dict[str, Floats], names: tuple[str, ...], shape: tuple[int, ...]
) -> Floats:
    stacked = np.empty((len(names), *shape), np.float32)
    for row, name in zip(stacked, names, strict=True):
        column = columns[name.removeprefix(COMPANION)]
        row[:] = column[found.past.companions] if name.startswith(COMPANION) else column
    return stacked
