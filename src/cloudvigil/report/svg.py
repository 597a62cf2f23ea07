"""Pieces of SVG, for reports with so many charts that matplotlib would take seconds."""

import re
from html import escape

import numpy as np

from cloudvigil.core.arrays import Floats


def extremes(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """About a place for each pixel, with the least and the greatest `y` there: peaks are kept."""
    starts = np.unique(x.astype(int), return_index=True)[1]
    return x[starts], np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)


def path(x: Floats, y: Floats) -> str:
    """A line that breaks where `y` is NaN."""
    known = ~np.isnan(y)
    moves = np.where(np.append(False, known[:-1]), "L", "M")[known].tolist()
    return "".join(map("{}{:.1f} {:.1f}".format, moves, x[known].tolist(), y[known].tolist()))


def text(x: float, y: float, words: str, style: str = "") -> str:
    """A label. It stays text, whatever it holds."""
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escaped(words)}</text>'


def escaped(words: str) -> str:
    """For an element or an attribute. XML has no way to write control characters."""
    return escape(re.sub(r"[\x00-\x1f]", "?", words))


def shortened(words: str, letters: int) -> str:
    """Without its middle, if it is too long: names differ most at their ends."""
    half = letters // 2
    return words if len(words) <= letters else f"{words[: half - 1]}…{words[-half:]}"
