"""What a planner asks of a forecast: limits, totals over groups of VMs, and unused capacity."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import offsets_of
from cloudvigil.core.errors import ConfigError, suggest
from cloudvigil.core.estimators.forecaster import Forecaster
from cloudvigil.core.estimators.forecasts import STATISTICS, Forecast, GivenLimit, Limit
from cloudvigil.core.estimators.series import Series, series_of, stepped
from cloudvigil.core.tables.meaning import Meaning
from cloudvigil.core.tables.steps import ASSUMED_STEP, CARRY_LIMIT
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.core.tables.times import NANOSECONDS_PER_DAY

FLEET = "fleet"

_MOSTLY, _PEAK_SHARE = 0.5, 0.999


def limits_for(
    meanings: Mapping[str, Meaning], asked: Mapping[str, GivenLimit]
) -> dict[str, Limit]:
    """The limits that were asked for, and the usual one of any other metric that has one."""
    for name in asked.keys() - set(meanings):
        raise ConfigError(f"--limit names no metric {name!r}; {suggest(name, list(meanings))}")
    usual = {name: meant.limit for name, meant in meanings.items() if meant.limit is not None}
    return {
        name: Limit.of(name, given, meanings[name]) for name, given in {**usual, **asked}.items()
    }


def members_of(
    groups: Mapping[str, str | Sequence[str]], vms: Sequence[str]
) -> dict[str, set[str]]:
    """The VMs of the whole fleet, and of each group of names or patterns."""
    members = {FLEET: set(vms)}
    for group, given in groups.items():
        members[group] = set()
        for pattern in [given] if isinstance(given, str) else given:
            if not (found := {vm for vm in vms if vm == pattern or fnmatchcase(vm, pattern)}):
                raise ConfigError(
                    f"no VM matches {pattern!r} of {group!r}; {suggest(pattern, vms)}"
                )
            members[group] |= found
    return members


def histories(model: Forecaster, data: Telemetry, ahead: Forecast) -> list[Series]:
    """The history of each VM that has a forecast, in the forecast's order."""
    fleet = series_of(model.stream().read(data), model.inputs.step, model.reach)
    by_name = {series.entity: series for series in fleet}
    return [by_name[name] for name in ahead.origins.entities]


def totals(
    model: Forecaster, fleet: list[Series], ahead: Forecast, members: Mapping[str, set[str]]
) -> tuple[Forecast, pd.Series]:
    """The forecast of each group's sums, and the number of VMs in each group and metric's.

    A sum is forecast from its own history, in which the VMs' errors add up or cancel as they
    really do. VMs that have stopped reporting are left out.
    """
    ends = ahead.origins.time.view(np.int64)
    behind = np.rint((ends.max() - ends) / ahead.step).astype(int)
    counted = ~np.isnan(ahead.mean[:, 0]) & (behind <= CARRY_LIMIT)[:, None]
    means, times, counts = {}, [], []
    for group, names in members.items():
        vms = [
            vm for vm, series in enumerate(fleet) if series.entity in names and counted[vm].any()
        ]
        if not vms:
            continue
        longest = fleet[max(vms, key=lambda vm: len(fleet[vm]))]
        # Before it began, a VM counts at its first reading, or its start would look like growth.
        total = np.zeros_like(longest.values)
        for vm in vms:
            values = np.pad(fleet[vm].values, ((0, behind[vm]), (0, 0)), "edge")[-len(total) :]
            total += counted[vm] * np.pad(values, ((len(total) - len(values), 0), (0, 0)), "edge")
        counts.append(counted[vms].sum(axis=0))
        # The model is shown the mean, which has the bounds of a single VM's readings.
        means[group] = total / np.where(counts[-1], counts[-1], np.nan)
        times.append(stepped(ends.max(keepdims=True), np.arange(1 - len(total), 1), ahead.step))

    offsets = offsets_of(np.array(list(map(len, times))))
    time = np.concatenate(times).view(ahead.origins.time.dtype)
    history = Telemetry(
        tuple(means), offsets, time, ahead.metrics, np.concatenate([*means.values()])
    )
    found = model.forecast(history).first(ahead.mean.shape[1])
    table = pd.DataFrame(counts, list(means), ahead.metrics).loc[list(found.origins.entities)]
    sums = {name: getattr(found, name) * table.to_numpy()[:, None] for name in STATISTICS}
    return replace(found, recent={}, **sums), table.stack().rename("vms")


def unused(
    fleet: list[Series],
    ahead: Forecast,
    limits: Mapping[str, Limit],
    meanings: Mapping[str, Meaning],
) -> pd.DataFrame:
    """The VMs whose fullest metric leaves most of its capacity unused, the emptiest first.

    The capacity is the metric's upper bound or, without one, its upper limit. The last week's
    readings count too, since a short forecast can miss the daily peak.
    """
    rows = 7 * NANOSECONDS_PER_DAY // (ahead.step if ahead.dated else ASSUMED_STEP)
    rows, tails = max(rows, ahead.mean.shape[1]), [1 - _PEAK_SHARE, _PEAK_SHARE]
    seen = np.stack([np.quantile(series.values[-rows:], tails, axis=0) for series in fleet], axis=1)
    # A metric without a forecast is NaN, and is passed over.
    lowest = np.minimum(seen[0], ahead.lower.min(axis=1))
    highest = np.maximum(seen[1], ahead.upper.max(axis=1))

    shares = pd.DataFrame(index=pd.Index(ahead.origins.entities, name="entity"))
    for name, limit in limits.items():
        column, whole = ahead.metrics.index(name), meanings[name].high
        if limit.side < 0 and whole:
            shares[name] = lowest[:, column] / whole
        elif limit.side > 0 and (capacity := max(whole or 0, limit.value)) > 0:
            shares[name] = 1 - highest[:, column] / capacity
    shares = shares[shares.min(axis=1) > _MOSTLY]
    fullest = shares.idxmin(axis=1) if len(shares) else pd.Series(dtype="str")
    found = pd.DataFrame({"metric": fullest, "unused": shares.min(axis=1).round(4)}, shares.index)
    return found.sort_values("unused", ascending=False, kind="stable").reset_index()
