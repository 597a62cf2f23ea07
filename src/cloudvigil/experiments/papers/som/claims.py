"""The effects that decide the SOM paper's claims. Their words are in text.yaml."""

from functools import partial

import numpy as np

from cloudvigil.experiments.papers.som.protocols import DISK_FAULT, MAIN_FAULTS
from cloudvigil.experiments.papers.som.studies import (
    DA_SOM,
    GLOBAL,
    K_NN,
    MANY_CENTRES,
    PER_DOMAIN,
    PER_VM,
    RIVALS,
    SWEEPS,
    Sweep,
    sensitivity,
)
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Method, Studies
from cloudvigil.experiments.text import Text
from cloudvigil.experiments.verdicts import (
    Condition,
    Evidence,
    Test,
    Untestable,
    findings,
    lead,
    measured,
    without_interval,
)
from cloudvigil.report import Claim, Finding

SMALL = 0.02
"""A change in accuracy or AUC below this is "barely" one."""
TOLERATED = 0.05
"""The loss of AUC or recall that still counts as detecting well."""
CHECKED_FALSE_ALARM_RATES = np.array([0.01, 0.02, 0.05, 0.1, 0.2])


def claims(studies: Studies, text: Text) -> list[Claim]:
    """Every claim, in the paper's order."""

    def main_faults(sweep: Sweep) -> Claim:
        found = findings(studies[sweep.key], partial(_trend, sweep, ""))
        return text.claim("trend" if sweep.best else "no-trend", found, sweep=sweep, small=SMALL)

    def disk_hog(sweep: Sweep, test: Test) -> list[Finding]:
        blind = findings(studies[sweep.key], test, ", no disk metric")
        return blind + findings(studies[sweep.with_disk], test, ", with it")

    def cost(key: str, metric: str, rival: Method, least: float) -> Claim:
        found = findings(studies["cost"], partial(_cheaper, metric, rival, least))
        return text.claim(key, found, rival=rival.label(studies["cost"]), least=least)

    def domains(rival: Method, least: float) -> list[Finding]:
        test = partial(_domains_ahead, rival, least)
        injected = findings(studies["domains"], partial(test, "roc_auc"))
        return injected + findings(studies["real-domains"], partial(test, "vus_pr"))

    contaminated = findings(DA_SOM.of(studies["contamination"]), _tolerates_faults)
    return [
        *map(main_faults, SWEEPS),
        text.claim("disk-hog", disk_hog(SWEEPS[0], _finds_the_disk_hog), tolerated=TOLERATED),
        *[
            text.claim("disk-trend", disk_hog(s, partial(_trend, s, f"/{DISK_FAULT}")), sweep=s)
            for s in SWEEPS
        ],
        text.claim("most-sensitive", findings(studies["baselines"], _most_sensitive)),
        text.claim("leak-hardest", findings(studies["baselines"], _leak_is_hardest)),
        cost("scores-faster-than-k-nn", "score_seconds", K_NN, 3),
        cost("scores-as-fast-as-k-means", "score_seconds", MANY_CENTRES, 0.5),
        cost("trains-faster-than-k-means", "fit_seconds", MANY_CENTRES, 1),
        text.claim("contamination", contaminated, tolerated=TOLERATED),
        text.claim("domains-beat-one-map", domains(GLOBAL, 0)),
        text.claim("domains-match-own-maps", domains(PER_VM, -SMALL), small=SMALL),
    ]


def _trend(sweep: Sweep, fault: str, jobs: Selection) -> Evidence:
    at = {value: DA_SOM.of(jobs).where(**{sweep.key: value}) for value in jobs.levels(sweep.key)}
    values = {value: own.by_seed(f"accuracy{fault}") for value, own in at.items()}
    means = {value: measured(by_seed) for value, by_seed in values.items()}
    if len(values) < 2 or sweep.best not in (None, *values):
        raise Untestable("the sweep lacks the values to compare")
    if sweep.best is None:
        worst, *_, best = sorted(means, key=lambda value: means[value].mean)
        ours = f"from {means[worst]} at {worst} to {means[best]} at {best}"
        return Evidence([Condition(lead(values[best], values[worst]), "below", SMALL)], ours)
    least = min(values)
    gain = lead(values[sweep.best], values[least])
    leads = [lead(other, values[sweep.best]) for other in values.values()]
    unbeaten = [Condition(other, "not clearly above") for other in leads]
    auc_gain = lead(*(at[value].by_seed(f"roc_auc{fault}") for value in (sweep.best, least)))
    return Evidence(
        [Condition(gain, "clearly above"), Condition(gain, "at least", SMALL), *unbeaten],
        f"{means[sweep.best]} at {sweep.best:g}, {means[least]} at {least:g}; "
        f"lead {gain:+.3f} (in AUC, {auc_gain:+.3f})",
    )


def _finds_the_disk_hog(jobs: Selection) -> Evidence:
    jobs = DA_SOM.of(jobs).where(size=13)
    disk, main = jobs.by_seed(f"roc_auc/{DISK_FAULT}"), jobs.by_seed("roc_auc")
    ours = f"AUC {measured(disk)}, against {measured(main)} on the main faults"
    return Evidence([Condition(lead(disk, main), "above", -TOLERATED)], ours)


def _most_sensitive(jobs: Selection) -> Evidence:
    auc = {method: method.of(jobs).by_seed("roc_auc") for method in (DA_SOM, *RIVALS)}
    rival = max(RIVALS, key=lambda method: measured(auc[method]).mean)
    gain = lead(auc[DA_SOM], auc[rival])
    ours, *theirs = [sensitivity(m.of(jobs), CHECKED_FALSE_ALARM_RATES).mean(axis=0) for m in auc]
    leads = (ours - np.max(theirs, axis=0)).ravel()
    points = [Condition(without_interval(point), "at least") for point in leads]
    return Evidence(
        [Condition(gain, "clearly above"), *points],
        f"AUC {measured(auc[DA_SOM])}, {gain:+.3f} against the best rival, {rival.label(jobs)}; "
        f"most sensitive at {sum(point.is_met for point in points)} of {len(points)} points",
    )


def _leak_is_hardest(jobs: Selection) -> Evidence:
    conditions, parts = [], []
    for method in (DA_SOM, *RIVALS):
        leak, *hogs = [method.of(jobs).by_seed(f"roc_auc/{fault}") for fault in MAIN_FAULTS]
        gaps = [lead(hog, leak) for hog in hogs]
        conditions += [Condition(gap, "clearly above") for gap in gaps]
        parts.append(f"{method.label(jobs)} {min(gaps, key=lambda gap: gap.mean):+.3f}")
    return Evidence(conditions, "AUC of the harder hog minus the leak's: " + ", ".join(parts))


def _cheaper(metric: str, rival: Method, least: float, jobs: Selection) -> Evidence:
    size = max(jobs.levels("training_samples"))
    ours, theirs = (m.of(jobs).where(training_samples=size) for m in (DA_SOM, rival))
    ratio = measured(theirs.by_seed(metric) / ours.by_seed(metric))
    words = f"{rival.label(jobs)} takes {ratio:.2f} times as long at {size:,} samples"
    return Evidence([Condition(ratio, "clearly above", least)], words)


def _tolerates_faults(jobs: Selection) -> Evidence:
    most = max(jobs.levels("contamination"))
    if not most:
        raise Untestable("no contamination was tried")
    clean, dirty = (jobs.where(contamination=c).by_seed("recall_at_1pc") for c in (0, most))
    ours = f"{measured(clean)} on clean data, {measured(dirty)} with {most * 100:g} % faulty rows"
    return Evidence([Condition(lead(clean, dirty), "below", TOLERATED)], ours)


def _domains_ahead(rival: Method, least: float, metric: str, jobs: Selection) -> Evidence:
    ours, theirs = (method.of(jobs).samples(metric) for method in (PER_DOMAIN, rival))
    gain, name = lead(ours, theirs), "VUS-PR" if metric == "vus_pr" else "AUC"
    words = f"{name} {ours.mean():.3f} against {theirs.mean():.3f}; lead {gain:+.3f}"
    return Evidence([Condition(gain, "clearly above", least)], words)
