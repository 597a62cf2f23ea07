"""The VMShield paper's write-up."""

from cloudvigil.experiments.papers import Paper
from cloudvigil.experiments.papers.vmshield import claims, mitigation_write_up, sections
from cloudvigil.experiments.papers.vmshield.design import EXPERIMENTS

PAPER = Paper(
    title="VMShield",
    introduction=[
        '"Adaptive and scalable protection framework for virtual machines leveraging deep learning '
        'and dynamic defense", Scientific Reports, 2025 (DOI 10.1038/s41598-025-26221-8). An '
        "autoencoder compresses windows of telemetry, density clustering scores them, a "
        "transformer and boosted trees classify them, and a controller chooses a response.",
        "The paper gives no settings, its VM telemetry is private, and its tables' figures are "
        "reconstructed from its prose. Here 'as-published' is its design: one scaling for the "
        "fleet, SMOTE, and trees that see only what the 16-number bottleneck keeps. 'vmshield' is "
        "our default, whose trees also see the inputs, measured against each VM's healthy past. "
        "Our VMs are simulated, with the paper's four attacks from subtle to blatant. Its "
        "exploratory figures (Fig 3-23) are drawn for any telemetry by `cloudvigil data inspect "
        "--report`.",
    ],
    experiments=EXPERIMENTS,
    claims=lambda results: claims.claims(results) + mitigation_write_up.claims(results),
    sections=lambda results: sections.sections(results) + mitigation_write_up.sections(results),
)
