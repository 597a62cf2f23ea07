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
    lead,
    untestable,
)
from cloudvigil.metrics import Estimate
from cloudvigil.report import Claim


def claims(studies: Studies, text: Text) -> list[Claim]:
    """Every claim, in the paper's order, and then those that its design rests on."""
    short, long = studies["short"], studies["long"]

    def lowest(key: str, jobs: Selection, kind: str) -> Claim:
        rivals = [rival.label(jobs) for rival in RIVALS]
        return text.claim(key, findings(jobs, partial(_lowest, kind)), rivals=rivals)

    def ablation(key: str, rival: Method) -> Claim:
        return text.claim(key, findings(short, partial(_ahead_of, rival)), rival=rival.label(short))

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
        (rival, steps): Condition(_log_ratio(jobs, rival, kind, steps), "clearly below")
        for rival in RIVALS
        for steps in lengths
    }
    clear = sum(all(conditions[rival, steps].is_met for rival in RIVALS) for steps in lengths)
    rival, steps = max(conditions, key=lambda key: conditions[key].effect.mean)
    return Evidence(
        list(conditions.values()),
        f"clearly lowest at {clear} of {len(lengths)} lengths; at worst "
        f"{_as_ratio(conditions[rival, steps].effect)} times the {kind.upper()} of "
        f"{rival.label(jobs)}, at {steps} steps",
    )


def _ahead_of(rival: Method, jobs: Selection) -> Evidence:
    steps = max((n for found in lengths_measured(jobs, "mse").values() for n in found), default=0)
    ratio = _log_ratio(jobs, rival, "mse", steps)
    words = f"{_as_ratio(ratio)} times the MSE of {rival.label(jobs)}"
    return Evidence([Condition(ratio, "clearly below")], words)


def _log_ratio(jobs: Selection, rival: Method, kind: str, steps: int) -> Estimate:
    def logs(method: Method) -> pd.Series:
        own = method.of(jobs)
        errors = {m: own.samples(f"{kind}/{m}/{steps}") for m in lengths_measured(own, kind)}
        if not errors:
            raise Untestable(f"{method.label(jobs)} has no results")
        found = pd.concat(errors)
        return np.log(found[found > 0])

    return lead(logs(HYBRID), logs(rival))


def _as_ratio(log_ratio: Estimate) -> str:
    mean, low, high = np.exp([log_ratio.mean, log_ratio.low, log_ratio.high])
    return f"{mean:.3f} ({low:.3f} to {high:.3f})"
