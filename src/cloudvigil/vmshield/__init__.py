"""VMShield: an encoder, density clustering, a boosted transformer and a mitigation controller.

`model` joins the paper's four stages, each of which has a folder under its name in the paper:

- `afe`, the Adaptive Feature Encoder (Eq 1-31)
- `dac`, Density-Aware Clustering (Eq 32-46)
- `tbc`, the Transformer-Boosting Classifier (Eq 47-62)
- `dmc`, the Dynamic Mitigation Controller (Eq 63-77)

References
----------
"Adaptive and scalable protection framework for virtual machines leveraging deep learning and
dynamic defense", Scientific Reports, 2025. DOI 10.1038/s41598-025-26221-8.
"""

from cloudvigil.vmshield.afe.encoder import FeatureEncoder
from cloudvigil.vmshield.dac.clustering import DensityClustering
from cloudvigil.vmshield.dmc.controller import MitigationController
from cloudvigil.vmshield.dmc.decisions import Decisions, Reason, Response
from cloudvigil.vmshield.dmc.threats import threat_of
from cloudvigil.vmshield.model import ShieldStream, VMShield
from cloudvigil.vmshield.paper import PaperVMShield
from cloudvigil.vmshield.tbc.classifier import BoostedTransformer

__all__ = [
    "BoostedTransformer",
    "Decisions",
    "DensityClustering",
    "FeatureEncoder",
    "MitigationController",
    "PaperVMShield",
    "Reason",
    "Response",
    "ShieldStream",
    "VMShield",
    "threat_of",
]
