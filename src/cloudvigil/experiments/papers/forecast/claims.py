"""The effects that decide the forecasting paper's claims. Their words are in text.yaml."""

from functools import partial

import numpy as np
import pandas as pd

from cloudvigil.experiments.papers.forecast.studies import (
    HYBRID,
    LAST,
    NETWORK,
    RELU,
    RIVALS,
    VAR,
    lengths_measured,
)
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Method, Studies
from cloudvigil.experiments.text import Text
from cloudvigil.experiments.verdicts import (
    Condition,
    Evidence,
    Untestable,
    findings,
    measured,
    untestable,
)
from cloudvigil.metrics import Estimate
from cloudvigil.report import Claim

MARGIN = 0.05
"""In the log ratio of two errors, so about 5 %."""


def claims(studies: Studies, text: Text) -> list[Claim]:
    """Every claim, in the paper's order, and then those that its design rests on."""
    short, long = studies["short"], studies["long"]

    def lowest(key: str, jobs: Selection, kind: str) -> Claim:
        rivals = [rival.label(jobs) for rival in RIVALS]
        return text.claim(key, findings(jobs, partial(_lowest, kind)), rivals=rivals, margin=MARGIN)

    def ablation(key: str, rival: Method) -> Claim:
        found = findings(short, partial(_ahead_of, rival))
        return text.claim(key, found, rival=rival.label(short), margin=MARGIN)

    return [
        lowest("mean-load", long, "msse"),
        lowest("two-hours", short, "mse"),
        lowest("out-of-sample", long, "mse"),
        text.claim("noise", [untestable("the traces were not available", "Dinda's traces")]),
        ablation("network-adds", VAR),
        ablation("var-adds", NETWORK),
        ablation("spocu", RELU),
        ablation("last-value", LAST),
    ]


def _lowest(kind: str, jobs: Selection) -> Evidence:
    lengths = sorted({steps for found in lengths_measured(jobs, kind).values() for steps in found})
    if not lengths:
        raise Untestable(f"{kind.upper()} was not measured")
    conditions = {
        (rival, steps): Condition(_log_ratio(jobs, rival, kind, steps), "positive", margin=MARGIN)
        for rival in RIVALS
        for steps in lengths
    }
    clear = sum(all(conditions[rival, steps].is_confirmed for rival in RIVALS) for steps in lengths)
    rival, steps = min(conditions, key=lambda key: conditions[key].effect.mean)
    return Evidence(
        list(conditions.values()),
        f"clearly lowest at {clear} of {len(lengths)} lengths; at worst "
        f"{_as_ratio(conditions[rival, steps].effect)} times the {kind.upper()} of "
        f"{rival.label(jobs)}, at {steps} steps",
        _obstacle(jobs),
    )


def _ahead_of(rival: Method, jobs: Selection) -> Evidence:
    steps = max((n for found in lengths_measured(jobs, "mse").values() for n in found), default=0)
    ratio = _log_ratio(jobs, rival, "mse", steps)
    words = f"{_as_ratio(ratio)} times the MSE of {rival.label(jobs)}"
    return Evidence([Condition(ratio, "positive", margin=MARGIN)], words, _obstacle(jobs))


def _obstacle(jobs: Selection) -> str:
    hosts = {_host(series) for series in HYBRID.of(jobs).by_unit("coverage").index}
    return "" if len(hosts) > 1 else "a single host decides nothing"


def _host(series: object) -> str:
    """A series is called `host/metric`. Where there is only one, seeds take the hosts' place."""
    return str(series).rsplit("/", 1)[0]


def _log_ratio(jobs: Selection, rival: Method, kind: str, steps: int) -> Estimate:
    """The rival's error over the hybrid's, paired by host, since its metrics move together."""

    def logs(method: Method) -> pd.Series:
        own = method.of(jobs)
        errors = {m: own.samples(f"{kind}/{m}/{steps}") for m in lengths_measured(own, kind)}
        if not errors:
            raise Untestable(f"{method.label(jobs)} has no results")
        found = pd.concat(errors)
        return np.log(found[found > 0])

    by_series = logs(rival) - logs(HYBRID)
    hosts = [_host(series) for _, series in by_series.index]
    return measured(by_series.groupby(np.array(hosts)).mean())


def _as_ratio(log_ratio: Estimate) -> str:
    """The hybrid's error over the rival's."""
    mean, low, high = np.exp([-log_ratio.mean, -log_ratio.high, -log_ratio.low])
    return f"{mean:.3f} ({low:.3f} to {high:.3f})"
