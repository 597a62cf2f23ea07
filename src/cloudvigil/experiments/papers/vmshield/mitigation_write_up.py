"""The closed-loop experiment's section and claims. The paper does not test its controller."""

from functools import partial

import numpy as np
import pandas as pd

from cloudvigil.core.plots import literal, new_figure
from cloudvigil.experiments.papers.vmshield.mitigation import CONSTANT
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.summaries import INTERVALS
from cloudvigil.experiments.verdicts import Untestable, findings, lead, measured
from cloudvigil.metrics import estimate
from cloudvigil.report import Block, Chart, Claim, Finding, Section, Table
from cloudvigil.vmshield import Response

EXPERIMENT = "mitigation"

_NOT_MEASURED = "asserted, but not measured."
_HEADINGS = {
    "damage_prevented": "Damage prevented %",
    "contained": "Attacks contained %",
    "ticks_to_contain": "Ticks to contain",
    "disruption": "Healthy work lost %",
    "bystander_disruption": "On VMs never attacked %",
    "disruption_under_attack": "Work lost under attack %",
}
_METHOD = (
    "The fitted detector scores a simulated fleet a tick at a time, a policy acts, and the action "
    "cuts both the attack and the VM's own work from the next tick's telemetry. Every policy meets "
    "the same attacks, and every second VM gets none. A fixed threshold quarantines a VM while its "
    "threat is above 0.5; held, it releases as the controller does. How much an action stops is "
    "our invention, so it is varied: the world 'assumed' shares the controller's own figures, in "
    "'weak' every action does less, and in 'by-attack' an action helps only against some attacks."
)


def sections(results: Results) -> list[Section]:
    """The table and a picture of one run, for each data set and detector."""
    jobs, blocks = results.of(EXPERIMENT), list[Block]()
    for dataset in jobs.datasets:
        for model in jobs.levels("model"):
            if own := jobs.where(dataset=dataset, model=model):
                blocks += [_table(own, f"{model} on {dataset}"), _timeline(own)]
    return [Section("Mitigation in a closed loop", [_METHOD, *blocks])] if blocks else []


def claims(results: Results) -> list[Claim]:
    """Judged with the first detector, in each world."""
    jobs = results.of(EXPERIMENT)
    jobs = jobs.where(model=next(iter(jobs.levels("model")), None))

    def in_each_world(test: partial[tuple[bool, str]]) -> list[Finding]:
        return [
            found
            for world in _levels(jobs, 1) or ["any"]
            for found in findings(jobs, partial(test, world), f", {world} world")
        ]

    rule = "It prevents clearly over half the damage, and costs clearly under 5 % of healthy work."
    return [
        Claim(
            "Eq 63-77 as printed",
            "The controller contains attacks and spares healthy VMs.",
            _NOT_MEASURED,
            rule,
            in_each_world(partial(_protects, "printed")),
        ),
        Claim(
            "Eq 63-77 corrected",
            "The controller contains attacks and spares healthy VMs.",
            _NOT_MEASURED,
            rule,
            in_each_world(partial(_protects, "controller")),
        ),
        Claim(
            "Eq 66-73",
            "Graded, adaptive actions beat quarantine at a fixed threshold.",
            _NOT_MEASURED,
            "Against a fixed threshold that releases as it does, it is clearly better in damage "
            "prevented or in healthy work lost, and on average no worse in the other.",
            in_each_world(partial(_beats, "fixed-threshold-held")),
        ),
    ]


def _protects(policy: str, world: str, jobs: Selection) -> tuple[bool, str]:
    prevented, lost = map(measured, _percentages(jobs, world, policy))
    holds = prevented.low > 50 and lost.high < 5
    return holds, f"{prevented:.0f} % of the damage prevented; {lost:.1f} % of healthy work lost"


def _beats(rival: str, world: str, jobs: Selection) -> tuple[bool, str]:
    ours, theirs = (_percentages(jobs, world, policy) for policy in ("controller", rival))
    prevented, lost = map(lead, ours, theirs)
    better, worse = prevented.low > 0 or lost.high < 0, prevented.mean < 0 or lost.mean > 0
    words = f"{prevented:+.1f} points of damage prevented; {lost:+.1f} of healthy work lost"
    return better and not worse, words


def _percentages(jobs: Selection, world: str, policy: str) -> list[pd.Series]:
    if policy not in _levels(jobs, 2):
        raise Untestable(f"the policy {policy} was not run")
    return [100 * jobs.by_seed(f"{m}/{world}/{policy}") for m in ("damage_prevented", "disruption")]


def _levels(jobs: Selection, part: int) -> list[str]:
    """The worlds (1) or the policies (2)."""
    return list(dict.fromkeys(metric.split("/", 2)[part] for metric in jobs.metrics))


def _table(jobs: Selection, title: str) -> Table:
    def cell(metric: str, heading: str) -> str:
        return f"{estimate(jobs.by_seed(metric) * (100 if heading.endswith('%') else 1)):.1f}"

    rows = [
        {"World": world, "Policy": policy}
        | {heading: cell(f"{key}/{world}/{policy}", heading) for key, heading in _HEADINGS.items()}
        for world in _levels(jobs, 1)
        for policy in _levels(jobs, 2)
    ]
    caption = (
        f"Policies acting on {title}. An attack is contained once half of it is stopped; one that "
        f"never is counts with its whole length. {INTERVALS}"
    )
    return Table(f"mitigation-{title}", caption, pd.DataFrame(rows))


def _timeline(jobs: Selection) -> Chart:
    from matplotlib.colors import ListedColormap

    world, policies = _levels(jobs, 1)[0], [p for p in _levels(jobs, 2) if p not in CONSTANT]
    size = (10, 1.7 * (len(policies) + 1))
    figure, axes = new_figure(len(policies) + 1, size=size, sharex=True, sharey=True)
    style = {"aspect": "auto", "interpolation": "nearest", "vmin": 0}
    image = axes[0, 0].imshow(jobs.raw("severity")[0].T, cmap="Greys", vmax=1, **style)
    figure.colorbar(image, ax=axes[0, 0], label="severity", pad=0.01, aspect=5)
    colours = ListedColormap(["white", "#56B4E9", "#F0E442", "#E69F00", "#D55E00"])
    for panel, policy in zip(axes[1:, 0], policies, strict=True):
        actions = jobs.raw(f"actions/{world}/{policy}")[0].T
        image = panel.imshow(actions + 0.5, cmap=colours, vmax=len(Response), **style)
    bar = figure.colorbar(image, ax=axes[1:, 0], pad=0.01)
    bar.set_ticks(np.add(list(Response), 0.5).tolist(), labels=list(map(str, Response)))
    for panel, title in zip(axes[:, 0], ["attacks", *policies], strict=True):
        panel.set_title(literal(title), fontsize=10)
        panel.set_ylabel("VM")
        panel.grid(False)
    panel.set_xlabel("tick")
    caption = f"The first seed's attacks, and each policy's actions in the {world} world."
    return Chart(caption, figure)
