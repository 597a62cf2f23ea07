"""What a metric means: which way is bad, where it ends, and how much change matters."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal

import numpy as np
from pydantic import Field

from cloudvigil.core.errors import ConfigError, suggest
from cloudvigil.core.settings import Settings
from cloudvigil.core.tables.levels import Levels
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.core.tables.times import NANOSECONDS_PER_DAY

__all__ = ["Meaning", "meanings_of"]

_WORD = re.compile(r"%|5xx|[kKMG]i?B|[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])")
# The first kind with a word in the metric's name is its kind.
_KINDS = {
    "size": r"capacity|cores|limit|provisioned|quota|size|cached?(?! hit| miss)|buff(ers)?",
    "success": r"success\w*|availability|up|healthy|hits?|ok",
    "spare": r"idle|id|free|avail(able)?|remaining|unused|spare|headroom|credits? balance",
    "error": r"err(or)?s?|fail\w*|5xx|timeouts?|drop\w*|loss|retrans\w*|restarts?|miss(es)?|oom"
    r"|exceptions?|faults?|rejected|refused|aborted|crash\w*",
    "wait": r"\w*wait\w*|wa|steal|st|throttl\w*|pressure",
    "delay": r"latency|duration|delay|lag|rtt|(response|service|query) time|p(50|9\d+)",
    "load": r"cpu\w*|processor|gpu|mem(ory)?\w*|ram|rss|heap|swap\w*|load\d*|queue\w*|backlog"
    r"|used|usage|util\w*|busy|temp(erature)?|us|usr|sy|inodes?|filesystem|fs",
    "storage": r"disk\w*|reads?|writes?|written|iops|io|volume",
    "traffic": r"req(uest)?s?|[qrt]ps|queries|traffic|throughput|net(work)?|[rt]x|receive\w*|sent"
    r"|transmit\w*|sessions?|connections?|orders|transactions|messages|packets|workload|calls"
    r"|ops|rpm|http|visits|views|users|logins|checkouts|payments|events|bandwidth|[ie]n?gress",
}
_LEAST_SHARE = {"error": 0.01, "success": 0.01, "wait": 0.1, "delay": 0.02}
"""Of the kinds that users feel at once, the share of the range below which nothing matters."""
_PERCENT = r"%|percent\w*|pct"
_SHARE = r"util\w*|ratio|rate|fraction|share|busy|availability|up|idle|id|us|usr|sy|wa|iowait|steal"
_BARE = r"(cpu|gpu|mem|memory|ram|swap|disk|fs|filesystem)( (usage|used|user|system))?"
_STORE = r"disk\w*|fs|filesystem|storage|volume|space|inodes?|mem(ory)?\w*|ram|rss|heap|swap\w*"
_FLOW = r"busy|io|iops|reads?|writes?|queue|time|s|sec|second|throughput"
_BYTES = {"gb|gib": 1e9, "mb|mib|mbytes|mbps": 1e6, "kb|kib|kbytes|kbps": 1e3, "bytes?|bps": 1}
_LEAST_SERIOUS_BYTES_A_SECOND = 1e7


class Meaning(Settings):
    """How to read a change in one metric. Whatever is not given is inferred.

    A change is serious if it uses two thirds of the room that the metric had left before a bound,
    or if it is as large as `serious_change` or `serious_share` says.

    Examples
    --------
    >>> from cloudvigil.alerting import AlertRule
    >>> rule = AlertRule(meanings={"jobs_waiting": {"worse": "high", "serious_change": 50}})
    >>> rule.meanings["jobs_waiting"].worse
    'high'
    """

    worse: Literal["high", "low", "either"] = "either"
    """The direction in which a change does harm."""
    low: float | None = None
    """The least that the metric can be, if it has such a bound."""
    high: float | None = None
    """The most that it can be, such as 100 for a share of a capacity."""
    least_change: float = Field(default=0, ge=0)
    """A smaller change never matters. It is in the metric's own unit."""
    serious_change: float | None = Field(default=None, gt=0)
    """A change of this size deserves a warning if it lasts."""
    serious_share: float | None = Field(default=None, gt=0)
    """So does a change by this share of the usual level, as for latency and errors."""
    holds: bool = True
    """Whether a serious change stays an alert until it is undone. For a metric whose name says
    nothing, it does not unless `worse` is given."""
    fills: bool = False
    """Whether it is a store that can run out, such as disk space or memory."""

    @property
    def limit(self) -> float | None:
        """Where a forecast counts as a risk: a tenth of the range short of the harmful bound."""
        if self.low is None or self.high is None or self.worse == "either" or self.serious_share:
            return self.low if self.fills and self.worse == "low" else None
        margin = (self.high - self.low) / 10
        return self.high - margin if self.worse == "high" else self.low + margin


def meanings_of(data: Telemetry, given: Mapping[str, Meaning] | None = None) -> dict[str, Meaning]:
    """Infer each metric's meaning from its name, its unit, its range and the fleet's levels.

    Parameters
    ----------
    data : Telemetry
    given : dict of Meaning, optional
        By a metric's name or a pattern such as `disk_*`. The settings that they state win.

    Examples
    --------
    >>> import pandas as pd
    >>> import cloudvigil as cv
    >>> from cloudvigil.core.tables.meaning import meanings_of
    >>> frame = pd.DataFrame({"disk_free_pct": [31.0, 30.0], "widgets": [5.0, 7.0]})
    >>> disk, widgets = meanings_of(cv.Telemetry.from_frame(frame)).values()
    >>> disk.worse, disk.fills, disk.limit, widgets.worse
    ('low', True, 10.0, 'either')
    """
    return meanings_from(data.metrics, Levels.of(data, NANOSECONDS_PER_DAY), given or {})


def meanings_from(
    metrics: Sequence[str], levels: Levels, given: Mapping[str, Meaning]
) -> dict[str, Meaning]:
    """The same, from the levels that a model kept of its training data."""
    # The busiest VMs set the scale, so that what is much for an idle one need not matter.
    size = np.maximum(np.abs(levels.least), np.abs(levels.peak))
    scales = np.nan_to_num(np.quantile(size, 0.9, axis=0, method="higher")).tolist()
    signed = levels.least.min(axis=0) < 0
    found = {
        name: _inferred(name, *facts) for name, *facts in zip(metrics, scales, signed, strict=True)
    }
    for pattern, meaning in given.items():
        matches = [name for name in metrics if name == pattern or fnmatchcase(name, pattern)]
        if not matches:
            raise ConfigError(f"meanings: no metric {pattern!r}; {suggest(pattern, metrics)}")
        for name in matches:
            stated = meaning.model_dump(exclude_unset=True)
            found[name] |= ({"holds": True} if "worse" in stated else {}) | stated
    return {name: Meaning(**settings) for name, settings in found.items()}


def _inferred(name: str, scale: float, signed: bool) -> dict[str, Any]:
    words = " ".join(_WORD.findall(name.partition("{")[0])).lower()

    def has(pattern: str) -> bool:
        return bool(re.search(rf"(?:^| )(?:{pattern})(?: |$)", words))

    kind = next((kind for kind, pattern in _KINDS.items() if has(pattern)), "unknown")
    # A share from 0 to 1, or a count of bytes, can have the same name as a percentage.
    whole = None
    if not signed and scale <= 150 and kind != "unknown":
        if has(_PERCENT):
            whole = 100.0
        elif (has(_SHARE) and kind not in ("traffic", "delay")) or re.fullmatch(_BARE, words):
            whole = 1.0 if scale <= 1 else 100.0
    kind = "load" if kind == "storage" and whole else kind
    unit = whole or scale
    known: dict[str, Any] = {
        "low": None if signed else 0.0,
        "high": whole,
        "least_change": unit / 20,
    }

    if kind == "success" and not whole:
        return known | {"worse": "low"}
    if kind in _LEAST_SHARE:
        # Without a bound, an error count matters only beyond the most that the fleet has had.
        least = unit * _LEAST_SHARE[kind] if whole or kind == "delay" else scale
        worse = "low" if kind == "success" else "high"
        return known | {"worse": worse, "least_change": least, "serious_share": 0.3}
    if kind in ("load", "spare"):
        known |= {
            "worse": "high" if kind == "load" else "low",
            "fills": has(_STORE) and not has(_FLOW),
        }
        return known | ({} if whole or kind == "spare" else {"serious_change": scale or None})
    if kind in ("storage", "traffic"):
        bytes_in_one = next((size for pattern, size in _BYTES.items() if has(pattern)), np.inf)
        serious = max(2 * scale, _LEAST_SERIOUS_BYTES_A_SECOND / bytes_in_one)
        return known | {
            "worse": "high" if kind == "storage" else "either",
            "serious_change": serious or None,
        }
    return known | {"serious_change": scale or None, "holds": False}
