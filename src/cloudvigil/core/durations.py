"""Durations as Prometheus spells them, and times as its API takes them."""

import re
from typing import Annotated, Any

import pandas as pd
from pydantic import BeforeValidator, Field

from cloudvigil.core.errors import ConfigError

MILLISECOND, SECOND = 10**6, 10**9

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = r"(\d+(?:\.\d+)?)(ms|[smhdw])"
DURATION = re.compile(f"(?:{_PART})+")


def seconds(duration: Any) -> float:
    """From text such as `90s` or `1h30m`, or from a number of seconds."""
    text = str(duration)
    if DURATION.fullmatch(text):
        return sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, text))
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise ConfigError(f"{text!r:.40} is no duration; write one such as 30s, 5m, 12h or 7d")
    return float(text)


Duration = Annotated[float, BeforeValidator(seconds), Field(le=3650 * _UNITS["d"])]
"""In seconds."""


def ticks(duration: float) -> int:
    """Seconds as nanoseconds, in the whole milliseconds that Prometheus counts."""
    return round(duration * 1000) * MILLISECOND


def iso(tick: int) -> str:
    """A time in RFC 3339."""
    return f"{pd.Timestamp(tick).floor('ms').isoformat()}Z"
