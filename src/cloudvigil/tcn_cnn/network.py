"""The Zoom layer and the CNN. A window is an image: a row per metric, a column per step."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, max_pool2d, pad, relu

from cloudvigil.core.saving.storage import storable
from cloudvigil.nn.encoders import Encoder
from cloudvigil.nn.head import xavier

_LEAST_SHARING = 4


class ZoomLayer(nn.Module):
    """Parallel causal convolutions over time, shared by the metrics and joined as channels.

    Parameters
    ----------
    kernels : tuple of int
        The steps that each branch sees.
    channels : int
        The output channels of each branch.

    Examples
    --------
    >>> import torch
    >>> from cloudvigil.tcn_cnn import ZoomLayer
    >>> ZoomLayer(kernels=(2, 4, 8, 16), channels=32)(torch.zeros(1, 1, 4, 64)).shape
    torch.Size([1, 128, 4, 64])
    """

    def __init__(self, kernels: tuple[int, ...], channels: int) -> None:
        super().__init__()
        self.kernels = kernels
        self.branches = nn.ModuleList(xavier(nn.Conv2d(1, channels, (1, k))) for k in kernels)

    def forward(self, image: Tensor) -> Tensor:
        """From (batch, 1, metrics, steps) to (batch, channels, metrics, steps)."""
        outputs = [
            branch(pad(image, (kernel - 1, 0)))
            for branch, kernel in zip(self.branches, self.kernels, strict=True)
        ]
        return relu(torch.cat(outputs, dim=1))


@storable("zoom-cnn")
class ZoomCnn(Encoder):
    """The Zoom layer, then 3x3 convolutions with ReLU and 2x2 pooling. Either part may be empty.

    Parameters
    ----------
    rows : tuple of int
        The metric that each row of the image shows.
    window : int
        The steps in a window.
    kernels : tuple of int
        The steps that each branch of the Zoom layer sees.
    zoom_channels : int
        The output channels of each branch.
    channels : tuple of int
        The output channels of each 3x3 convolution.

    Examples
    --------
    >>> import torch
    >>> from cloudvigil.tcn_cnn import ZoomCnn
    >>> encoder = ZoomCnn((0, 1, 2, 3), 64, (2, 4, 8, 16), zoom_channels=32, channels=(64, 128))
    >>> encoder(torch.zeros(1, 64, 4)).shape
    torch.Size([1, 2048])
    """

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
        """From (batch, steps, metrics) to (batch, width)."""
        image = self.zoom(self._image(windows))
        for convolution in self.convolutions:
            image = _pool(relu(convolution(image)))
        return _flatten(image)

    @torch.no_grad()
    def encode_for_scoring(self, windows: Tensor) -> Tensor:
        """What `forward` gives. Consecutive windows share most of their first convolution."""
        if not self._can_share(windows):
            return self(windows)
        # ReLU and pooling commute, and this way round ReLU has a quarter of the work.
        image = relu(_pool(self._shared_convolution(self._image(windows))))
        for convolution in self.convolutions[1:]:
            image = relu(_pool(convolution(image)))
        return _flatten(image)

    def _image(self, windows: Tensor) -> Tensor:
        return windows.mT[:, None, self.rows]

    def _can_share(self, windows: Tensor) -> bool:
        """Whether each window is the one before, a step on, and enough can be shared to pay."""
        # A subclass's own `forward` must not be bypassed.
        applies = type(self).forward is ZoomCnn.forward and len(self.convolutions) > 0
        pays = len(windows) >= _LEAST_SHARING and windows.shape[1] >= 2 * self.edge + 2
        return applies and pays and torch.equal(windows[1:, :-1], windows[:-1, 1:])

    def _shared_convolution(self, image: Tensor) -> Tensor:
        """The Zoom layer and first convolution of consecutive windows, for a third of the work.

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


def _pool(image: Tensor) -> Tensor:
    return max_pool2d(image, 2, ceil_mode=True)


def _flatten(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).flatten(1)
