"""Latency by stage, and throughput against load: Fig 26, and what stands in for Fig 27."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import process_time
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.experiments.protocol import Outcome, Protocol
from cloudvigil.vmshield import VMShield
from cloudvigil.vmshield.encoder import trailing


class Cost(Protocol):
    """Median CPU times on one thread. A tick takes a new row of each VM through all four stages."""

    role: ClassVar[type[Model]] = VMShield

    fleets: tuple[Annotated[int, Field(ge=1, le=100_000)], ...] = (1, 10, 100, 1000)
    """Numbers of VMs, which are copies of the data's."""
    ticks: int = Field(default=20, ge=1)

    def run(self, data: Telemetry, model: VMShield, seed: int) -> Outcome:
        rows = model.window + self.ticks
        if data.lengths.min() < rows:
            raise InputError(f"timing needs {rows} rows of every VM")
        model.fit(data, "label")
        latest = replace(data, annotations={}).last(rows)
        metrics = {f"{vms}/tick_seconds": self._tick(model, latest, vms) for vms in self.fleets}
        for stage, work in _stages(model, latest.select(latest.entities[:1])).items():
            metrics[f"{stage}/stage_seconds"] = _median_seconds([work] * self.ticks)
        return Outcome(metrics)

    def _tick(self, model: VMShield, data: Telemetry, vms: int) -> float:
        fleet, stream = copies(data, vms), model.stream()
        stream.update(fleet.take(fleet.positions < model.window))
        ticks = [fleet.take(fleet.positions == model.window + tick) for tick in range(self.ticks)]
        return _median_seconds([partial(stream.decide, tick) for tick in ticks])


def copies(data: Telemetry, vms: int) -> Telemetry:
    """A fleet of this many VMs, made by repeating those of `data`, which are equally long."""
    length = int(data.lengths[0])
    rows = np.arange(vms * length) % len(data)
    names = (*data.entities, *(f"copy {vm}" for vm in range(len(data.entities), vms)))[:vms]
    return data._with_rows(rows, names, np.full(vms, length))


def _stages(model: VMShield, one_vm: Telemetry) -> dict[str, Callable[[], object]]:
    """Each stage's own work for the VM's last row."""
    encoder, reader, controller = model.encoder, model._reader, model.dmc.clone()
    data = model.inputs.batch(model.inputs.conform(one_vm)[0], model.window).data
    rows, ends = encoder.rows(data), np.array([len(data) - 1])
    needed, reading = trailing(ends, reader.tokens)[0], reader.read(rows, ends)
    stages: dict[str, Callable[[], object]] = {
        "encoder": lambda: encoder.encode(encoder.rows(data), needed)
    }
    if model.clusters:
        stages["clustering"] = partial(model.clusters.assign, encoder.encode(rows, needed)[0])
    if classifier := model.classifier:
        stages["classifier"] = lambda: classifier.probability(
            reading.sequences, reader.table(rows, ends, reading) if model.boost_inputs else None
        )
    return stages | {"controller": partial(controller.act, [0.9])}


def _median_seconds(calls: list[Callable[[], object]]) -> float:
    seconds = []
    for call in calls:
        started = process_time()
        call()
        seconds.append(process_time() - started)
    return float(np.median(seconds))
