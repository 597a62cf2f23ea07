"""The denoising autoencoder: smoothing and categories (Eq 9-13), and the network (Eq 17-24)."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from cloudvigil.core.saving.storage import storable
from cloudvigil.nn import Encoder
from cloudvigil.preprocessing import Smoother, smooth
from cloudvigil.vmshield.numerics import DoublePrecisionNetwork


@storable("denoising-autoencoder")
class DenoisingAutoencoder(DoublePrecisionNetwork):
    """Eq 17-23. A row of a window holds its `metrics`, then a code for each of `categories`."""

    smoothing: Tensor

    def __init__(
        self,
        metrics: int,
        categories: list[int],
        embedding: int | None,
        window: int,
        smoother: Smoother | None,
        widths: tuple[int, ...],
        encoder: Encoder | None = None,
    ) -> None:
        shape = {"metrics": metrics, "categories": categories, "window": window}
        super().__init__(
            embedding=embedding, smoother=smoother, widths=widths, encoder=encoder, **shape
        )
        self.metrics, self.categories = metrics, categories
        # Eq 9-11 as a matrix, so that smoothing stays inside the window and adds no context.
        weights = smooth(np.eye(window), np.arange(window), window, smoother or "mean")
        smoothing = torch.from_numpy(weights).float() if smoother else torch.eye(window)
        self.register_buffer("smoothing", smoothing, persistent=False)

        one_hot = sum(categories)
        embedded = embedding * len(categories) if embedding else 0
        self.embed = nn.Linear(one_hot, embedded, bias=False) if embedded else nn.Identity()
        self.encode: nn.Module
        if encoder is None:
            self.encode = _dense((window * (metrics + (embedded or one_hot)), *widths))
        else:
            self.encode = nn.Sequential(nn.Unflatten(1, (window, -1)), encoder)
            widths = (*widths[:-1], encoder.width)
        self.decode = _dense(widths[::-1])
        self.decode.append(nn.Linear(widths[0], window * (metrics + one_hot)))

    def clean(self, windows: Tensor) -> Tensor:
        """Smoothed readings and one-hot categories (Eq 12): what the decoder must rebuild."""
        codes = windows[..., self.metrics :].long().unbind(2)
        one_hot = map(nn.functional.one_hot, codes, self.categories)
        return torch.cat([self.smoothing @ windows[..., : self.metrics], *one_hot], 2)

    def forward(self, clean: Tensor, keep: float = 1, noise: float = 0) -> Tensor:
        """The latent vectors, after the corruption of Eq 21-22 if asked for."""
        readings, one_hot = clean[..., : self.metrics], clean[..., self.metrics :]
        inputs = torch.cat([readings, self.embed(one_hot)], 2).flatten(1)  # Eq 13
        if keep < 1 or noise:
            inputs = nn.functional.dropout(inputs, 1 - keep) + noise * torch.randn_like(inputs)
        return self.encode(inputs)

    def errors(self, latents: Tensor, clean: Tensor) -> Tensor:
        """Eq 24: the squared error of each rebuilt element."""
        return (self.decode(latents).view_as(clean) - clean).square()


def _dense(widths: tuple[int, ...]) -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        layers.extend([nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU()])
    return layers
