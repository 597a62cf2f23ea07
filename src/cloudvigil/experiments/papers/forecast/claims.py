"""The forecasting paper's claims, each with the rule that decides it."""

from functools import partial

import numpy as np
import pandas as pd

from cloudvigil.experiments.papers.forecast.design import (
    HYBRID,
    LAST,
    LONG,
    NETWORK,
    RELU,
    RIVALS,
    SHORT,
    VAR,
    joined,
    measures,
)
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.verdicts import Untestable, findings, lead
from cloudvigil.metrics import Estimate
from cloudvigil.report import Claim, Finding, Verdict

NO_FIGURE = "no figure survives."
CLEARLY = (
    '"Clearly" means that the 95 % interval of the log ratio excludes zero, paired by series, or '
    "by seed where there is only one series."
)


def claims(results: Results) -> list[Claim]:
    """Every claim, in the paper's order, and then those that its design rests on."""
    short, long = joined(results, SHORT), joined(results, LONG)
    lowest = f"Its error is clearly below that of {', '.join(RIVALS)} at every length. {CLEARLY}"

    def ablation(statement: str, rival: str) -> Claim:
        rule = f"Its MSE over the whole short horizon is clearly below that of {rival}. {CLEARLY}"
        found = findings(short, partial(_ahead_of, rival))
        return Claim("Design", statement, "not measured.", rule, found)

    return [
        Claim(
            "Fig 3",
            "The hybrid has the lowest MSSE at each of five lengths.",
            NO_FIGURE,
            lowest,
            findings(long, partial(_lowest, "msse")),
        ),
        Claim(
            "Fig 4, Tables 4-6",
            "The hybrid has the lowest MSE from half an hour to two hours ahead.",
            'gains of 88.78, 78.06 and 64.71 % and "accuracies" of 91, 83 and 65 %, all undefined.',
            lowest,
            findings(short, partial(_lowest, "mse")),
        ),
        Claim(
            "Out of sample",
            "The hybrid has the lowest MSE at 80, 200 and 400 steps.",
            NO_FIGURE,
            lowest,
            findings(long, partial(_lowest, "mse")),
        ),
        Claim(
            "Fig 5-7",
            "Google's load is much noisier than that of the Unix hosts.",
            NO_FIGURE,
            "It needs Dinda's traces.",
            [Finding("Dinda's traces", Verdict.UNTESTABLE, "the traces were not available")],
        ),
        ablation("The network adds to the VAR.", VAR),
        ablation("The VAR adds to the network.", NETWORK),
        ablation("SPOCU does better than ReLU.", RELU),
        ablation("The hybrid does better than repeating the last value.", LAST),
    ]


def _lowest(kind: str, jobs: Selection) -> tuple[bool, str]:
    lengths = sorted({steps for found in measures(jobs, kind).values() for steps in found})
    if not lengths:
        raise Untestable(f"{kind.upper()} was not measured")
    ratios = {(rival, n): _log_ratio(jobs, rival, kind, n) for rival in RIVALS for n in lengths}
    clear = sum(all(ratios[rival, n].high < 0 for rival in RIVALS) for n in lengths)
    rival, steps = max(ratios, key=lambda key: ratios[key].mean)
    return clear == len(lengths), (
        f"clearly lowest at {clear} of {len(lengths)} lengths; at worst "
        f"{_as_ratio(ratios[rival, steps])} times the {kind.upper()} of {rival}, at {steps} steps"
    )


def _ahead_of(rival: str, jobs: Selection) -> tuple[bool, str]:
    steps = max((n for found in measures(jobs, "mse").values() for n in found), default=0)
    ratio = _log_ratio(jobs, rival, "mse", steps)
    return ratio.high < 0, f"{_as_ratio(ratio)} times the MSE of {rival}"


def _log_ratio(jobs: Selection, rival: str, kind: str, steps: int) -> Estimate:
    def logs(model: str) -> pd.Series:
        chosen = jobs.where(model=model)
        errors = {m: chosen.samples(f"{kind}/{m}/{steps}") for m in measures(chosen, kind)}
        if not errors:
            raise Untestable(f"{model} has no results")
        found = pd.concat(errors)
        return np.log(found[found > 0])

    return lead(logs(HYBRID), logs(rival))


def _as_ratio(log_ratio: Estimate) -> str:
    mean, low, high = np.exp([log_ratio.mean, log_ratio.low, log_ratio.high])
    return f"{mean:.3f} ({low:.3f} to {high:.3f})"
