"""Episodes and silences as the rows of a table of alerts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.alerting.alerts import ANOMALY, DETAILS, NEW_NORMAL, NO_DATA, RECOVERED
from cloudvigil.alerting.episodes import Episodes
from cloudvigil.alerting.harm import GRAVE, SEVERITIES, WARNING_MINUTES, severities
from cloudvigil.alerting.rule import AlertRule
from cloudvigil.alerting.silences import WHOLE_VM
from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.tables.telemetry import RowKeys

_MOST_OTHER_METRICS = 3
_LEAST_OTHER_BLAME = 0.25
"""As a share of the top metric's."""
_SHARE_THAT_STAYS = 0.4
"""If this much of its largest change is still there when an alert ends, that is the new normal."""
_DEVIATIONS_LOW_TO_HIGH = 3.29
_SHORT_LIFE_DAYS = 3
_MOST_ROWS_BRIDGED = 2


@dataclass(frozen=True, eq=False)
class Describer:
    """Knows a fitted model's `inputs` and its metrics' `scales`. `day` is one in ticks."""

    inputs: Any
    rule: AlertRule
    scales: Array
    explains: bool
    classes: tuple[str, ...]
    day: float

    def anomalies(self, vms: tuple[str, ...], episodes: Episodes, is_open: Bools) -> pd.DataFrame:
        """One row for each episode. `vms` are the names of the slots."""
        records, parts, metrics = (
            episodes.records,
            episodes.parts,
            np.array(self.inputs.metrics, object),
        )
        running_out = ~np.isnan(records["days_left"])
        minutes = parts["minutes"].max(axis=1)
        severity = np.maximum(severities(parts["minutes"], parts["worst"]).max(axis=1), running_out)

        # The metric that does the harm comes first, though another may have been stranger.
        harmful = np.where((severity > 0)[:, None], parts["minutes"], 0)
        ranked = np.lexsort((-parts["blame"], -harmful), axis=1)[:, : 1 + _MOST_OTHER_METRICS]
        top = parts[np.arange(len(parts)), ranked[:, 0]]
        named = (severity > 0) | self.explains
        least = self.scales["low"][ranked[:, 0]]
        expected = np.where(top["expected"] < least, least, top["expected"])
        others = [
            " + ".join(metrics[rest[blame[rest] > _LEAST_OTHER_BLAME * blame.max()]]) or None
            for blame, rest in zip(parts["blame"] * self.explains, ranked[:, 1:], strict=True)
        ]
        with np.errstate(all="ignore"):
            left = top["change_since"] / top["readings_since"] / (top["observed"] - top["expected"])
        ended = np.where(left > _SHARE_THAT_STAYS, NEW_NORMAL, RECOVERED)
        return self._table(
            vms,
            records,
            kind=ANOMALY,
            score=records["peak"],
            metric=pd.Series(metrics[ranked[:, 0]]).where(named),
            observed=np.where(named, top["observed"], np.nan),
            expected=np.where(named, expected, np.nan),
            other_metrics=others,
            fault=np.array([None, *self.classes[1:]], object)[records["fault"]],
            open=is_open,
            severity=np.take(SEVERITIES, severity),
            ended=pd.Series(ended).mask(is_open),
            days_left=records["days_left"],
            harm=minutes,
            change=self._change([vms[slot] for slot in records["vm"]], parts),
            raised=records["raised"],
        )

    def silences(self, vms: tuple[str, ...], silences: Array, born: Ints) -> pd.DataFrame:
        """One row for each silence outside maintenance. `born` is each slot's first row."""
        step, silences = self.inputs.step, self._outside_maintenance(vms, silences)
        names = [vms[slot] for slot in silences["vm"]]
        minutes = GRAVE * (silences["end"] - silences["start"] + step) * 1440 / self.day
        # Machines that come and go are no loss, as long as they live much less than the others.
        in_training = np.diff(self.inputs.usual_levels.period)[:, 0]
        life = np.maximum(
            silences["start"] - born[silences["vm"]], in_training[self.inputs.places(names)]
        )
        longest = np.maximum(
            silences["start"] - born.min(initial=np.iinfo(np.int64).max), in_training.max()
        )
        short_lived = life < np.minimum(_SHORT_LIFE_DAYS * self.day, longest / 2)
        minutes[short_lived & silences["open"] & (silences["metric"] == WHOLE_VM)] = 0

        limits = self.inputs.carry_limits(names)[np.arange(len(names)), silences["metric"]]
        missed = np.where(silences["metric"] == WHOLE_VM, _MOST_ROWS_BRIDGED + 1, limits)
        return self._table(
            vms,
            silences,
            kind=NO_DATA,
            metric=np.array([*self.inputs.metrics, None], object)[silences["metric"]],
            open=silences["open"],
            severity=np.take(SEVERITIES, (minutes >= WARNING_MINUTES) * 1),
            ended=pd.Series(RECOVERED, range(len(names))).mask(silences["open"]),
            harm=minutes,
            raised=silences["start"] + missed * step,
        )

    def _change(self, names: list[str], parts: Array) -> Floats:
        """The largest mean change for the worse, over its series' deviation plus a tenth of the
        fleet's typical level. That tenth keeps a quiet series from standing out for a trifle."""
        levels, places = self.inputs.usual_levels, self.inputs.places(names)
        deviation = (levels.high - levels.low)[places] / _DEVIATIONS_LOW_TO_HIGH
        typical = np.abs(levels.median).mean(axis=0)
        mean = parts["change"] / np.maximum(parts["readings"], 1)
        worse = np.maximum(mean * self.scales["rise"], -mean * self.scales["fall"])
        worse[worse < self.scales["least_change"]] = 0
        unit = deviation + typical / 10
        return np.divide(worse, unit, out=np.zeros_like(worse), where=unit > 0).max(axis=1)

    def _outside_maintenance(self, vms: tuple[str, ...], silences: Array) -> Array:
        """A silence counts from its first missed row outside any window."""
        kept = np.ones(len(silences), bool)
        for number, silence in enumerate(silences if self.rule.maintenance else ()):
            missed = np.arange(silence["start"], silence["end"] + 1, self.inputs.step)
            missed = missed[~self.rule.in_maintenance(vms[silence["vm"]], missed)]
            kept[number] = len(missed) > _MOST_ROWS_BRIDGED
            silence["start"] = missed[0] if len(missed) else 0
        return silences[kept]

    def _table(self, vms: tuple[str, ...], records: Array, **details: Any) -> pd.DataFrame:
        kind = "datetime64[ns]" if self.inputs.dated else np.int64
        start, end = (
            RowKeys(vms, records["vm"], records[edge].astype(kind)).to_frame()
            for edge in ("start", "end")
        )
        columns = {"entity": start["entity"], "start": start["time"], "end": end["time"]}
        return pd.DataFrame(columns | dict.fromkeys(DETAILS) | details).astype(DETAILS)
