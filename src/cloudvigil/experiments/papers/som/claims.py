"""The SOM paper's claims, each with the rule that decides it."""

from functools import partial

import numpy as np

from cloudvigil.experiments.papers.som.design import (
    GLOBAL,
    PAPER_RIVALS,
    PAPER_SOM,
    PER_DOMAIN,
    PER_VM,
    SWEEPS,
    Sweep,
)
from cloudvigil.experiments.papers.som.protocols import DISK_FAULT, MAIN_FAULTS
from cloudvigil.experiments.papers.som.roc import sensitivity
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.verdicts import Test, Untestable, findings, lead, measured
from cloudvigil.report import Claim, Finding

NO_FIGURE = "no figure survives."
CLEARLY = '"Clearly" means that the paired 95 % interval excludes zero.'
SMALL = 0.02
"""A change in accuracy or AUC below this is "barely" one."""
CHECKED_FALSE_ALARM_RATES = np.array([0.01, 0.02, 0.05, 0.1, 0.2])


def claims(results: Results) -> list[Claim]:
    """Every claim, in the paper's order."""
    return [
        *[_sweep_claim(results, sweep) for sweep in SWEEPS],
        *_disk_claims(results),
        *_roc_claims(results.of("baselines")),
        *_cost_claims(results.of("cost")),
        Claim(
            "Set-up",
            "Faults may be present while the map is trained.",
            "a few VMs carry a fault during training.",
            "With the most contamination tried, recall at 1 % false alarms falls by under 0.05.",
            findings(results.of("contamination", model=PAPER_SOM), _tolerates_faults),
        ),
        *_domain_claims(results),
    ]


def _sweep_claim(results: Results, sweep: Sweep) -> Claim:
    if sweep.best is None:
        statement = "The map's size barely changes accuracy."
        rule = f"Mean accuracy spans less than {SMALL} over the sizes."
    else:
        statement = f"Accuracy falls markedly as the {sweep.title} shrinks from {sweep.best:g}."
        rule = (
            f"{sweep.best:g} beats the smallest value clearly and by {SMALL} or more, and no value "
            f"clearly beats it. {CLEARLY}"
        )
    found = findings(results.of(sweep.experiment), partial(_trend, sweep, ""))
    return Claim(f"Table {sweep.table}", statement, NO_FIGURE, rule, found)


def _trend(sweep: Sweep, fault: str, jobs: Selection) -> tuple[bool, str]:
    at = {value: jobs.where(**{sweep.key: value}) for value in jobs.levels(sweep.key)}
    values = {value: own.by_seed(f"accuracy{fault}") for value, own in at.items()}
    means = {value: measured(by_seed) for value, by_seed in values.items()}
    if len(values) < 2 or sweep.best not in (None, *values):
        raise Untestable("the sweep lacks the values to compare")
    if sweep.best is None:
        worst, *_, best = sorted(means, key=lambda value: means[value].mean)
        ours = f"from {means[worst]} at {worst} to {means[best]} at {best}"
        return means[best].mean - means[worst].mean < SMALL, ours
    least = min(values)
    gain = lead(values[sweep.best], values[least])
    unbeaten = all(lead(other, values[sweep.best]).low <= 0 for other in values.values())
    auc_gain = lead(*(at[value].by_seed(f"roc_auc{fault}") for value in (sweep.best, least)))
    ours = (
        f"{means[sweep.best]} at {sweep.best:g}, {means[least]} at {least:g}; "
        f"lead {gain:+.3f} (in AUC, {auc_gain:+.3f})"
    )
    return gain.low > 0 and gain.mean >= SMALL and unbeaten, ours


def _disk_claims(results: Results) -> list[Claim]:
    def with_and_without(sweep: Sweep, test: Test) -> list[Finding]:
        blind = findings(results.of(sweep.experiment), test, ", no disk metric")
        return blind + findings(results.of(f"{sweep.experiment}-disk"), test, ", with it")

    def as_good(jobs: Selection) -> tuple[bool, str]:
        jobs = jobs.where(size=13)
        disk, main = jobs.by_seed(f"roc_auc/{DISK_FAULT}"), jobs.by_seed("roc_auc")
        ours = f"AUC {measured(disk)}, against {measured(main)} on the main faults"
        return lead(disk, main).mean > -0.05, ours

    return [
        Claim(
            "Tables 4-6",
            "A disk hog, a kind of fault never seen in training, is detected well.",
            NO_FIGURE,
            "On the 13 x 13 map, its AUC is at most 0.05 below that of the three main faults.",
            with_and_without(SWEEPS[0], as_good),
        ),
        *[
            Claim(
                f"Table {sweep.table + 3}",
                f"Table {sweep.table}'s finding repeats on the disk hog.",
                NO_FIGURE,
                f"As for Table {sweep.table}.",
                with_and_without(sweep, partial(_trend, sweep, f"/{DISK_FAULT}")),
            )
            for sweep in SWEEPS
        ],
    ]


def _roc_claims(baselines: Selection) -> list[Claim]:
    def most_sensitive(jobs: Selection) -> tuple[bool, str]:
        auc = {m: jobs.where(model=m).by_seed("roc_auc") for m in (PAPER_SOM, *PAPER_RIVALS)}
        rival = max(PAPER_RIVALS, key=lambda model: measured(auc[model]).mean)
        gain = lead(auc[PAPER_SOM], auc[rival])
        ours, *theirs = [
            sensitivity(jobs.where(model=model), CHECKED_FALSE_ALARM_RATES).mean(axis=0)
            for model in auc
        ]
        ahead = ours >= np.max(theirs, axis=0)
        return gain.low > 0 and ahead.all(), (
            f"AUC {measured(auc[PAPER_SOM])}, {gain:+.3f} against the best rival, {rival}; "
            f"most sensitive at {ahead.sum()} of {ahead.size} points"
        )

    def leak_hardest(jobs: Selection) -> tuple[bool, str]:
        holds, parts = True, []
        for model in (PAPER_SOM, *PAPER_RIVALS):
            leak, *hogs = [jobs.where(model=model).by_seed(f"roc_auc/{f}") for f in MAIN_FAULTS]
            gap = min((lead(hog, leak) for hog in hogs), key=lambda gap: gap.mean)
            holds &= all(lead(hog, leak).low > 0 for hog in hogs)
            parts.append(f"{model} {gap:+.3f}")
        return holds, "AUC of the harder hog minus the leak's: " + ", ".join(parts)

    return [
        Claim(
            "Fig 3",
            "DA_SOM is more sensitive than k-NN and k-M at any false-alarm rate.",
            NO_FIGURE,
            "Its AUC is clearly the highest, and its mean recall is the highest for each of the "
            "three faults at 1, 2, 5, 10 and 20 % false alarms.",
            findings(baselines, most_sensitive),
        ),
        Claim(
            "Fig 3",
            "All three methods do worst on the memory leak.",
            NO_FIGURE,
            "For each model, the leak's AUC is clearly below that of both hogs.",
            findings(baselines, leak_hardest),
        ),
    ]


def _cost_claims(cost: Selection) -> list[Claim]:
    def claim(statement: str, metric: str, rival: str, least: float) -> Claim:
        def test(jobs: Selection) -> tuple[bool, str]:
            size = max(jobs.levels("training_samples"), default=0)
            jobs = jobs.where(training_samples=size)
            ours, theirs = (jobs.where(model=m).by_seed(metric) for m in (PAPER_SOM, rival))
            ratio = measured(theirs / ours)
            return ratio.low > least, f"{rival} takes {ratio:.2f} times as long at {size:,} samples"

        rule = f"On the largest training set, {rival}'s time over ours is clearly above {least:g}."
        return Claim("Cost", statement, "argued, not measured.", rule, findings(cost, test))

    return [
        claim("Detection is far cheaper than k-NN's.", "score_seconds", "k-nn", 3),
        claim("Detection is at least on a par with k-M's.", "score_seconds", "k-means-169", 0.5),
        claim("Training is cheaper than k-M's.", "fit_seconds", "k-means-169", 1),
    ]


def _tolerates_faults(jobs: Selection) -> tuple[bool, str]:
    most = max(jobs.levels("contamination"), default=0)
    if not most:
        raise Untestable("no contamination was tried")
    clean, dirty = (jobs.where(contamination=c).by_seed("recall_at_1pc") for c in (0, most))
    ours = f"{measured(clean)} on clean data, {measured(dirty)} with {most * 100:g} % faulty rows"
    return lead(clean, dirty).mean < 0.05, ours


def _domain_claims(results: Results) -> list[Claim]:
    def against(rival: str, least: float) -> list[Finding]:
        def test(metric: str, jobs: Selection) -> tuple[bool, str]:
            ours, theirs = (jobs.where(model=m).samples(metric) for m in (PER_DOMAIN, rival))
            gain, name = lead(ours, theirs), "VUS-PR" if metric == "vus_pr" else "AUC"
            figures = f"{name} {ours.mean():.3f} against {theirs.mean():.3f}; lead {gain:+.3f}"
            return gain.low > least, figures

        injected = findings(results.of("domains"), partial(test, "roc_auc"))
        return injected + findings(results.of("real-domains"), partial(test, "vus_pr"))

    untested = "its premise; not tested there."
    return [
        Claim(
            "Domains",
            "One map per domain detects better than one map for all VMs.",
            untested,
            "It is clearly ahead, paired by seed for injected faults and by machine for real ones.",
            against(GLOBAL, 0),
        ),
        Claim(
            "Domains",
            "One map per domain can stand in for one map per VM.",
            untested,
            f"The paired 95 % interval rules out a loss of {SMALL} or more.",
            against(PER_VM, -SMALL),
        ),
    ]
