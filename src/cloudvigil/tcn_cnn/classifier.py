"""The paper's detector, with the paper's settings as its defaults."""

from typing import Literal

import numpy as np
from pydantic import Field

from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.registry import register
from cloudvigil.core.tables.labels import Labels
from cloudvigil.nn.classifier import NeuralClassifier, Width
from cloudvigil.tcn_cnn.network import ZoomCnn

# A 3x3 kernel relates neighbouring rows, so their order matters. Other metrics follow these.
ROW_ORDER = ("memory", "cpu", "disk", "network")
_IDLE_SHARE_OF_RANGE = 0.1


@register("tcn-cnn")
class TcnCnn(NeuralClassifier):
    """Names the fault in a window of any metrics, from labelled examples of any classes.

    A window is an image with a row for each metric (Eq 3). The Zoom layer looks along time at
    several scales, a CNN relates the metrics to each other, and dense layers give each class's
    probability. The score is 1 - p(normal), which Eq 7 cuts at 0.5.

    References
    ----------
    Chen, Xu and Gou, "IaaS Cloud Adaptive Anomaly Detection Based on the DQN Algorithm", Journal of
    Web Engineering 25(4), 2026. DOI 10.13052/jwe1540-9589.2543.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.tcn_cnn import TcnCnn
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = TcnCnn(window=4, zoom_channels=2, channels=(8,), epochs=10)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    kernels: tuple[Width, ...] = Field(default=(2, 4, 8, 16), max_length=16)
    """The Zoom layer's branches, by the steps that each sees. `()` leaves the layer out."""
    zoom_channels: Width = 32
    """The output channels of each Zoom branch."""
    channels: tuple[Width, ...] = Field(default=(64, 128), max_length=8)
    """The output channels of each of the CNN's layers. `()` leaves the CNN out."""
    drop_idle: bool = False
    """As the paper does, leave out healthy windows with every metric in its lowest tenth."""

    hidden: tuple[Width, ...] = (256, 128)
    dropout: float = Field(default=0.5, ge=0, lt=1)
    epochs: int = Field(default=500, ge=1)
    patience: int = Field(default=20, ge=1)
    weight_decay: float = Field(default=1e-4, ge=0)
    precision: Literal["float32", "mixed", "bfloat16"] = "mixed"

    def _encoder(self, metrics: tuple[str, ...]) -> ZoomCnn:
        names = [name for name in ROW_ORDER if name in metrics]
        names += [name for name in metrics if name not in ROW_ORDER]
        rows = tuple(map(metrics.index, names))
        return ZoomCnn(rows, self.window, self.kernels, self.zoom_channels, self.channels)

    def _usable(self, batch: Batch, labels: Labels) -> Batch:
        if self.drop_idle:
            values, ends = batch.data.values, batch.ends
            limit = values.min(axis=0) + _IDLE_SHARE_OF_RANGE * np.ptp(values, axis=0)
            busy_so_far = np.append(0, np.cumsum((values > limit).any(axis=1)))
            busy = busy_so_far[ends + 1] > busy_so_far[ends + 1 - self.window]
            batch = batch.keep(busy | labels.faulty[ends])
        return super()._usable(batch, labels)
