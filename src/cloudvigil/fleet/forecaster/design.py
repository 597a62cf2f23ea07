"""The constants behind a forecaster's features. They are saved with it, beside its weights."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import Self

from cloudvigil.core.saving.storage import storable
from cloudvigil.fleet.forecaster.analogues import Search

COMPANION = "companion."
"""Before a feature's name, this takes it from the VM's most similar other metric."""

_MINUTE, _HOUR, _DAY, _WEEK = (seconds * 10**9 for seconds in (60, 3600, 86_400, 604_800))
_YEAR = 365.2425 * _DAY
# The short and the long cycle for sampling steps below each bound.
_CYCLES = {
    _MINUTE / 6: (_MINUTE, _HOUR),
    _HOUR / 3: (_HOUR, _DAY),
    _DAY: (_DAY, _WEEK),
    _WEEK: (_YEAR / 12, _WEEK),
    float("inf"): (_YEAR / 4, _YEAR),
}
_LONGEST_CYCLE = 8640


@storable("forecast-calendar")
@dataclass(frozen=True)
class Calendar:
    """The two cycles that suit a sampling step, in rows: an hour and a day, for most."""

    short: float
    long: float
    reads_clock: bool = False
    """Only for networks that were trained on a week or more of this fleet."""

    @classmethod
    def at(cls, step: int, reads_clock: bool = False) -> Self:
        """For rows that are `step` nanoseconds apart."""
        cycles = next(cycles for bound, cycles in _CYCLES.items() if step < bound)
        short, long = (min(max(cycle / step, 1.0), _LONGEST_CYCLE) for cycle in cycles)
        return cls(float(short), float(long), reads_clock)


@storable("forecast-design")
@dataclass(frozen=True, eq=False)
class Design:
    """Spans are in rows. The defaults are those of the pre-trained networks."""

    window: int = 8
    """The latest readings that are shown one by one."""
    autoregressions: tuple[tuple[int, int], ...] = ((96, 16), (480, 64), (2400, 300))
    """The rows fitted, and the order."""
    searches: dict[str, Search] = field(
        default_factory=lambda: {
            "like_8": (8, False, 16),
            "shape_32": (32, True, 12),
            "shape_192": (192, True, 8),
            "like_2": (2, False, 16),
            "like_64": (64, False, 12),
            "like_320": (320, False, 8),
            "shape_864": (864, True, 8),
        }
    )
    borrowed_searches: tuple[str, ...] = ("shape_32", "shape_192")
    """Those whose lags are also taken from the companion metric."""
    cycles: dict[str, tuple[str, int]] = field(
        default_factory=lambda: {
            "short_8": ("short", 8),
            "short_24": ("short", 24),
            "long_14": ("long", 14),
            "long_5": ("long", 5),
        }
    )
    """Which cycle, and how many of its multiples serve as analogues."""
    drifts: dict[str, int] = field(
        default_factory=lambda: {"short_8": 7, "long_5": 3, "shape_192": 3, "shape_864": 3}
    )
    """The analogues that are also continued with their drift, and how many of each."""
    level_spans: tuple[tuple[int, int], ...] = ((12, 1), (36, 1), (96, 1), (288, 1), (2016, 7))
    """The rows summarised, and the stride through them."""
    slope_spans: tuple[int, ...] = (24, 288, 2016)
    trend_spans: tuple[int, ...] = (8, 24, 48, 96, 168, 336, 1008)
    earlier_levels: tuple[int, ...] = (4, 8, 12, 18, 24, 36, 48, 72, 96, 144)
    scale_cap: float = 10.0
    """The scale is at most this many large moves, so that one freak value does not set it."""
    glitch_ratio: float | None = 200.0
    """A reading this many times larger than nearly all before it is ignored."""
    keeps_bounds: bool = True
    """Whether forecasts get weekly peaks, and are narrowed to what the metric can be."""

    trials: int = 16
    trial_spacing: int = 19
    """A prime, so that the trials fall on different parts of any usual cycle."""
    trial_delay: int | None = 4
    """The least age of a trial, which is judged as far as it has run. None is the horizon."""
    trial_steps: int | None = 192
    """The furthest step that is tried. None is the horizon."""
    trial_skew: float = 1.4
    """Above 1, more of the tried steps are near ones."""
    direct_steps: int | None = 360
    """A longer horizon is forecast on coarser rows."""

    candidates: tuple[str, ...] = ()
    """The names of what the networks read, in their order, here and below."""
    step_features: tuple[str, ...] = ()
    origin_features: tuple[str, ...] = ()
    records: tuple[str, ...] = ("all", "latest", "near", "far", "squared")


def format_1_design(window: int, reads_clock: bool) -> Design:
    """The constants and the features of every forecaster that was saved in format 1."""

    def names(groups: Iterable[str], parts: str) -> list[str]:
        return [f"{group}.{part}" for group, part in product(groups, parts.split())]

    searches = {
        "like_8": (8, False, 16),
        "shape_32": (32, True, 12),
        "shape_192": (192, True, 8),
        "like_2": (2, False, 16),
        "like_64": (64, False, 12),
        "like_320": (320, False, 8),
        "shape_1536": (1536, True, 8),
    }
    linear, found = ["ar_16", "ar_64", "ar_300"], list(searches)
    shared = [*found[:3], "short_8", "short_24", "long_14", "long_5"]
    own = [*found[3:], "shape_32.borrowed", "shape_192.borrowed"]
    profiles = [f"profile_{days}" for days in ("similar", "same_kind", "last", "weekly", "all")]
    spans = [f"span_{rows}" for rows in (12, 36, 96, 288, 2016)]
    matches, checks = "best_match worst_match usual_match", "bias_1 bias_6 bias_18 error"
    first = [*names(linear, "unexplained"), *names(found[:3], matches), *names(shared, checks)]
    readings = [f"reading_{back}" for back in range(window)]
    return Design(
        window=window,
        searches=searches,
        drifts={},
        trend_spans=(),
        scale_cap=float("inf"),
        glitch_ratio=None,
        keeps_bounds=False,
        trials=23,
        trial_spacing=13,
        trial_delay=None,
        trial_steps=None,
        trial_skew=1.0,
        direct_steps=None,
        records=("all", "latest"),
        candidates=(
            *linear,
            *names(shared + own, "median mean moved"),
            *(name + moved for name in profiles for moved in ("", ".moved")),
            *["bump.median", "bump.mean", "cycle_1", "cycle_7", "last_1", "last_3", "last_6"],
            *names(spans, "mean p10 p50 p90"),
            *["slope_24", "slope_288", "slope_2016"],
        ),
        step_features=(
            "usual_move",
            *names(shared + own, "low high"),
            *["cycle_2", "cycle_14", "bump.largest"],
            *(f"cycle_shifted_{shift}" for shift in (-2, -1, 1, 2)),
            *["distance", "nearness"],
            *names(["clock"] * reads_clock, "sin_1 cos_1 sin_2 cos_2"),
            *(COMPANION + name for name in ("ar_16", *names(shared, "median"))),
        ),
        origin_features=(
            *first,
            *names(found[3:], matches),
            *names(own, checks),
            *names(profiles, "error latest_error shape_error"),
            *["profile.movement", "weekend"],
            *names(spans, "p0 p10 p25 p50 p75 p90 p100 mean movement deviation"),
            *(f"level_{back}" for back in Design.earlier_levels),
            "zero",
            *readings,
            *(COMPANION + name for name in first + readings),
        ),
    )
