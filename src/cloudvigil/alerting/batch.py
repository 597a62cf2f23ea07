"""Alerting on a whole file: the alert stream, fed once."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd

from cloudvigil.alerting.alerts import Alerts
from cloudvigil.alerting.episodes import AlertRule
from cloudvigil.alerting.stream import AlertStream
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.per_vm import per_group
from cloudvigil.core.tables.scores import Scores
from cloudvigil.core.tables.telemetry import Data, RowKeys, Telemetry


def detect(
    model: Detector, data: Data, past: Data | None = None, rule: AlertRule | None = None
) -> tuple[Scores, Alerts]:
    """The scores and the alerts of `data`. `past` is the history that leads up to it."""
    rows, order = model.inputs.conform(data)
    history = rows.take(np.arange(0)) if past is None else model.inputs.conform(past)[0]
    names = list(dict.fromkeys(rows.entities + history.entities))
    # A VM is silent if it lags behind the whole fleet, whichever group it is in.
    latest = [part.ticks.max() for part in (rows, history) if len(part)]
    now = pd.Timestamp(max(latest)) if latest and rows.dated else None

    def call_for(vms: slice) -> Callable[[], tuple[Scores, Alerts]]:
        own = names[vms]
        return partial(_stream_once, model, rule, _only(history, own), _only(rows, own), now)

    parts, alerts = zip(*per_group(call_for, len(names)), strict=True)
    back = slice(None) if order is None else np.argsort(order)
    time = np.concatenate([part.keys.time for part in parts])[back]
    scores = Scores(
        RowKeys(rows.entities, rows.codes[back], time),
        np.concatenate([part.values for part in parts])[back],
        model.threshold,
        sum(part.imputed for part in parts),
    )
    model.warn_of_unscored(scores)
    return scores, Alerts.join(list(alerts))


def _stream_once(
    model: Detector, rule: AlertRule | None, past: Telemetry, rows: Telemetry, now: datetime | None
) -> tuple[Scores, Alerts]:
    stream = AlertStream(model, rule)
    if len(past):
        stream.catch_up(past)
    return stream.update(rows, now)


def _only(data: Telemetry, names: Sequence[str]) -> Telemetry:
    wanted = set(names)
    vms = [code for code, name in enumerate(data.entities) if name in wanted]
    if len(vms) == len(data.entities):
        return data
    rows = (np.arange(data.offsets[vm], data.offsets[vm + 1]) for vm in vms)
    return data.take(np.concatenate([np.arange(0), *rows]))
