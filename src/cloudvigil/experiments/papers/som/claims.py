"""The effects that decide the SOM paper's claims. Their words are in text.yaml."""

from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd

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
    SHARE,
    Condition,
    Evidence,
    Test,
    Untestable,
    findings,
    lead,
    measured,
    saturated,
)
from cloudvigil.report import Claim

MARGIN = 0.02
"""A difference in AUC, VUS-PR or sensitivity that is too small to matter."""
GOOD_AUC = 0.9
TOLERATED_RECALL = 0.05
FALSE_ALARM_RATES = np.array([0.01, 0.02, 0.05, 0.1, 0.2])


def claims(studies: Studies, text: Text) -> list[Claim]:
    """Every claim, in the paper's order."""

    def claim(key: str, study: str, test: Test, **values: object) -> Claim:
        return text.claim(key, findings(studies[study], test), margin=MARGIN, **values)

    def main_faults(sweep: Sweep) -> Claim:
        key = "trend" if sweep.best else "no-trend"
        return claim(key, sweep.key, partial(_trend, sweep, "roc_auc"), sweep=sweep)

    def disk_hog(disk: bool) -> list[Claim]:
        """The paper's model reads no disk metric, so the claims with one are ours."""
        study = {sweep: sweep.with_disk if disk else sweep.key for sweep in SWEEPS}
        found = [claim("disk-hog", study[SWEEPS[0]], _finds_the_disk_hog, disk=disk, good=GOOD_AUC)]
        for sweep in SWEEPS:
            test = partial(_trend, sweep, f"roc_auc/{DISK_FAULT}")
            found.append(claim("disk-trend", study[sweep], test, sweep=sweep, disk=disk))
        return found

    def cost(key: str, metric: str, rival: Method, saving: float) -> Claim:
        test = partial(_cheaper, metric, rival, saving)
        return claim(key, "cost", test, rival=rival.label(studies["cost"]), saving=saving)

    def domains(key: str, rival: Method) -> Claim:
        found = findings(studies["domains"], partial(_domains_against, rival, "roc_auc"))
        found += findings(studies["real-domains"], partial(_domains_against, rival, "vus_pr"))
        return text.claim(key, found, margin=MARGIN)

    return [
        claim("most-sensitive", "baselines", _most_sensitive),
        claim("leak-hardest", "baselines", _leak_is_hardest),
        *map(main_faults, SWEEPS),
        *disk_hog(disk=False),
        cost("scores-faster-than-k-nn", "score_seconds", K_NN, 50),
        cost("scores-as-fast-as-k-means", "score_seconds", MANY_CENTRES, -100),
        cost("trains-faster-than-k-means", "fit_seconds", MANY_CENTRES, 10),
        *disk_hog(disk=True),
        claim("contamination", "contamination", _tolerates_faults, tolerated=TOLERATED_RECALL),
        domains("domains-beat-one-map", GLOBAL),
        domains("domains-match-own-maps", PER_VM),
    ]


def _trend(sweep: Sweep, metric: str, jobs: Selection) -> Evidence:
    levels = sorted(jobs.levels(sweep.key))
    if len(levels) < 2 or sweep.best not in (None, *levels[1:]):
        raise Untestable("the sweep lacks the values to compare")
    auc = {level: DA_SOM.of(jobs).where(**{sweep.key: level}).by_seed(metric) for level in levels}
    obstacle = saturated(auc.values(), chance=0.5)
    if sweep.best is None:
        changes = [lead(one, other, SHARE) for one, other in permutations(auc.values(), 2)]
        largest = max(changes, key=lambda change: change.mean)
        conditions = [Condition(change, "no loss", margin=MARGIN) for change in changes]
        return Evidence(conditions, f"AUC differs by at most {largest}", obstacle)
    best, least = auc[sweep.best], auc[levels[0]]
    gain = lead(best, least, SHARE)
    words = f"AUC {best.mean():.3f} at {sweep.best:g}, {least.mean():.3f} at {levels[0]:g}"
    conditions = [Condition(gain, "positive", margin=MARGIN)]
    return Evidence(conditions, f"{words}; lead {gain:+.3f}", obstacle)


def _finds_the_disk_hog(jobs: Selection) -> Evidence:
    jobs = DA_SOM.of(jobs).where(size=13)
    auc, recall = (jobs.by_seed(f"{metric}/{DISK_FAULT}") for metric in ("roc_auc", "recall"))
    excess = measured(auc - GOOD_AUC, (-GOOD_AUC, 1 - GOOD_AUC))
    words = f"AUC {measured(auc, SHARE)}; recall {measured(recall, SHARE)}"
    return Evidence([Condition(excess, "positive")], words)


def _most_sensitive(jobs: Selection) -> Evidence:
    def by_rate(method: Method) -> pd.DataFrame:
        if not (own := method.of(jobs)):
            raise Untestable(f"{method.name} has no results")
        recall = sensitivity(own, FALSE_ALARM_RATES).mean(axis=1)
        return pd.DataFrame(recall, [job.seed for job in own.finished], FALSE_ALARM_RATES)

    ours = by_rate(DA_SOM)
    leads = {
        (rival.label(jobs), rate): lead(ours[rate], theirs, SHARE)
        for rival in RIVALS
        for rate, theirs in by_rate(rival).items()
    }
    rival, rate = min(leads, key=lambda key: leads[key].mean)
    return Evidence(
        [Condition(gain, "positive", margin=MARGIN) for gain in leads.values()],
        f"its least lead is {leads[rival, rate]:+.3f}, on {rival} at {rate:.0%} false alarms",
        saturated([m.of(jobs).by_seed("roc_auc") for m in (DA_SOM, *RIVALS)], chance=0.5),
    )


def _leak_is_hardest(jobs: Selection) -> Evidence:
    conditions, parts, aucs = [], [], []
    for method in (DA_SOM, *RIVALS):
        leak, *hogs = [method.of(jobs).by_seed(f"roc_auc/{fault}") for fault in MAIN_FAULTS]
        gaps = [lead(hog, leak, SHARE) for hog in hogs]
        conditions += [Condition(gap, "positive", margin=MARGIN) for gap in gaps]
        parts.append(f"{method.label(jobs)} {min(gaps, key=lambda gap: gap.mean):+.3f}")
        aucs += [leak, *hogs]
    words = "AUC of the harder hog minus the leak's: " + ", ".join(parts)
    return Evidence(conditions, words, saturated(aucs, chance=0.5))


def _cheaper(metric: str, rival: Method, saving: float, jobs: Selection) -> Evidence:
    """`saving` is the margin in percent. A negative one is extra time that is on a par."""
    size = max(jobs.levels("training_samples"))
    ours, theirs = (m.of(jobs).where(training_samples=size) for m in (DA_SOM, rival))
    saved = measured(100 * (1 - ours.by_seed(metric) / theirs.by_seed(metric)), (-np.inf, 100))
    condition = Condition(saved, "positive" if saving > 0 else "no loss", margin=abs(saving))
    words = f"it saves {saved:.0f} % of the time of {rival.label(jobs)} at {size:,} samples"
    return Evidence([condition], words)


def _tolerates_faults(jobs: Selection) -> Evidence:
    most = max(jobs.levels("contamination"))
    if not most:
        raise Untestable("no contamination was tried")
    clean, dirty = (DA_SOM.of(jobs).where(contamination=share) for share in (0, most))
    change = lead(dirty.by_seed("recall_at_1pc"), clean.by_seed("recall_at_1pc"), SHARE)
    return Evidence(
        [Condition(change, "no loss", margin=TOLERATED_RECALL)],
        f"recall {clean.estimate('recall_at_1pc')} on clean data; it changes by {change:+.3f} "
        f"with {most * 100:g} % faulty rows",
        saturated([own.by_seed("roc_auc") for own in (clean, dirty)], chance=0.5),
    )


def _domains_against(rival: Method, metric: str, jobs: Selection) -> Evidence:
    both = PER_DOMAIN.of(jobs), rival.of(jobs)
    ours, theirs = (own.samples(metric) for own in both)
    gain, name = lead(ours, theirs, SHARE), "VUS-PR" if metric == "vus_pr" else "AUC"
    return Evidence(
        [Condition(gain, "no loss" if rival is PER_VM else "positive", margin=MARGIN)],
        f"{name} {ours.mean():.3f} against {theirs.mean():.3f}; lead {gain:+.3f}",
        saturated([own.by_seed("roc_auc") for own in both], chance=0.5),
    )
