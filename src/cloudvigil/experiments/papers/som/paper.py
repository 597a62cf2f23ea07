"""The SOM paper's write-up."""

from cloudvigil.experiments.papers import Paper
from cloudvigil.experiments.papers.som.claims import claims
from cloudvigil.experiments.papers.som.design import EXPERIMENTS
from cloudvigil.experiments.papers.som.sections import sections

PAPER = Paper(
    title="SOM detection domains",
    introduction=[
        'Liu, Chen, Zhou and Wu, "An Anomaly Detection Algorithm of Cloud Platform Based on '
        'Self-Organizing Maps", Mathematical Problems in Engineering, 2016 '
        "(DOI 10.1155/2016/3570305). VMs that run alike are grouped into detection domains, each "
        "domain gets one self-organising map, and a reading far from every neuron is abnormal.",
        "The paper's data are private, and the text available to us has lost its formulas, tables "
        "and figures. The equations are therefore reconstructed from its prose, the grids of "
        "settings are ours, and its findings are tested as directions, not digits. Its faults are "
        "injected here into simulated and real traces, at severities from subtle to blatant. Every "
        "test period follows its training period, and no threshold sees test data.",
    ],
    experiments=EXPERIMENTS,
    claims=claims,
    sections=sections,
)
