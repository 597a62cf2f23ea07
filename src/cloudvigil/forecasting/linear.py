"""A linear model for each VM, on that VM's standardised readings."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import Field

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.errors import DataWarning, listed
from cloudvigil.core.estimators.point_forecaster import PointForecaster
from cloudvigil.core.estimators.series import Series
from cloudvigil.core.per_vm import per_vm
from cloudvigil.core.saving.storage import storable
from cloudvigil.forecasting.var import Var
from cloudvigil.preprocessing import Scaler


@storable("var-host")
@dataclass(frozen=True, eq=False)
class Host:
    """What is fitted for one VM."""

    scaler: Scaler
    var: Var
    residual_deviation: Floats
    """Of the one-step residuals, in standardised units."""


class LinearForecaster(PointForecaster):
    """One VAR per VM. A VM that was not in the training data gets one from its own history."""

    max_order: int = Field(default=12, ge=1, le=500)
    """AIC chooses the order from 1 to this."""

    _hosts: dict[str, Host]

    @property
    def lags(self) -> int:
        return self.max_order + self.window

    def describe(self) -> pd.DataFrame:
        """For each VM: the `order`, the metrics `dropped` as inputs, and if it was `damped`."""
        metrics = self.inputs.metrics
        rows = [
            (name, host.var.order, [metrics[c] for c in host.var.dropped], host.var.damped)
            for name, host in self._hosts.items()
        ]
        return pd.DataFrame(rows, columns=["entity", "order", "dropped", "damped"])

    def _linear(self, standardised: Floats) -> Var:
        return Var.fit(standardised, self.max_order)

    def _remainder(self, host: Host, standardised: Floats, origins: Ints) -> Floats | float:
        """Eq 1's nonlinear part, in standardised units."""
        return 0.0

    def _learn(self, fleet: list[Series]) -> None:
        fits = per_vm(self._fit_host, [series.values for series in fleet])
        self._hosts = {series.entity: host for series, host in zip(fleet, fits, strict=True)}
        hosts = list(self.describe().itertuples())
        if dropped := [f"{name} of {host.entity!r}" for host in hosts for name in host.dropped]:
            message = f"constant or collinear, so forecast but dropped as inputs: {listed(dropped)}"
            warnings.warn(message, DataWarning, stacklevel=4)
        if damped := [repr(host.entity) for host in hosts if host.damped]:
            message = f"the linear fit of {listed(damped)} was unstable, and has been damped"
            warnings.warn(message, DataWarning, stacklevel=4)

    def _fit_host(self, values: Floats) -> Host:
        scaler = Scaler.fit(values)
        standardised = scaler.transform(values)
        var = self._linear(standardised)
        deviation = var.residuals(standardised, np.arange(var.order, len(values))).std(axis=0)
        return Host(scaler, var, deviation)

    def _predict(self, series: Series, origins: Ints) -> Floats:
        host = self._hosts.get(series.entity)
        if host is None:
            seen = max(self.context, origins[0] + 1)
            host = self._fit_host(series.values[:seen])
        standardised = host.scaler.transform(series.values)
        linear = host.var.forecast(standardised, origins, self.horizon)
        return host.scaler.inverse(linear + self._remainder(host, standardised, origins))
