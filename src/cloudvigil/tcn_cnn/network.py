"""The Zoom layer and the CNN. A window is an image: a row per metric, a column per step."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear, max_pool2d, pad

from cloudvigil.core.saving.storage import storable
from cloudvigil.nn.encoders import Encoder
from cloudvigil.nn.head import xavier

_LEAST_SLIDING = 4


class ZoomLayer(nn.Module):
    """Parallel causal convolutions over time, shared by the metrics and joined as channels."""

    def __init__(self, kernels: tuple[int, ...], channels: int) -> None:
        super().__init__()
        self.longest = max(kernels)
        self.branches = nn.ModuleList(xavier(nn.Conv2d(1, channels, (1, k))) for k in kernels)

    def forward(self, image: Tensor) -> Tensor:
        """From (batch, 1, metrics, steps) to (batch, channels, metrics, steps), channels last."""
        # With the kernels padded to one length, all the branches are a single matrix product.
        kernels = [branch.get_parameter("weight").flatten(1) for branch in self.branches]
        weight = torch.cat([pad(k, (self.longest - k.shape[1], 0)) for k in kernels])
        bias = torch.cat([branch.get_parameter("bias") for branch in self.branches])
        pasts = pad(image[:, 0], (self.longest - 1, 0)).unfold(2, self.longest, 1)
        joined = linear(pasts.reshape(-1, self.longest), weight, bias).relu_()
        return joined.view(*pasts.shape[:3], len(bias)).permute(0, 3, 1, 2)


@storable("zoom-cnn")
class ZoomCnn(Encoder):
    """The Zoom layer, then 3x3 convolutions with ReLU and 2x2 pooling. Either part may be empty."""

    def __init__(
        self,
        rows: tuple[int, ...],
        window: int,
        kernels: tuple[int, ...],
        zoom_channels: int,
        channels: tuple[int, ...],
    ) -> None:
        super().__init__(
            rows=rows,
            window=window,
            kernels=kernels,
            zoom_channels=zoom_channels,
            channels=channels,
        )
        self.rows, self.edge = list(rows), max(kernels, default=1)
        self.zoom = ZoomLayer(kernels, zoom_channels) if kernels else nn.Identity()
        depths = (len(kernels) * zoom_channels or 1, *channels)
        self.convolutions = nn.ModuleList(
            xavier(nn.Conv2d(inputs, outputs, 3, padding=1)) for inputs, outputs in pairwise(depths)
        )
        shrink = 2 ** len(channels)
        self.width = depths[-1] * math.ceil(len(rows) / shrink) * math.ceil(window / shrink)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, windows: Tensor) -> Tensor:
        image = windows.mT[:, None, self.rows]
        if not self.convolutions:
            return _flat(self.zoom(image))
        first, *others = self.convolutions
        image = _pooled(self._sliding(image) if self._slides(image) else first(self.zoom(image)))
        for convolution in others:
            image = _pooled(convolution(image))
        return _flat(image)

    def _slides(self, image: Tensor) -> bool:
        """Whether each window is the one before, a step on, and enough can be shared to pay."""
        if torch.compiler.is_compiling():
            return False  # An exported graph cannot look at its input first.
        worthwhile = len(image) >= _LEAST_SLIDING and image.shape[3] >= 2 * self.edge + 2
        return worthwhile and torch.equal(image[1:, ..., :-1], image[:-1, ..., 1:])

    def _sliding(self, image: Tensor) -> Tensor:
        """The first convolution of sliding windows, for a third of the work.

        Windows agree on every column that the padding at their ends does not reach, so those
        columns are computed once, on the series itself.
        """
        first, edge, steps = self.convolutions[0], self.edge, image.shape[3]
        assert isinstance(first, nn.Conv2d)
        series = self.zoom(torch.cat([image[:1], image[1:, ..., -1:].transpose(0, 3)], 3))
        start = first(self.zoom(image[..., : edge + 1]))[..., :edge]
        middle = first(series)[0, ..., edge:-1].unfold(2, steps - edge - 1, 1).permute(2, 0, 1, 3)
        end = conv2d(series[..., steps - 2 :], first.weight[..., :2], first.bias, padding=(1, 0))
        parts = [part.permute(0, 2, 3, 1) for part in (start, middle, end.transpose(0, 3))]
        return torch.cat(parts, 2).permute(0, 3, 1, 2)


def _pooled(image: Tensor) -> Tensor:
    # ReLU and pooling commute, and this way round ReLU has a quarter of the work.
    return max_pool2d(image, 2, ceil_mode=True).relu()


def _flat(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).flatten(1)
