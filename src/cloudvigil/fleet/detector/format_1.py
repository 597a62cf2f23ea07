"""Opening a format-1 detector, or its stream's memory, in today's form.

Levels, scales, daily habits, counters and maps carry over. That format kept no past ranges, weekly
profile, regression or peers: the stream learns the first two, and a new fit the others.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cloudvigil.core.arrays import Array, Floats
from cloudvigil.core.saving.storage import storable
from cloudvigil.evidence import FleetEvidence
from cloudvigil.evidence.rates import RATE
from cloudvigil.evidence.recent import RECENT
from cloudvigil.evidence.relations import NEURONS
from cloudvigil.evidence.residuals import learn
from cloudvigil.evidence.seasonal import LEVEL, PEAK
from cloudvigil.evidence.state import Pace, Timeline, records
from cloudvigil.evidence.trend import TREND
from cloudvigil.fleet.detector.calibration import OPENING_BAR, calibration_for
from cloudvigil.fleet.detector.scorer import MonotoneScorer

# The places of the fields that carry over, in that format's "tracks" and "habits".
_TRACK = {"count": 0, "row": 1, "is_counter": 2, "total": 3, "centre": 6, "spread": 7}
_TRACK |= {"trained_variance": 8, "recent_variance": 9, "mean": 10, "level": 11, "latest": 12}
_TRACK |= {"far_rows": 14, "drag": 15, "climb": 17}
_OFFSET, _PEAK, _LAST_PEAK = 0, 2, 3


@storable("fleet-maps")
@dataclass(frozen=True, eq=False)
class _SavedMaps:
    centres: Floats
    gains: Floats
    neurons: Floats


def model_state(old: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """The fitted state of a detector."""
    inputs, maps = old["inputs"], old["maps"]
    evidence = FleetEvidence.blank(inputs, old["constants"]["day"], settings["warm_up"], None)
    evidence.memory["usual"][:] = _usual_features(len(inputs.metrics))
    evidence.memory["place"][:] = old["learnt"]["map"]
    carry_over(old["learnt"], evidence.memory, evidence.pace)
    evidence.fill_in()
    evidence.relations.gains[:-1] = maps.gains
    evidence.relations.weights[:-1, :, :NEURONS] = maps.neurons

    no_peaks = np.zeros(len(inputs.metrics))
    usual = calibration_for(0, no_peaks, no_peaks, settings["false_alerts_per_day"])
    calibrations = np.tile(usual, (len(evidence.learnt), 1))
    calibrations[:, OPENING_BAR] = old["opening_bars"]
    kept = {"inputs": inputs, "threshold": old["threshold"], "calibrations": calibrations}
    return kept | {"evidence": evidence, "scorer": MonotoneScorer.shipped()}


def _usual_features(metrics: int) -> Floats:
    """Those of a week of heavy-tailed noise, since the training rows are gone."""
    steps = np.arange(7 * 288)
    timeline = Timeline(0 * steps, steps, (steps + 0.5) / 288, steps == 0)
    noise = np.random.default_rng(0).standard_t(5, (len(steps), metrics))
    return learn(noise, timeline, Pace.of(288, 60, dated=False), 0).memory["usual"][0]


def carry_over(old: dict[str, Array], memory: dict[str, Array], pace: Pace) -> None:
    """Write what `old` knew of some VMs into their `memory`."""
    track = {name: old["tracks"][..., place] for name, place in _TRACK.items()}
    rates, levels = records(memory["rates"], RATE), records(memory["levels"], LEVEL)
    seen = track["count"] > 0
    # A trained VM's map is centred there too.
    rates["origin"] = origin = np.where(seen, track["centre"], rates["origin"])
    rates["direction"], rates["total"], rates["step"] = (
        track[name] for name in ("is_counter", "total", "row")
    )

    levels["count"], levels["step"] = track["count"], track["row"]
    for name in ("level", "mean"):
        levels[name] = seen * (track[name] - origin)
    levels["quick_mean"] = levels["slow_mean"] = seen * (track["latest"] - origin)
    levels["far_rows"], levels["drag"] = track["far_rows"], track["drag"] * (track["far_rows"] > 0)
    levels["variance"] = np.maximum(track["trained_variance"], track["recent_variance"])
    levels["least_deviation"] = np.sqrt(track["trained_variance"]) / 4
    levels["swing"] = np.maximum(levels["variance"], track["spread"] ** 2 / 4)
    records(memory["recent"], RECENT)["reading"] = levels["quick_mean"]
    memory["profile"][:] = np.where(seen[:, None], old["habits"][..., _OFFSET], np.nan)[..., None]
    peaks = records(memory["peaks"], PEAK)
    peaks["usual"], peaks["last"] = old["habits"][..., _PEAK], old["habits"][..., _LAST_PEAK]

    trends = records(memory["trends"], TREND)
    trends["count"] = np.where(old["map"][:, None] < 0, track["count"], 24 * pace.hour)
    trends["spread"], trends["climb"] = track["spread"], track["climb"]
