"""The effects that decide the TCN-CNN paper's claims. Their words are in text.yaml."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array
from cloudvigil.experiments.papers.tcn_cnn_dqn.studies import (
    BEST_EPOCH,
    CNN,
    DEPLOYED_LEVEL,
    LAST_EPOCH,
    MLP,
    RIVALS,
    TCN_CNN,
    ZOOM_ONLY,
    first_agent,
    levels_reached,
    suffixes,
)
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Method, Studies, first_model, options_of
from cloudvigil.experiments.text import Text
from cloudvigil.experiments.verdicts import (
    AMOUNT,
    PERCENT,
    Condition,
    Evidence,
    Test,
    Untestable,
    findings,
    lead,
    measured,
    saturated,
    untestable,
)
from cloudvigil.report import Claim

MARGIN = 1
"""Points of accuracy that are too few to matter."""
_CLASSES = 6
_ACCURACY, _ACCURACY_MARGIN = 99.8, 0.5
_RIVALS_ACCURACY = dict(zip(RIVALS, (97.8, 96.5, 92.3), strict=True))
_LEAD_ON_ADAPTIVE = {
    "autoencoder-classifier": 8.5,
    "lstm-classifier": 4.8,
    "lstm-cnn-classifier": 2.3,
}


def claims(studies: Studies, text: Text) -> list[Claim]:
    """In the paper's order, then what its controller would need to show to be worth having."""
    return _detector_claims(studies, text) + _adaptation_claims(studies, text)


def _detector_claims(studies: Studies, text: Text) -> list[Claim]:
    def claim(key: str, jobs: Selection, test: Test, **values: object) -> Claim:
        return text.claim(key, findings(jobs, test), **values)

    def ahead(rival: Method, theirs: float) -> Claim:
        test = partial(_ahead_of, rival, "accuracy", _ACCURACY - theirs)
        found = findings(at_random, test, ", the paper's split")
        found += findings(main, test, ", held-out episodes")
        return text.claim("ahead", found, rival=rival, theirs=theirs)

    main, ablations = studies["classifiers"], studies["ablations"]
    at_random = studies["splits"].where(split="random")
    learning = TCN_CNN.of(studies["overfitting"] or main)
    return [
        claim("near-perfect", TCN_CNN.of(at_random), _near_perfect, margin=_ACCURACY_MARGIN),
        *[ahead(rival, theirs) for rival, theirs in _RIVALS_ACCURACY.items()],
        claim("overfits-less", main, _overfits_less),
        claim("in-good-time", TCN_CNN.of(main), _in_good_time),
        claim("shorter-kernel", first_model(studies["kernels"]), _shorter_is_better),
        claim("slow-but-best", main, _slow_but_best),
        claim("overfits-late", learning, _overfits_late),
        claim("zoom-matters", ablations, partial(_ahead_of, CNN, "accuracy", 8.7)),
        claim("cnn-matters", ablations, partial(_ahead_of, ZOOM_ONLY, "recall/leak_disk", 12.3)),
        text.claim("deployment", [untestable("there is no such deployment here")]),
        claim("near-perfect-unseen", TCN_CNN.of(main), _near_perfect, margin=_ACCURACY_MARGIN),
    ]


def _adaptation_claims(studies: Studies, text: Text) -> list[Claim]:
    def claim(key: str, test: Test, *selections: Selection, **values: object) -> Claim:
        found = [each for jobs in selections for each in findings(jobs, test)]
        return text.claim(key, found, margin=MARGIN, **values)

    transfer, further, controller = (
        TCN_CNN.of(studies[name])
        for name in ("transfer", "further-environments", "paper-controller")
    )
    policies = first_model(studies["policies"])
    against_adaptive = findings(controller, _beats_the_others, rivals=studies["adaptive-baselines"])
    return [
        claim("frozen-drops", partial(_gains, "familiar", "frozen", 98.65 - 80), transfer),
        claim("adapts-sooner", _adapts_sooner, studies["transfer"]),
        claim("deployed-is-fastest", _deployed_is_fastest, transfer, further),
        claim("environments", partial(_gains, "recovered", "frozen", 97.2 - 89.6), further),
        claim("settles-high", _settles_high, controller),
        claim("prefers-fine-tuning", _prefers_fine_tuning, controller),
        claim("beats-other-networks", _beats_the_others, studies["paper-controller"]),
        text.claim("beats-adaptive-models", against_adaptive),
        claim(
            "controller-matters", partial(_gains, "accuracy", "accuracy/never", 15.6), controller
        ),
        claim("recovers", _recovers, transfer),
        *[
            claim("worth-having", partial(_worth_having, agent), policies, agent=agent)
            for agent in suffixes(policies, "best_fixed") or ["the DQN"]
        ],
    ]


def _percent(jobs: Selection, metric: str = "accuracy") -> pd.Series:
    return 100 * jobs.by_seed(metric)


def _saturated(jobs: Selection, *accuracies: pd.Series) -> str:
    classes = len(suffixes(jobs, "recall")) or _CLASSES
    return saturated(accuracies, chance=100 / max(classes, 2), perfect=100)


def _compared(jobs: Selection, ours: pd.Series, theirs: pd.Series, claimed: float) -> Evidence:
    gain = lead(ours, theirs, PERCENT)
    words = f"{ours.mean():.2f} % against {theirs.mean():.2f} %; lead {gain:+.2f}"
    return Evidence([Condition(gain, "positive", claimed)], words, _saturated(jobs, ours, theirs))


def _ahead_of(rival: Method, metric: str, claimed: float, jobs: Selection) -> Evidence:
    return _compared(
        jobs, _percent(TCN_CNN.of(jobs), metric), _percent(rival.of(jobs), metric), claimed
    )


def _gains(metric: str, baseline: str, claimed: float, jobs: Selection) -> Evidence:
    return _compared(jobs, _percent(jobs, metric), _percent(jobs, baseline), claimed)


def _near_perfect(jobs: Selection) -> Evidence:
    accuracy = measured(_percent(jobs), PERCENT)
    condition = Condition(accuracy, "at least", _ACCURACY, _ACCURACY_MARGIN)
    return Evidence([condition], f"{accuracy:.2f} %")


def _overfits_less(jobs: Selection) -> Evidence:
    both = TCN_CNN.of(jobs), MLP.of(jobs)
    ours, theirs = (_percent(own, "overfit") for own in both)
    return Evidence(
        [Condition(lead(theirs, ours), "positive", 5.68 - 1.23)],
        f"{measured(ours):.2f} against {measured(theirs):.2f} points",
        _saturated(jobs, *map(_percent, both)),
    )


def _in_good_time(jobs: Selection) -> Evidence:
    milliseconds = measured(1000 * jobs.by_seed("window_seconds"), AMOUNT)
    return Evidence([Condition(milliseconds, "at most", 42.3, 4)], f"{milliseconds:.2f} ms")


def _shorter_is_better(jobs: Selection) -> Evidence:
    kernels = sorted(jobs.levels("kernels"))
    if len(kernels) < 2:
        raise Untestable("the sweep lacks the kernels to compare")
    shortest, longest = (_percent(jobs.where(kernels=kernels[end])) for end in (0, -1))
    return _compared(jobs, shortest, longest, 96.8 - 91.8)


def _from_curves(jobs: Selection, name: str, figure: Callable[[Array], float]) -> pd.Series:
    seeds = [job.seed for job in jobs.finished]
    return pd.Series(map(figure, jobs.raw(name)), seeds, dtype=float)


def _slow_but_best(jobs: Selection) -> Evidence:
    def epochs_to_converge(accuracy: Array) -> float:
        return float(1 + np.argmax(accuracy >= accuracy.max() - 0.01))

    runs = {method: method.of(jobs) for method in (TCN_CNN, *RIVALS)}
    epochs = {
        m: _from_curves(r, "validation_accuracy", epochs_to_converge) for m, r in runs.items()
    }
    losses = {m: _from_curves(r, "validation_loss", np.min) for m, r in runs.items()}
    slower = [Condition(lead(epochs[TCN_CNN], epochs[m]), "positive", margin=1) for m in RIVALS]
    lower = [Condition(lead(losses[m], losses[TCN_CNN]), "positive", margin=0.01) for m in RIVALS]
    parts = [
        f"{m.label(jobs)} {epochs[m].mean():.1f} epochs, loss {losses[m].mean():.3f}" for m in runs
    ]
    return Evidence(
        slower + lower, "; ".join(parts), _saturated(jobs, *map(_percent, runs.values()))
    )


def _overfits_late(jobs: Selection) -> Evidence:
    def last_fifth(loss: Array) -> float:
        loss = loss[:LAST_EPOCH]
        return float(loss[-1] - loss[len(loss) * BEST_EPOCH // LAST_EPOCH - 1])

    rise = measured(_from_curves(jobs, "validation_loss", last_fifth))
    epochs = min(map(len, jobs.raw("validation_loss")))
    return Evidence(
        [Condition(rise, "positive", 0.088 - 0.082)],
        f"the loss changes by {rise:+.4f} over the last fifth of training",
        f"a run of {epochs} epochs says nothing of epoch {LAST_EPOCH}" * (epochs < LAST_EPOCH),
    )


def _fewer_iterations(jobs: Selection, needed: dict[str, pd.Series], claimed: float) -> Evidence:
    """Whether the first of `needed` is less than the mean of the others."""
    ours, *others = needed.values()
    most = options_of(jobs)["iterations"]
    saved = lead(sum(others) / len(others), ours, (0, most))
    words = ", ".join(f"{own.mean():.0f} {name}" for name, own in needed.items())
    means = [own.mean() for own in needed.values()]
    obstacle = "none reaches 95 %" if min(means) == most else "" if any(means) else "none needs any"
    return Evidence(
        [Condition(saved, "positive", claimed)], f"{words}; {saved:.0f} fewer", obstacle
    )


def _adapts_sooner(jobs: Selection) -> Evidence:
    metric = f"iterations/{DEPLOYED_LEVEL}/0.95"
    needed = {f"for {m.label(jobs)}": m.of(jobs).by_seed(metric) for m in (TCN_CNN, MLP)}
    return _fewer_iterations(jobs, needed, 327 - 235)


def _deployed_is_fastest(jobs: Selection) -> Evidence:
    levels = sorted(levels_reached(jobs), key=lambda level: level != DEPLOYED_LEVEL)
    if DEPLOYED_LEVEL not in levels or len(levels) < 2:
        raise Untestable("pre-training did not reach 96 % and another level")
    needed = {f"from {level:.0%}": jobs.by_seed(f"iterations/{level}/0.95") for level in levels}
    return _fewer_iterations(jobs, needed, (157 + 134 + 142.3) / 3 - 121.3)


def _settles_high(jobs: Selection) -> Evidence:
    settled = measured(_percent(jobs, "settled_accuracy"), PERCENT)
    return Evidence([Condition(settled, "at least", 98, MARGIN)], f"{settled:.1f} %")


def _prefers_fine_tuning(jobs: Selection) -> Evidence:
    tune, reset = (_percent(jobs, f"{kind}/{first_agent(jobs)}") for kind in ("updates", "resets"))
    keep = 100 - tune - reset
    leads = lead(tune, keep, PERCENT), lead(keep, reset, PERCENT)
    return Evidence(
        [Condition(gain, "positive", margin=5) for gain in leads],
        f"keep {keep.mean():.0f} %, fine-tune {tune.mean():.0f} %, reset {reset.mean():.0f} %",
    )


def _beats_the_others(jobs: Selection) -> Evidence:
    ours, models = _percent(TCN_CNN.of(jobs)), jobs.results.config.models
    others = {job.model: _percent(jobs.where(model=job.model)) for job in jobs.finished}
    others.pop(TCN_CNN.label(jobs), None)
    if not others:
        raise Untestable("there are no other models")
    gains = {model: lead(ours, theirs, PERCENT) for model, theirs in others.items()}
    leads = ", ".join(f"{gain:+.1f} on {model}" for model, gain in gains.items())
    conditions = [
        Condition(gain, "positive", _LEAD_ON_ADAPTIVE.get(models[model]["model"]), MARGIN)
        for model, gain in gains.items()
    ]
    obstacle = _saturated(jobs, ours, *others.values())
    return Evidence(conditions, f"{ours.mean():.1f} %; leads {leads}", obstacle)


def _recovers(jobs: Selection) -> Evidence:
    share = measured(_percent(jobs, "recovery"), AMOUNT)
    return Evidence([Condition(share, "at least", 98)], f"{share:.1f} % of that accuracy")


def _worth_having(agent: str, jobs: Selection) -> Evidence:
    accuracy, updates = (_percent(jobs, f"{kind}/{agent}") for kind in ("accuracy", "updates"))
    on_always = lead(accuracy, _percent(jobs, "accuracy/always"), PERCENT)
    on_fixed = lead(accuracy, _percent(jobs, f"best_fixed/{agent}"), PERCENT)
    spared = lead(_percent(jobs, "updates/always") / 2, updates, PERCENT)
    return Evidence(
        [
            Condition(on_always, "no loss", margin=MARGIN),
            Condition(on_fixed, "no loss", margin=MARGIN),
            Condition(spared, "positive"),
        ],
        f"{measured(accuracy, PERCENT):.1f} %, updating on {measured(updates, PERCENT):.0f} % of "
        f"batches; {on_always:+.1f} points on always, {on_fixed:+.1f} on the best fixed policy",
    )
