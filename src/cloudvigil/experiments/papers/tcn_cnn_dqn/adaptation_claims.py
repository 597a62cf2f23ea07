"""The paper's claims about transfer and its controller, each with the rule that decides it."""

from functools import partial

import numpy as np

from cloudvigil.dqn import Action
from cloudvigil.experiments.papers.tcn_cnn_dqn.classifier_claims import percent
from cloudvigil.experiments.papers.tcn_cnn_dqn.design import (
    DEPLOYED_LEVEL,
    first_model,
    levels_reached,
    suffixes,
)
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.verdicts import Untestable, findings, lead, measured
from cloudvigil.report import Claim

OURS = "not in the paper."


def claims(results: Results) -> list[Claim]:
    """In the paper's order, then what its controller would need to show to be worth having."""
    transfer, further = first_model(results, "transfer"), results.of("further-environments")
    controller, policies = first_model(results, "paper-controller"), results.of("policies")
    return [
        Claim(
            "Fig 10",
            "A frozen model does much worse on unfamiliar data.",
            "70-80 %.",
            "TCN-CNN's accuracy clearly falls, and by 10 points or more.",
            findings(transfer, _frozen_drops),
        ),
        Claim(
            "Fig 11",
            "Ten new batches bring TCN-CNN back to 95 %, sooner than the MLP.",
            "235 iterations, against 327 for the MLP and 131 for the CNN.",
            "From the 96 % checkpoint it needs clearly fewer iterations.",
            findings(results.of("transfer"), _adapts_sooner),
        ),
        Claim(
            "Fig 12, Table 6",
            "The weights saved at 96 % adapt fastest.",
            "121 iterations to 95 %, against 134 to 157 from other checkpoints.",
            "They need clearly fewer iterations than the mean of the other checkpoints.",
            findings(transfer, _deployed_is_fastest) + findings(further, _deployed_is_fastest),
        ),
        Claim(
            "Environments",
            "Adapting beats a static model in three further environments.",
            "97.2 % against 89.6 %.",
            "After one fine-tune the model is clearly ahead of the frozen one.",
            findings(further, partial(_gains, "recovered", "frozen")),
        ),
        Claim(
            "Fig 13, 15",
            "The trained controller settles at a high accuracy.",
            "98 %.",
            "Its mean accuracy over the last sixth of a new three-phase stream is 97 % or more.",
            findings(controller, _settles_high),
        ),
        Claim(
            "Fig 14",
            "The controller learns to fine-tune most, and to reset least.",
            "near uniform in the first round; in the last, fine-tune is far ahead.",
            "In the last training stream fine-tune is the commonest action and reset the rarest.",
            findings(controller, _prefers_fine_tuning),
        ),
        Claim(
            "Fig 15",
            "TCN-CNN-DQN is more accurate than CNN-DQN and MLP-DQN.",
            "above both, and steadier.",
            "It is clearly ahead of each.",
            findings(results.of("paper-controller"), partial(_beats, None)),
        ),
        Claim(
            "Table 8",
            "TCN-CNN-DQN is more accurate than three other adaptive models.",
            "98.0 % against 89.5, 93.2 and 95.7 %.",
            "It is clearly ahead of each.",
            findings(controller, partial(_beats, results.of("adaptive-baselines"))),
        ),
        Claim(
            "Ablation",
            "The controller matters under drift.",
            "accuracy falls by 15.6 % without it.",
            "The DQN is clearly ahead of never updating.",
            findings(controller, partial(_gains, "accuracy", "accuracy/never")),
        ),
        Claim(
            "Recovery",
            "One fine-tune is nearly as good as training from scratch in the new environment.",
            OURS,
            "On average it reaches 98 % of that accuracy.",
            findings(transfer, _recovers),
        ),
        *[
            Claim(
                "Policies",
                f"When updates cost something, {agent} is worth having.",
                OURS,
                "On average it is within a point of always fine-tuning, with at most half the "
                "updates, and no worse than the best fixed policy, or blend of two, at its cost.",
                findings(policies, partial(_worth_having, agent)),
            )
            for agent in suffixes(policies, "best_fixed") or ["the DQN"]
        ],
    ]


def action_shares(jobs: Selection, stream: int) -> np.ndarray:
    """Seeds by actions: their shares in the DQN's first (0) or last (-1) training stream."""
    options = jobs.results.config.experiments[jobs.jobs[0].experiment].options
    if "dqn" not in options["agents"]:
        raise Untestable("no agent is named dqn")
    steps = options["streams"]["batches"] - 1
    parts = [
        taken[-steps:] if stream else taken[:steps] for taken in jobs.raw("training_action/dqn")
    ]
    return np.array([np.bincount(part, minlength=len(Action)) / len(part) for part in parts])


def _gains(metric: str, baseline: str, jobs: Selection) -> tuple[bool, str]:
    ours, theirs = percent(jobs, metric), percent(jobs, baseline)
    gain = lead(ours, theirs)
    return gain.low > 0, f"{ours.mean():.1f} % against {theirs.mean():.1f} %; lead {gain:+.1f}"


def _frozen_drops(jobs: Selection) -> tuple[bool, str]:
    clear, ours = _gains("familiar", "frozen", jobs)
    return clear and (percent(jobs, "familiar") - percent(jobs, "frozen")).mean() >= 10, ours


def _adapts_sooner(jobs: Selection) -> tuple[bool, str]:
    metric = f"iterations/{DEPLOYED_LEVEL}/0.95"
    needed = {model: jobs.where(model=model).by_seed(metric) for model in jobs.levels("model")}
    if "mlp" not in needed:
        raise Untestable("the mlp has no results")
    ours = ", ".join(f"{model} {measured(values):.0f}" for model, values in needed.items())
    return lead(needed["mlp"], next(iter(needed.values()))).low > 0, ours


def _deployed_is_fastest(jobs: Selection) -> tuple[bool, str]:
    needed = {level: jobs.by_seed(f"iterations/{level}/0.95") for level in levels_reached(jobs)}
    ours = ", ".join(f"{values.mean():.0f} from {level}" for level, values in needed.items())
    if DEPLOYED_LEVEL not in needed or len(needed) < 2:
        raise Untestable("pre-training did not reach 96 % and another level")
    deployed = needed.pop(DEPLOYED_LEVEL)
    return lead(sum(needed.values()) / len(needed), deployed).low > 0, ours


def _settles_high(jobs: Selection) -> tuple[bool, str]:
    settled = measured(percent(jobs, "settled_accuracy"))
    return settled.mean >= 97, f"{settled:.1f} %"


def _prefers_fine_tuning(jobs: Selection) -> tuple[bool, str]:
    keep, fine_tune, reset = 100 * action_shares(jobs, -1).mean(axis=0)
    ours = f"keep {keep:.0f} %, fine-tune {fine_tune:.0f} %, reset {reset:.0f} %"
    return fine_tune > keep > reset, ours


def _beats(rivals: Selection | None, jobs: Selection) -> tuple[bool, str]:
    first, *others = jobs.levels("model")
    if rivals is not None:
        rivals = rivals.where(dataset=jobs.datasets[0])
        others = rivals.levels("model")
    if not others:
        raise Untestable("there are no other models")
    ours = percent(jobs, model=first)
    gains = {m: lead(ours, percent(jobs if rivals is None else rivals, model=m)) for m in others}
    leads = ", ".join(f"{gain:+.1f} on {model}" for model, gain in gains.items())
    return all(gain.low > 0 for gain in gains.values()), f"{ours.mean():.1f} %; leads {leads}"


def _recovers(jobs: Selection) -> tuple[bool, str]:
    share, ours = measured(percent(jobs, "recovery")), _gains("recovered", "scratch", jobs)[1]
    return share.mean >= 98, f"{share:.1f} % of it: {ours}"


def _worth_having(agent: str, jobs: Selection) -> tuple[bool, str]:
    accuracy, updates = percent(jobs, f"accuracy/{agent}"), percent(jobs, f"updates/{agent}")
    on_always = lead(accuracy, percent(jobs, "accuracy/always"))
    on_fixed = lead(accuracy, percent(jobs, f"best_fixed/{agent}"))
    half = updates.mean() <= percent(jobs, "updates/always").mean() / 2
    return on_always.mean >= -1 and half and on_fixed.mean >= 0, (
        f"{measured(accuracy):.1f} %, updating on {measured(updates):.0f} % of batches; "
        f"{on_always:+.1f} points on always, {on_fixed:+.1f} on the best fixed policy"
    )
