"""Cheng's joint contrastive and classification detector, and its extension to scarce labels."""

from cloudvigil.contrastive.detector import ContrastiveDetector
from cloudvigil.contrastive.joint import JointDetector
from cloudvigil.contrastive.loss import Pairs, contrastive_loss, joint_loss

__all__ = ["ContrastiveDetector", "JointDetector", "Pairs", "contrastive_loss", "joint_loss"]
