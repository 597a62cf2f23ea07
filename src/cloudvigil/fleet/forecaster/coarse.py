"""Long horizons: forecast the means of blocks of rows, then put the peaks within blocks back."""

import math
from dataclasses import replace

import numpy as np

from cloudvigil.core.arrays import Floats
from cloudvigil.core.estimators.series import Series
from cloudvigil.core.tables.steps import round_multiples
from cloudvigil.fleet.forecaster.past import middle

_LEAST_BLOCKS = 24
_HOUR, _DAY = 3600 * 10**9, 86_400 * 10**9
_EARLIER_BLOCKS, _LEAST_EARLIER_BLOCKS = 28, 3


def block_size(horizon: int, most_steps: int, duration: int, rows: float = math.inf) -> int:
    """The rows in a block: a round time that brings the horizon within `most_steps` blocks.

    It is smaller where a history of so many `rows` would give too few blocks.
    """
    wanted = math.ceil(horizon / most_steps)
    sizes = round_multiples(duration, wanted)
    return max(size for size in sizes if size == 1 or size * _LEAST_BLOCKS <= rows)


def block_means(series: Series, size: int) -> Series:
    """A row for every `size` rows. The last block ends on the last row."""
    skipped = len(series) % size
    means = series.values[skipped:].reshape(len(series) // size, size, -1).mean(axis=1)
    start = series.start + (skipped + size // 2) * series.step
    return replace(series, readings=means, start=start, step=size * series.step)


def with_detail(
    series: Series, means: Floats, ahead: Floats, size: int, duration: int, tail: float
) -> Floats:
    """`STATISTICS` by rows by metrics, from the same `ahead` of the series' block `means`.

    Each block takes its course from the few earlier ones, at the same time of day, whose means
    moved most like its own. What those do not share widens the interval.
    """
    known, metrics = means.shape
    period = _period(size * duration, known)
    known = min(known, _EARLIER_BLOCKS * period + 1)
    paths = np.concatenate(
        [np.broadcast_to(means[-known:], (2, known, metrics)), ahead[:2]], axis=1
    )
    smooth = _interpolated(paths, size)
    detail = series.values[-known * size :].reshape(known, size, metrics) - smooth[1, :known]

    blocks = np.arange(known, paths.shape[1])
    turns = (blocks - known) // period + 1
    earlier = blocks[:, None] - period * (turns[:, None] + np.arange((known - 1) // period))
    moves = np.diff(paths[1], axis=0, prepend=paths[1, :1], append=paths[1, -1:])
    unlike = sum(np.abs(moves[earlier + side] - moves[blocks + side, None]) for side in (0, 1))
    count = 5 if earlier.shape[1] >= 21 else _LEAST_EARLIER_BLOCKS
    chosen = np.take_along_axis(earlier[..., None], np.argsort(unlike, 1, "stable")[:, :count], 1)
    # Blocks by metrics by rows by earlier blocks.
    courses = np.sort(detail[chosen, :, np.arange(metrics)].transpose(0, 2, 3, 1))

    usual = middle(courses)
    # Only what stands well out of the noise is kept, or the median would reach limits too soon.
    disagreement = middle(np.sort(np.abs(courses - usual[..., None])))
    noise = np.median(courses.std(axis=-1, ddof=1), axis=-1, keepdims=True)
    shared = np.where(np.abs(usual) > 3 * np.maximum(disagreement, noise), usual, 0)
    rest = (courses - shared[..., None]).reshape(len(blocks), metrics, -1)
    low, centre, high = np.quantile(rest, [tail, 0.5, 1 - tail], axis=-1, method="weibull")[
        :, :, None
    ]

    mean, median = smooth[:, known:] + shared.transpose(0, 2, 1)
    median += centre
    below, above = _interpolated(np.abs(ahead[2:] - ahead[1]), size)
    ends = median - np.hypot(below, centre - low), median + np.hypot(above, high - centre)
    return np.stack([mean, median, *ends]).reshape(4, -1, metrics)


def _period(block: int, known: int) -> int:
    """The blocks in a day, or failing that in an hour, if enough of them are known; else 1."""
    fitting = [cycle // block for cycle in (_DAY, _HOUR) if cycle % block == 0]
    return next((blocks for blocks in fitting if known > _LEAST_EARLIER_BLOCKS * blocks), 1)


def _interpolated(paths: Floats, size: int) -> Floats:
    """Paths by blocks by rows by metrics, on straight lines between the blocks' middles."""
    offsets = ((np.arange(size) + 0.5) / size - 0.5)[:, None]
    moves = np.diff(paths, axis=1, prepend=paths[:, :1], append=paths[:, -1:])[:, :, None]
    return paths[:, :, None] + offsets * np.where(offsets < 0, moves[:, :-1], moves[:, 1:])
