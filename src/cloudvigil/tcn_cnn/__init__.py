"""The TCN-CNN ("Zoom-CNN") fault classifier of Chen, Xu and Gou (2026)."""

from cloudvigil.tcn_cnn.classifier import TcnCnn
from cloudvigil.tcn_cnn.network import ZoomCnn, ZoomLayer

__all__ = ["TcnCnn", "ZoomCnn", "ZoomLayer"]
