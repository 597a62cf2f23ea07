"""The protocol for forecasts: fit once, then forecast from origin after origin."""

from dataclasses import replace
from time import process_time
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from cloudvigil import metrics
from cloudvigil.core.arrays import Array
from cloudvigil.core.errors import ConfigError, InputError
from cloudvigil.core.estimators.forecaster import MOST_STEPS, Forecaster
from cloudvigil.core.estimators.forecasts import Backtest
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.tables.telemetry import Telemetry, concat
from cloudvigil.experiments.general_protocols import without_annotations
from cloudvigil.experiments.protocol import Outcome, Protocol
from cloudvigil.preprocessing import Scaler, split_by_time, to_grid


class RollingOrigin(Protocol):
    """A series is one metric of one VM. Relative errors are geometric means over series."""

    role: ClassVar[type[Model]] = Forecaster

    horizon: int | None = Field(default=None, ge=1, le=MOST_STEPS)
    """In place of the model's."""
    train_share: float = Field(default=0.8, gt=0, lt=1)
    stride: int = Field(default=72, ge=1)
    """The steps between origins."""
    step: str | None = None
    """Average the readings to this step first, such as "1h"."""
    least_steps: int = Field(default=0, ge=0)
    """Shorter VMs are left out."""
    most_missing: float = Field(default=0.1, ge=0, le=1)
    """VMs with a greater share of gaps are left out. The others' gaps are filled forward."""
    most_vms: int | None = Field(default=None, ge=1)
    """Only this many of the remaining VMs, evenly spaced in name order."""
    units: Literal["own", "fraction-of-percent", "band"] = "own"
    """Errors in the data's units, in hundredths of them, or with each series' training range
    mapped to 0.1-0.9."""
    mse_at: tuple[int, ...] = ()
    """Also report each metric's MSE over this many first steps."""
    msse_at: tuple[int, ...] = ()
    """Likewise its MSSE; these are powers of two."""

    def run(self, data: Telemetry, model: Forecaster, seed: int) -> Outcome:
        model = model.clone(horizon=self.horizon or model.horizon)
        if max((0, *self.mse_at, *self.msse_at)) > model.horizon:
            raise ConfigError(f"mse_at and msse_at go beyond the horizon of {model.horizon}")
        train, test = self.split(without_annotations(data))
        started = process_time()
        backtest = model.fit(train).backtest(test, train, self.stride)
        seconds = process_time() - started

        scores = metrics.series_scores(backtest).drop(columns="mae")
        scores = scores.join(self._by_length(backtest))
        units = {"/".join(series): row.dropna().to_dict() for series, row in scores.iterrows()}
        summary = metrics.fleet_scores(scores).to_dict() | {"cpu_seconds": seconds}
        return Outcome(summary, units, _example(backtest, train))

    def for_validation(self, data: Telemetry, share: float) -> tuple[Protocol, Telemetry]:
        train, _ = split_by_time(to_grid(data, self.step), self.train_share)
        least_steps = int(self.least_steps * self.train_share)
        return self.model_copy(update={"train_share": 1 - share, "least_steps": least_steps}), train

    def split(self, data: Telemetry) -> tuple[Telemetry, Telemetry]:
        """The training and test rows of the VMs that qualify, without gaps and in `units`."""
        vms = [
            vm
            for _, vm in sorted(to_grid(data, self.step).by_entity(), key=lambda pair: pair[0])
            if len(vm) >= self.least_steps
            and np.isnan(vm.values).any(axis=1).mean() <= self.most_missing
        ]
        if not vms:
            raise InputError("no VM has `least_steps` steps with at most `most_missing` missing")
        count = min(self.most_vms or len(vms), len(vms))
        chosen = [self._in_units(vms[index * len(vms) // count]) for index in range(count)]
        return split_by_time(concat(chosen), self.train_share)

    def _in_units(self, vm: Telemetry) -> Telemetry:
        values = pd.DataFrame(vm.values).ffill().bfill().to_numpy()
        if self.units == "band":
            values = to_band(values, values[: int(self.train_share * len(values))])
        return replace(vm, values=values / 100 if self.units == "fraction-of-percent" else values)

    def _by_length(self, backtest: Backtest) -> pd.DataFrame:
        asked = [(metrics.mse, n) for n in self.mse_at] + [(metrics.msse, n) for n in self.msse_at]
        found = {
            (entity, metric): {
                f"{error.__name__}/{metric}/{steps}": error(
                    backtest.observed[rows, :steps, column], backtest.mean[rows, :steps, column]
                )
                for error, steps in asked
            }
            for code, entity in enumerate(backtest.origins.entities)
            for rows in [backtest.origins.codes == code]
            for column, metric in enumerate(backtest.metrics)
        }
        return pd.DataFrame(found).T.rename_axis(["entity", "metric"])


def to_band(values: Array, training: Array) -> Array:
    """`values` on the scale where each column of `training` runs from 0.1 to 0.9."""
    return 0.1 + 0.8 * Scaler.fit(training, "min-max").transform(values)


def _example(backtest: Backtest, train: Telemetry) -> dict[str, Array]:
    """The first VM's training rows and forecasts, for figures."""
    rows = backtest.origins.codes == 0
    return {
        "metrics": np.array(backtest.metrics, object),
        "training": train.select(backtest.origins.entities[:1]).values.astype(np.float32),
        "observed": backtest.observed[rows].astype(np.float32),
        "mean": backtest.mean[rows].astype(np.float32),
    }
