"""The TCN-CNN and DQN paper's write-up."""

from cloudvigil.experiments.papers import Paper
from cloudvigil.experiments.papers.tcn_cnn_dqn import (
    adaptation_claims,
    adaptation_sections,
    classifier_claims,
    classifier_sections,
)
from cloudvigil.experiments.papers.tcn_cnn_dqn.budget import budget
from cloudvigil.experiments.papers.tcn_cnn_dqn.design import EXPERIMENTS
from cloudvigil.experiments.results import Results
from cloudvigil.report import Section
from cloudvigil.report.blocks import filled_sections


def _sections(results: Results) -> list[Section]:
    parts = classifier_sections.parts(results) | adaptation_sections.parts(results)
    parts["Reductions from the paper's budget"] = budget(results)
    return filled_sections(parts)


PAPER = Paper(
    title="TCN-CNN and its DQN controller",
    introduction=[
        'Chen, Xu and Gou, "IaaS Cloud Adaptive Anomaly Detection Based on the DQN Algorithm", '
        "Journal of Web Engineering 25(4), 2026 (DOI 10.13052/jwe1540-9589.2543). A convolutional "
        "network names the fault in 64 samples of memory, CPU, disk and network, and a deep "
        "Q-network decides whether to keep, fine-tune or reset its weights as the data drift.",
        "The paper's data are private, so ours were made as it made its own: a real machine under "
        "a workload and six scenarios, here at varied severities, sampled 100 times as fast, and "
        "under two workloads, web and batch. Further environments are faults injected into "
        "simulated and real traces. Test windows come from episodes that nothing was trained on, "
        "and each seed tests another fifth of them.",
    ],
    experiments=EXPERIMENTS,
    claims=lambda results: classifier_claims.claims(results) + adaptation_claims.claims(results),
    sections=_sections,
)
