"""Amazon's pretrained Chronos-2 (Ansari et al., 2025). It needs the `chronos` extra."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from pydantic import Field

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.errors import CloudvigilError, InputError
from cloudvigil.core.estimators.forecaster import Forecaster
from cloudvigil.core.estimators.series import Series
from cloudvigil.core.saving.registry import register
from cloudvigil.nn.device import Device, choose_device, seeded

# Taking in its outer quantiles too gives a mean with a larger squared error.
_DECILES = np.arange(1, 10) / 10


@register("chronos-2")
class Chronos2(Forecaster):
    """Amazon's pretrained Chronos-2, which forecasts a VM's metrics jointly, with no training.

    The mean is that of its deciles. It needs the `chronos` extra.

    References
    ----------
    Ansari et al., "Chronos-2: From Univariate to Universal Forecasting", 2025.

    Examples
    --------
    Its weights are downloaded at the first forecast.

    >>> import cloudvigil as cv
    >>> model = cv.create("chronos-2", history=512)
    >>> model.checkpoint, model.reach
    ('amazon/chronos-2', 512)
    """

    window: int = Field(default=8, ge=1, le=8192)
    """The fewest rows to forecast from."""
    history: int = Field(default=2048, ge=16, le=8192)
    """The most rows that it reads."""
    checkpoint: str = "amazon/chronos-2"
    """A name on Hugging Face, downloaded at the first forecast, or a folder."""
    device: Device = "auto"
    """Where the network runs. "auto" is CUDA where there is one, and otherwise the CPU."""

    @property
    def reach(self) -> int:
        return max(self.history, self.window)

    def _learn(self, fleet: list[Series]) -> None:
        _require_extra()

    def _forecast(self, series: Series, origins: Ints) -> Floats:
        pipeline = load_pipeline(self.checkpoint, str(choose_device(self.device)))
        # It masks missing readings itself.
        pasts = [series.readings[max(0, last + 1 - self.history) : last + 1].T for last in origins]
        with seeded(self.seed, self.device):
            found = pipeline.predict(pasts, self.horizon, batch_size=8)
        quantiles = np.stack(found).transpose(0, 3, 1, 2).astype(float)
        levels, wanted = pipeline.quantiles, (0.5, *self.tails, *_DECILES)
        weights = [np.interp(wanted, levels, unit) for unit in np.eye(len(levels))]
        median, lower, upper, *deciles = np.moveaxis(quantiles @ weights, -1, 0)
        return np.stack([np.mean(deciles, axis=0), median, lower, upper])


@cache
def load_pipeline(checkpoint: str, device: str) -> Any:
    """The model, loaded once per process."""
    _require_extra()
    from chronos import Chronos2Model, Chronos2Pipeline

    try:
        with seeded(0, "cpu"):
            model = Chronos2Model.from_pretrained(checkpoint, use_safetensors=True)
    except (OSError, ValueError, AssertionError) as error:
        raise InputError(f"cannot load Chronos-2 from {checkpoint!r}: {error}") from error
    return Chronos2Pipeline(model.to(device))


def _require_extra() -> None:
    if find_spec("chronos") is None:
        raise CloudvigilError("Chronos-2 needs an extra: pip install 'cloudvigil[chronos]'")
