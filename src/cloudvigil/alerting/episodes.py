"""From rows above the threshold to episodes, which last for as long as their harm does.

A detector gets used to whatever goes on for long enough. So when an abnormal row is harmful, its
episode keeps the level that was expected at the onset, and stays open until the metric is back.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from cloudvigil.alerting.harm import GRAVE, SERIOUS, harm
from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.compiled import compiled
from cloudvigil.core.saving.storage import storable

NONE = -1
_LEAST_BLAME = 0.25
"""A metric with less than this share of the top metric's blame is not what the detector saw."""
_STILL_SERIOUS = 0.7
_LEARNT_AFTER_DAYS, _ECHO_DAYS = 0.1, 8
_LONG_AGO = np.iinfo(np.int64).min // 2
_GRAVE_DAYS_LEFT = 1.0

EPISODE = np.dtype(
    [
        ("vm", np.int64),
        ("start", np.int64),
        ("end", np.int64),
        ("flagged", np.int64),  # Its last row above the threshold.
        ("raised", np.int64),  # The row that made it long enough for an alert.
        ("rows", np.int64),
        ("peak", float),  # The highest score,
        ("fault", np.int64),  # and a classifier's likeliest fault there.
        ("days_left", float),
        ("harmful", bool),  # Whether any metric still was at the VM's last row.
        ("accepted", bool),  # Whether the user has said that it is not.
    ],
    align=True,
)
PART = np.dtype(
    [
        ("baseline", float),  # What was expected at the onset, less that hour's usual swing.
        ("blame", float),  # Shares of the score, summed over the rows.
        ("observed", float),  # At the row where the two differ most.
        ("expected", float),
        ("change", float),  # From the baseline, summed over the episode's `readings`.
        ("readings", float),
        ("change_since", float),  # The same for the rows since its end.
        ("readings_since", float),
        ("minutes", float),  # Harm, summed over time.
        ("worst", float),
        ("held", bool),  # Whether this metric has been harmful,
        ("harmful", bool),  # and whether it was at its last reading.
    ],
    align=True,
)
"""One metric's part in an episode."""
USUAL = np.dtype([("low", float), ("high", float)], align=True)
ECHO = np.dtype([("side", float), ("until", np.int64)], align=True)
"""The direction of a harmful state, which the detector goes on reacting to after it has ended."""


class Rows(NamedTuple):
    """The rows to follow, VM after VM."""

    offsets: Ints
    ticks: Ints
    hours: Ints
    values: Floats
    stores: Ints
    """For each metric, its column in `days_left`, or `NONE`."""
    days_left: Floats
    running_out: Bools


class Flagged(NamedTuple):
    """The rows above the threshold."""

    rows: Ints
    score: Floats
    within_budget: Bools
    blame: Floats
    expected: Floats
    fault: Ints


class Timing(NamedTuple):
    """The rule, in ticks."""

    pause: float
    accept_after: float
    day: float
    minutes_a_row: float
    min_rows: int


@storable("alert-episodes")
@dataclass(frozen=True, eq=False)
class Episodes:
    """An `EPISODE` record for each, and a `PART` for each of its metrics."""

    records: Array
    parts: Array

    @classmethod
    def blank(cls, count: int, metrics: int) -> Self:
        """Episodes that have no rows yet."""
        records, parts = np.zeros(count, EPISODE), np.zeros((count, metrics), PART)
        records["peak"] = records["days_left"] = parts["observed"] = parts["expected"] = np.nan
        return cls(records, parts)

    @classmethod
    def migrate(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 1 has an array for each field, and knows nothing of harm."""
        episodes = cls.blank(*saved["blame"].shape)
        for name, array in saved.items():
            (episodes.parts if array.ndim == 2 else episodes.records)[name] = array
        episodes.records["flagged"], episodes.records["raised"] = saved["end"], saved["start"]
        episodes.parts["baseline"] = saved["expected"]
        return vars(episodes)

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, chosen: Bools | Ints | slice) -> Self:
        return type(self)(self.records[chosen], self.parts[chosen])

    def followed_by(
        self,
        rows: Rows,
        flagged: Flagged,
        slots: Ints,
        usual: Array,
        daily: Floats,
        scales: Array,
        echoes: Array,
        timing: Timing,
    ) -> Self:
        """These open episodes after the `rows`, and those that the rows begin.

        `usual` and `daily` are the levels of the rows' VMs, and `echoes` are by slot.
        """
        running_out = ~np.isnan(rows.days_left)
        onsets = np.count_nonzero(running_out[1:] > running_out[:-1])
        onsets += np.count_nonzero(running_out[rows.offsets[:-1]])
        periods = rows.ticks[flagged.rows] // timing.pause  # A VM begins at most one in each.
        onsets += np.count_nonzero(np.diff(periods)) + min(len(slots), len(periods))
        fresh = self.blank(int(onsets) + 1, len(scales))
        records, parts = (np.concatenate([getattr(self, n), getattr(fresh, n)]) for n in vars(self))

        latest, holders = np.full(len(echoes), NONE), np.full(echoes.shape, NONE)
        by_last_flag = np.argsort(self.records["flagged"], kind="stable")
        latest[self.records["vm"][by_last_flag]] = by_last_flag
        episode, metric = np.nonzero(self.parts["held"])
        holders[self.records["vm"][episode], metric] = episode
        table = records, parts, len(self)
        count = _follow(
            rows, flagged, slots, usual, daily, scales, echoes, timing, latest, holders, *table
        )
        return type(self)(records[:count], parts[:count])


@compiled(error_model="numpy")
def _follow(
    rows: Rows,
    flagged: Flagged,
    slots: Ints,
    usual: Array,
    daily: Floats,
    scales: Array,
    echoes: Array,
    timing: Timing,
    latest: Ints,
    holders: Ints,
    records: Array,
    parts: Array,
    count: int,
) -> int:
    """Fill in `records` and `parts`, of which `count` are in use, and give the new count.

    By slot, `latest` is the episode that was last flagged, and `holders` the one that each metric
    keeps open.
    """
    flag = -1
    for vm, slot in enumerate(slots):
        current, holder = latest[slot], holders[slot]
        holding = True
        for row in range(rows.offsets[vm], rows.offsets[vm + 1]):
            is_flagged = flag + 1 < len(flagged.rows) and flagged.rows[flag + 1] == row
            flag += is_flagged
            if not (is_flagged or holding or rows.running_out[row] or current != NONE):
                continue
            now = rows.ticks[row]
            assert count < len(records)  # Compiled code would write past the end unchecked.
            swing = daily[vm, rows.hours[row]]
            seen = _Row(now, rows.values[row], swing, usual[vm], scales, echoes[slot], timing)
            current = _unless_over(records, current, seen)
            for metric in range(len(holder)):
                holder[metric] = _unless_over(records, holder[metric], seen)

            if is_flagged and _counts(flagged, flag, seen):
                # After a lull, trouble in another metric is another incident.
                if current == NONE or now - records[current].flagged > timing.pause:
                    current = holder[flagged.blame[flag].argmax()]
                if current == NONE:
                    current, count = count, count + 1
                    _begin(records[current], parts[current], slot, flagged.expected[flag], seen)
                _add_flagged(records[current], parts[current], current, flagged, flag, holder, seen)

            holding = False
            for metric in range(len(holder)):
                store = rows.stores[metric]
                days_left = np.nan if store == NONE else rows.days_left[row, store]
                if holder[metric] == NONE and not np.isnan(days_left + seen.values[metric]):
                    if current != NONE and _most_blamed(parts[current]) == metric:
                        holder[metric] = current
                    else:
                        holder[metric], count = count, count + 1
                        _begin(records[count - 1], parts[count - 1], slot, seen.values, seen)
                if holder[metric] != NONE:
                    holding = True
                    _hold(records[holder[metric]], parts[holder[metric]], metric, days_left, seen)

            for metric in range(len(holder)):
                own = current if holder[metric] == NONE else holder[metric]
                if own != NONE:
                    _add_change(records[own], parts[own, metric], metric, seen)
    return count


class _Row(NamedTuple):
    """One row, and what it is judged by. The arrays have one entry per metric."""

    now: int
    values: Floats
    swing: Floats
    usual: Array
    scales: Array
    echoes: Array
    timing: Timing


@compiled()
def _unless_over(records: Array, number: int, row: _Row) -> int:
    if number == NONE or records[number].harmful:
        return number
    return number if row.now - records[number].end <= row.timing.pause else NONE


@compiled()
def _counts(flagged: Flagged, flag: int, row: _Row) -> bool:
    """A recovery is no incident, and the budget does not ration harm that is known for such."""
    top = flagged.blame[flag].argmax()
    reading, expected = row.values[top], flagged.expected[flag, top]
    usual, scale, echo = row.usual[top], row.scales[top], row.echoes[top]
    margin = max(scale.least_change, (usual.high - usual.low) / 2)
    harmless = (
        not (scale.rise and scale.fall) or usual.low - margin <= reading <= usual.high + margin
    )
    if row.now < echo.until and harmless and echo.side * (reading - expected) <= margin:
        echo.until = max(echo.until, row.now + int(row.timing.pause))
        return False
    if flagged.within_budget[flag]:
        return True
    return _can_hold(top, row) and harm(reading, expected, scale) >= SERIOUS


@compiled()
def _begin(episode: Any, parts: Array, slot: int, expected: Floats, row: _Row) -> None:
    episode.vm, episode.start, episode.flagged = slot, row.now, _LONG_AGO
    for metric, part in enumerate(parts):
        part.baseline = expected[metric] - row.swing[metric]


@compiled()
def _add_flagged(
    episode: Any, parts: Array, number: int, flagged: Flagged, flag: int, holder: Ints, row: _Row
) -> None:
    """Add an abnormal row. A metric that is to blame, and harmful, holds the episode from here."""
    _extend(episode, parts, row)
    episode.flagged, score, blame = row.now, flagged.score[flag], flagged.blame[flag]
    if not score <= episode.peak:
        episode.peak, episode.fault = score, flagged.fault[flag]
    least_blame = _LEAST_BLAME * blame.max()
    for metric, part in enumerate(parts):
        reading, expected = row.values[metric], flagged.expected[flag, metric]
        part.blame += blame[metric] * abs(score)
        if not part.held:
            _keep_furthest(part, reading, expected)
        baseline = part.baseline + row.swing[metric]
        side = np.sign(reading - baseline)
        seen = side == np.sign(reading - expected) and blame[metric] >= least_blame
        if holder[metric] == NONE and seen:
            found = harm(reading, baseline, row.scales[metric])
            if found >= SERIOUS and _can_hold(metric, row):
                holder[metric], part.observed, part.expected = number, reading, baseline
            elif side == np.sign(part.observed - part.expected):  # A lull after a burst is no loss.
                _suffer(part, found, row)


@compiled()
def _hold(episode: Any, parts: Array, metric: int, days_left: float, row: _Row) -> None:
    """Extend the episode if this metric is still harmful, whatever the detector now thinks."""
    part, reading, age = parts[metric], row.values[metric], row.now - episode.start
    part.held, baseline = True, part.baseline + row.swing[metric]
    if np.isnan(reading):
        return
    held = _can_hold(metric, row) and age <= row.timing.accept_after and not episode.accepted
    found = harm(reading, baseline, row.scales[metric]) if held else 0.0
    if not np.isnan(days_left):
        episode.days_left = days_left
        found = max(found, GRAVE if days_left <= _GRAVE_DAYS_LEFT else SERIOUS)
    part.harmful = found >= (_STILL_SERIOUS if part.harmful else SERIOUS)
    if part.harmful:
        _extend(episode, parts, row)
        _suffer(part, found, row)
        _keep_furthest(part, reading, baseline)
        # A smoothed score takes some rows to fall, and a detector that has learnt takes days.
        learnt = age > _LEARNT_AFTER_DAYS * row.timing.day
        lasts = _ECHO_DAYS * row.timing.day if learnt else 2 * row.timing.pause
        echo = row.echoes[metric]
        echo.side, echo.until = np.sign(reading - baseline), max(echo.until, row.now + int(lasts))
    episode.harmful = False
    for other in parts:
        episode.harmful |= other.harmful


@compiled()
def _add_change(episode: Any, part: Any, metric: int, row: _Row) -> None:
    change = row.values[metric] - part.baseline - row.swing[metric]
    if np.isnan(change):
        return
    if episode.end == row.now:
        part.change, part.readings = part.change + change, part.readings + 1
    else:
        part.change_since, part.readings_since = part.change_since + change, part.readings_since + 1


@compiled()
def _extend(episode: Any, parts: Array, row: _Row) -> None:
    if episode.end != row.now or not episode.rows:
        episode.end, episode.rows = row.now, episode.rows + 1
        episode.raised = row.now if episode.rows == row.timing.min_rows else episode.raised
        for part in parts:
            part.change_since = part.readings_since = 0


@compiled()
def _suffer(part: Any, found: float, row: _Row) -> None:
    if found >= SERIOUS:
        part.minutes += found * row.timing.minutes_a_row
        part.worst = max(part.worst, found)


@compiled()
def _keep_furthest(part: Any, reading: float, expected: float) -> None:
    if not (np.isnan(reading) or abs(reading - expected) <= abs(part.observed - part.expected)):
        part.observed, part.expected = reading, expected


@compiled()
def _most_blamed(parts: Array) -> int:
    most = 0
    for metric, part in enumerate(parts):
        most = metric if part.blame > parts[most].blame else most
    return most


@compiled()
def _can_hold(metric: int, row: _Row) -> bool:
    """A level at which the VM often is cannot keep an alert open."""
    usual = row.usual[metric]
    return row.scales[metric].holds and not usual.low <= row.values[metric] <= usual.high
