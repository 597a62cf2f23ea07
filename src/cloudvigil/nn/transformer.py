"""The transformer encoder that VMShield, the contrastive detector and their baselines share."""

import torch
from torch import Tensor, nn

from cloudvigil.core.errors import ConfigError
from cloudvigil.core.saving.storage import storable
from cloudvigil.nn.encoders import Encoder


@storable("transformer-encoder")
class TransformerEncoder(Encoder):
    """Embedded steps with sinusoidal positions, attention blocks, and the mean over steps.

    The blocks are the standard post-norm ones. `printed` gives VMShield's Eq 51-52 as they stand.
    """

    positions: Tensor

    def __init__(
        self,
        metrics: int,
        window: int,
        width: int = 64,
        heads: int = 4,
        layers: int = 2,
        hidden: int = 128,
        printed: bool = False,
    ) -> None:
        sizes = {"width": width, "heads": heads, "layers": layers, "hidden": hidden}
        super().__init__(metrics=metrics, window=window, printed=printed, **sizes)
        if width % heads:
            raise ConfigError(f"a width of {width} cannot be shared among {heads} heads")
        self.embed = nn.Linear(metrics, width)
        self.register_buffer("positions", sinusoids(window, width), persistent=False)
        self.blocks = nn.Sequential(*(_Block(width, heads, hidden, printed) for _ in range(layers)))
        self.width = width

    def forward(self, windows: Tensor) -> Tensor:
        return self.blocks(self.embed(windows) + self.positions).mean(1)


class _Block(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int, printed: bool) -> None:
        super().__init__()
        self.heads, self.printed = heads, printed
        self.scale = (width if printed else width // heads) ** -0.5
        self.project, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width))
        self.attention_norm = nn.Identity() if printed else nn.LayerNorm(width)
        self.feed_norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor) -> Tensor:
        by_head = self.project(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = by_head
        attended = nn.functional.scaled_dot_product_attention(query, key, value, scale=self.scale)
        attended = self.mix(attended.transpose(1, 2).flatten(2))
        if not self.printed:
            attended = tokens = self.attention_norm(tokens + attended)
        return self.feed_norm(tokens + self.feed(attended))


def sinusoids(steps: int, width: int) -> Tensor:
    """The positional encoding of Vaswani et al., as steps by width."""
    columns = torch.arange(width)
    angles = torch.arange(steps)[:, None] / 10_000 ** (columns // 2 * 2 / width)
    return torch.where(columns % 2 == 0, angles.sin(), angles.cos())
