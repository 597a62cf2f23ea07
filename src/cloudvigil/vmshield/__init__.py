"""VMShield: an encoder, density clustering, a boosted transformer and a mitigation controller."""

from cloudvigil.vmshield.controller import MitigationController
from cloudvigil.vmshield.decisions import Action, Decisions, Reason
from cloudvigil.vmshield.threat import threat_of

__all__ = ["Action", "Decisions", "MitigationController", "Reason", "threat_of"]
