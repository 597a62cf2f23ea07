"""The contrastive paper's write-up."""

from cloudvigil.experiments.papers import Paper
from cloudvigil.experiments.papers.contrastive import (
    label_claims,
    label_sections,
    method_claims,
    method_sections,
)
from cloudvigil.experiments.papers.contrastive.design import EXPERIMENTS
from cloudvigil.experiments.results import Results
from cloudvigil.report import Section
from cloudvigil.report.blocks import filled_sections


def _sections(results: Results) -> list[Section]:
    parts = method_sections.parts(results) | label_sections.parts(results)
    return filled_sections(parts)


PAPER = Paper(
    title="Contrastive detector",
    introduction=[
        'Cheng, "Enhancing Intelligent Anomaly Detection in Cloud Backend Systems through '
        'Contrastive Learning and Sensitivity Analysis", Journal of Computer Technology and '
        "Software 3(4), 2024. An encoder and a linear head are trained together, by cross-entropy "
        "and by a contrastive loss that draws windows of one class together. Its formulas are "
        "reconstructed from its prose, and its encoder, window and split are our choices.",
        "The paper uses Yahoo S5, which may not be redistributed. The data named in each table "
        "stand in for it, so its findings are tested as directions, not digits. One model is "
        "fitted on the earlier part of every VM and tested on the later part, with no point "
        "adjustment. The paper promises detection with few labels, yet its method needs them all; "
        "the claims marked Extension are about ContrastiveDetector, which does not.",
    ],
    experiments=EXPERIMENTS,
    claims=lambda results: method_claims.claims(results) + label_claims.claims(results),
    sections=_sections,
)
