"""The paper's claims about detection, each with the rule that decides it."""

from collections.abc import Callable, Iterable
from functools import partial

import pandas as pd

from cloudvigil.experiments.papers.vmshield import design
from cloudvigil.experiments.papers.vmshield.design import DEFAULT, PUBLISHED
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.verdicts import Untestable, findings, lead, measured
from cloudvigil.metrics import compare
from cloudvigil.report import Claim, Finding, Verdict

_CLEARLY = '"Clearly" means that the 95 % interval, paired by fold, excludes zero.'
_STAGES = {"clustering": "no-clustering", "transformer": "no-transformer", "boosting": "no-trees"}


def claims(results: Results) -> list[Claim]:
    """In the paper's order."""
    contiguous, shuffled = design.contiguous(results), design.shuffled(results)
    return [
        Claim(
            "Tables 2, 4",
            "Attacks are told from normal rows almost without error.",
            "accuracy 99.8 ± 0.2 % and F1 99.6 ± 0.3 %, on random folds.",
            "On random folds, both means reach the lower ends of those ranges.",
            _for_both(shuffled, _near_perfect),
        ),
        Claim(
            "Table 2",
            "It beats random forests and boosted trees.",
            "accuracy 99.8 % against at most 96.2 %.",
            f"On contiguous folds, its F1 is clearly above the best of them. {_CLEARLY}",
            _for_both(contiguous, _beats_trees),
        ),
        Claim(
            "Table 2",
            "It raises 35 % fewer false alarms.",
            "140 in 10,000, which its accuracy of 99.8 % rules out.",
            "It raises at most 65 % as many as the baseline of the best F1, at an F1 no lower.",
            _for_both(contiguous, _fewer_false_alarms),
        ),
        Claim(
            "Table 3",
            "It is significantly better than the transformer, GRU-GBM and the LSTM.",
            "p < 0.05 for accuracy, F1 and TPR at 0.5 % FPR.",
            "It leads in every such comparison, by both the t-test and Wilcoxon's.",
            _for_both(contiguous, _significant),
        ),
        Claim(
            "Table 4",
            "Random folds do not leak.",
            "scaling and SMOTE are fitted inside each fold.",
            "They raise the mean F1 by no more than the paper's own spread of 0.3 points.",
            findings(shuffled.where(model=DEFAULT), partial(_no_leak, contiguous)),
        ),
        Claim(
            "Design",
            "Every stage adds to detection.",
            "asserted, but not measured.",
            "TPR at 0.5 % FPR is clearly lower without the stage.",
            [
                found
                for stage, without in _STAGES.items()
                for found in findings(
                    results.of("ablations"), partial(_adds, without), f", {stage}"
                )
            ],
        ),
        Claim(
            "Fig 26",
            "A window is answered in good time.",
            "240 ms.",
            "A stream takes less CPU time than that for all four stages, on one core.",
            findings(results.of("cost"), _in_good_time),
        ),
        Claim(
            "Fig 26, 27",
            "It costs the host 6.7 %, keeps up with 850 Mbit/s, and beats four load balancers.",
            '"computational efficiency" of 99.1 %.',
            "The first two describe the authors' hardware; the last has no definition.",
            [Finding("none", Verdict.UNTESTABLE, "see the throughput against load instead")],
        ),
    ]


def _for_both(jobs: Selection, test: Callable[[str, Selection], tuple[bool, str]]) -> list[Finding]:
    """For the paper's design and for our defaults, on the data sets that have each."""
    return [
        found
        for model, suffix in ((PUBLISHED, ", as published"), (DEFAULT, ", our defaults"))
        for dataset in jobs.where(model=model).levels("dataset")
        for found in findings(jobs.where(dataset=dataset), partial(test, model), suffix)
    ]


def _percent(jobs: Selection, model: str, metric: str) -> pd.Series:
    return 100 * jobs.where(model=model).samples(metric)


def _best(jobs: Selection, models: Iterable[str]) -> str:
    f1 = {model: _percent(jobs, model, "f1").mean() for model in models if jobs.where(model=model)}
    if not f1:
        raise Untestable("the baselines have no results")
    return max(f1, key=f1.__getitem__)


def _near_perfect(model: str, jobs: Selection) -> tuple[bool, str]:
    accuracy, f1 = (measured(_percent(jobs, model, metric)) for metric in ("accuracy", "f1"))
    return accuracy.mean >= 99.6 and f1.mean >= 99.3, f"accuracy {accuracy:.1f} %, F1 {f1:.1f} %"


def _beats_trees(model: str, jobs: Selection) -> tuple[bool, str]:
    rival = _best(jobs, design.TREES)
    ours, theirs = (_percent(jobs, name, "f1") for name in (model, rival))
    gain = lead(ours, theirs)
    return gain.low > 0, f"F1 {ours.mean():.1f} %, {rival} {theirs.mean():.1f} %; lead {gain:+.1f}"


def _fewer_false_alarms(model: str, jobs: Selection) -> tuple[bool, str]:
    rival = _best(jobs, design.baselines(jobs))
    ours, theirs = (measured(jobs.where(model=m).samples("false_alarms")) for m in (model, rival))
    f1 = lead(_percent(jobs, model, "f1"), _percent(jobs, rival, "f1")).mean
    holds = ours.mean <= 0.65 * theirs.mean and f1 >= 0
    return holds, f"{ours.mean:.0f} in 10,000, {rival} {theirs.mean:.0f}; F1 {f1:+.1f} points"


def _significant(model: str, jobs: Selection) -> tuple[bool, str]:
    tests = [
        compare(*_percent(jobs, model, metric).align(_percent(jobs, rival, metric), join="inner"))
        for rival in design.TESTED_RIVALS
        for metric in design.TESTED_MEASURES
        if jobs.where(model=rival) and jobs.where(model=model)
    ]
    if not tests:
        raise Untestable("it or its rivals have no results")
    clear = [test.difference.mean for test in tests if max(test.t_test_p, test.wilcoxon_p) < 0.05]
    ahead = sum(difference > 0 for difference in clear)
    return ahead == len(tests), f"ahead in {ahead} of {len(tests)}, behind in {len(clear) - ahead}"


def _no_leak(contiguous: Selection, jobs: Selection) -> tuple[bool, str]:
    honest = measured(_percent(contiguous.where(dataset=jobs.datasets[0]), DEFAULT, "f1"))
    random = measured(_percent(jobs, DEFAULT, "f1"))
    return random.mean <= honest.mean + 0.3, f"F1 {random:.1f} % random, {honest:.1f} % contiguous"


def _adds(without: str, jobs: Selection) -> tuple[bool, str]:
    gain = lead(_percent(jobs, DEFAULT, "tpr"), _percent(jobs, without, "tpr"))
    return gain.low > 0, f"it adds {gain:+.1f} points"


def _in_good_time(jobs: Selection) -> tuple[bool, str]:
    milliseconds = measured(1000 * jobs.by_seed("1/tick_seconds"))
    return milliseconds.mean < 240, f"{milliseconds.mean:.1f} ms"
