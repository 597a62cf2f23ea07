"""VMShield: an encoder, density clustering, a boosted transformer and a mitigation controller."""

from cloudvigil.vmshield.classifier import BoostedTransformer
from cloudvigil.vmshield.clustering import DensityClustering
from cloudvigil.vmshield.controller import MitigationController
from cloudvigil.vmshield.decisions import Action, Decisions, Reason
from cloudvigil.vmshield.encoder import FeatureEncoder
from cloudvigil.vmshield.model import VMShield
from cloudvigil.vmshield.threat import threat_of

__all__ = [
    "Action",
    "BoostedTransformer",
    "Decisions",
    "DensityClustering",
    "FeatureEncoder",
    "MitigationController",
    "Reason",
    "VMShield",
    "threat_of",
]
