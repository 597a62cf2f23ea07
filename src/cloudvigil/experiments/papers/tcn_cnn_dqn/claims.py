"""The effects that decide the TCN-CNN paper's claims. Their words are in text.yaml."""

from functools import partial

import numpy as np
import pandas as pd

from cloudvigil.experiments.papers.tcn_cnn_dqn.studies import (
    CNN,
    DEPLOYED_LEVEL,
    MLP,
    RIVALS,
    TCN_CNN,
    ZOOM_ONLY,
    action_shares,
    levels_reached,
    suffixes,
)
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Method, Studies, first_model
from cloudvigil.experiments.text import Text
from cloudvigil.experiments.verdicts import (
    Condition,
    Evidence,
    Test,
    Untestable,
    findings,
    lead,
    measured,
    untestable,
)
from cloudvigil.metrics import estimate
from cloudvigil.report import Claim


def claims(studies: Studies, text: Text) -> list[Claim]:
    """In the paper's order, then what its controller would need to show to be worth having."""
    return _detector_claims(studies, text) + _adaptation_claims(studies, text)


def _detector_claims(studies: Studies, text: Text) -> list[Claim]:
    def claim(key: str, jobs: Selection, test: Test, **values: object) -> Claim:
        return text.claim(key, findings(jobs, test), **values)

    main, ablations = studies["classifiers"], studies["ablations"]
    return [
        claim("near-perfect", TCN_CNN.of(main), _near_perfect),
        *[
            claim("ahead", main, partial(_ahead_of, rival, "accuracy"), rival=rival, theirs=theirs)
            for rival, theirs in zip(RIVALS, (97.8, 96.5, 92.3), strict=True)
        ],
        claim("overfits-less", main, _overfits_less),
        claim("in-good-time", TCN_CNN.of(main), _in_good_time),
        claim("shorter-kernel", first_model(studies["kernels"]), _shorter_is_better),
        claim("slow-but-best", main, _slow_but_best),
        claim("stops-early", TCN_CNN.of(main), _stops_early),
        claim("zoom-matters", ablations, partial(_ahead_of, CNN, "accuracy")),
        claim("cnn-matters", ablations, partial(_ahead_of, ZOOM_ONLY, "recall/leak_disk")),
        text.claim("deployment", [untestable("there is no such deployment here")]),
    ]


def _adaptation_claims(studies: Studies, text: Text) -> list[Claim]:
    def claim(key: str, test: Test, *selections: Selection, **values: object) -> Claim:
        return text.claim(key, [f for jobs in selections for f in findings(jobs, test)], **values)

    transfer, further, controller = (
        TCN_CNN.of(studies[name])
        for name in ("transfer", "further-environments", "paper-controller")
    )
    policies = first_model(studies["policies"])
    return [
        claim("frozen-drops", _frozen_drops, transfer),
        claim("adapts-sooner", _adapts_sooner, studies["transfer"]),
        claim("deployed-is-fastest", _deployed_is_fastest, transfer, further),
        claim("environments", partial(_gains, "recovered", "frozen"), further),
        claim("settles-high", _settles_high, controller),
        claim("prefers-fine-tuning", _prefers_fine_tuning, controller),
        claim("beats-other-networks", partial(_beats, studies["paper-controller"]), controller),
        claim("beats-adaptive-models", partial(_beats, studies["adaptive-baselines"]), controller),
        claim("controller-matters", partial(_gains, "accuracy", "accuracy/never"), controller),
        claim("recovers", _recovers, transfer),
        *[
            claim("worth-having", partial(_worth_having, agent), policies, agent=agent)
            for agent in suffixes(policies, "best_fixed") or ["the DQN"]
        ],
    ]


def _percent(jobs: Selection, metric: str = "accuracy") -> pd.Series:
    return 100 * jobs.by_seed(metric)


def _near_perfect(jobs: Selection) -> Evidence:
    accuracy = measured(_percent(jobs))
    # The least that rounds to the paper's 99.8.
    return Evidence([Condition(accuracy, "at least", 99.75)], f"{accuracy:.2f} %")


def _ahead_of(rival: Method, metric: str, jobs: Selection) -> Evidence:
    ours, theirs = (_percent(method.of(jobs), metric) for method in (TCN_CNN, rival))
    gain = lead(ours, theirs)
    words = f"{ours.mean():.2f} % against {theirs.mean():.2f} %; lead {gain:+.2f}"
    return Evidence([Condition(gain, "clearly above")], words)


def _overfits_less(jobs: Selection) -> Evidence:
    ours, theirs = (_percent(method.of(jobs), "overfit") for method in (TCN_CNN, MLP))
    words = f"{measured(ours):.2f} against {measured(theirs):.2f} points"
    return Evidence([Condition(lead(ours, theirs), "clearly below")], words)


def _in_good_time(jobs: Selection) -> Evidence:
    milliseconds = measured(1000 * jobs.by_seed("window_seconds"))
    return Evidence([Condition(milliseconds, "clearly below", 42.3)], f"{milliseconds:.2f} ms")


def _shorter_is_better(jobs: Selection) -> Evidence:
    kernels = sorted(jobs.levels("kernels"))
    if len(kernels) < 2:
        raise Untestable("the sweep lacks the kernels to compare")
    values = [_percent(jobs.where(kernels=kernel)) for kernel in kernels]
    ours = ", ".join(f"{v.mean():.1f} % at {k[0]}" for k, v in zip(kernels, values, strict=True))
    gain = lead(values[0], values[-1])
    return Evidence([Condition(gain, "clearly above")], f"{ours}; lead {gain:+.1f}")


def _slow_but_best(jobs: Selection) -> Evidence:
    epochs, losses = {}, {}
    for method in (TCN_CNN, *RIVALS):
        if not (own := method.of(jobs)):
            raise Untestable(f"the {method.name} has no results")
        curves = own.raw("validation_accuracy")
        epochs[method] = estimate([1 + np.argmax(c >= c.max() - 0.01) for c in curves])
        losses[method] = estimate([curve.min() for curve in own.raw("validation_loss")])
    slowest = Condition(epochs[TCN_CNN], "at least", max(epochs[rival].mean for rival in RIVALS))
    lowest = Condition(losses[TCN_CNN], "at most", min(losses[rival].mean for rival in RIVALS))
    parts = [
        f"{m.label(jobs)} {epochs[m].mean:.1f} epochs, loss {losses[m].mean:.3f}" for m in epochs
    ]
    return Evidence([slowest, lowest], "; ".join(parts))


def _stops_early(jobs: Selection) -> Evidence:
    curves = jobs.raw("validation_loss")
    best = np.array([1 + curve.argmin() for curve in curves])
    early = estimate(best <= 0.8 * np.array([len(curve) for curve in curves]))
    words = f"best epochs {', '.join(map(str, best))} of {len(curves[0])}"
    return Evidence([Condition(early, "above", 0.5)], words)


def _gains(metric: str, baseline: str, jobs: Selection) -> Evidence:
    ours, theirs = _percent(jobs, metric), _percent(jobs, baseline)
    gain = lead(ours, theirs)
    words = f"{ours.mean():.1f} % against {theirs.mean():.1f} %; lead {gain:+.1f}"
    return Evidence([Condition(gain, "clearly above")], words)


def _frozen_drops(jobs: Selection) -> Evidence:
    drop = _gains("familiar", "frozen", jobs)
    (clear,) = drop.conditions
    return Evidence([clear, Condition(clear.effect, "at least", 10)], drop.ours)


def _adapts_sooner(jobs: Selection) -> Evidence:
    metric = f"iterations/{DEPLOYED_LEVEL}/0.95"
    if not MLP.labels(jobs):
        raise Untestable("the mlp has no results")
    needed = {m: measured(jobs.where(model=m).by_seed(metric)) for m in jobs.levels("model")}
    gain = lead(TCN_CNN.of(jobs).by_seed(metric), MLP.of(jobs).by_seed(metric))
    words = ", ".join(f"{model} {iterations:.0f}" for model, iterations in needed.items())
    return Evidence([Condition(gain, "clearly below")], words)


def _deployed_is_fastest(jobs: Selection) -> Evidence:
    needed = {level: jobs.by_seed(f"iterations/{level}/0.95") for level in levels_reached(jobs)}
    words = ", ".join(f"{values.mean():.0f} from {level}" for level, values in needed.items())
    if DEPLOYED_LEVEL not in needed or len(needed) < 2:
        raise Untestable("pre-training did not reach 96 % and another level")
    deployed = needed.pop(DEPLOYED_LEVEL)
    gain = lead(deployed, sum(needed.values()) / len(needed))
    return Evidence([Condition(gain, "clearly below")], words)


def _settles_high(jobs: Selection) -> Evidence:
    settled = measured(_percent(jobs, "settled_accuracy"))
    return Evidence([Condition(settled, "at least", 97)], f"{settled:.1f} %")


def _prefers_fine_tuning(jobs: Selection) -> Evidence:
    keep, fine_tune, reset = map(estimate, 100 * action_shares(jobs, -1).T)
    return Evidence(
        [Condition(fine_tune, "above", keep.mean), Condition(reset, "below", keep.mean)],
        f"keep {keep.mean:.0f} %, fine-tune {fine_tune.mean:.0f} %, reset {reset.mean:.0f} %",
    )


def _beats(rivals: Selection, jobs: Selection) -> Evidence:
    rivals, ours = rivals.where(dataset=jobs.datasets[0]), _percent(jobs)
    others = dict.fromkeys(job.model for job in rivals.jobs if job not in jobs.jobs)
    if not others:
        raise Untestable("there are no other models")
    gains = {model: lead(ours, _percent(rivals.where(model=model))) for model in others}
    leads = ", ".join(f"{gain:+.1f} on {model}" for model, gain in gains.items())
    conditions = [Condition(gain, "clearly above") for gain in gains.values()]
    return Evidence(conditions, f"{ours.mean():.1f} %; leads {leads}")


def _recovers(jobs: Selection) -> Evidence:
    share, words = measured(_percent(jobs, "recovery")), _gains("recovered", "scratch", jobs).ours
    return Evidence([Condition(share, "at least", 98)], f"{share:.1f} % of it: {words}")


def _worth_having(agent: str, jobs: Selection) -> Evidence:
    accuracy = _percent(jobs, f"accuracy/{agent}")
    on_always = lead(accuracy, _percent(jobs, "accuracy/always"))
    on_fixed = lead(accuracy, _percent(jobs, f"best_fixed/{agent}"))
    updates = measured(_percent(jobs, f"updates/{agent}"))
    return Evidence(
        [
            Condition(on_always, "at least", -1),
            Condition(updates, "at most", _percent(jobs, "updates/always").mean() / 2),
            Condition(on_fixed, "at least"),
        ],
        f"{measured(accuracy):.1f} %, updating on {updates:.0f} % of batches; "
        f"{on_always:+.1f} points on always, {on_fixed:+.1f} on the best fixed policy",
    )
