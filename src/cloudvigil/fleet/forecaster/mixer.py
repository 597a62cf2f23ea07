"""The learned part: a network that weighs the candidate forecasts and corrects their mix."""

import torch
from torch import Tensor, nn

from cloudvigil.core.storage import storable
from cloudvigil.nn.network import Network

_DROPOUT = 0.2
_TOLERATED = 16.0
_MEAN_WEIGHT = _INTERVAL_WEIGHT = 0.5


@storable("forecast-mixer")
class Mixer(Network):
    """What is known of the origin sets the gains and offsets with which each step is read."""

    def __init__(self, *, by_origin: int, by_step: int, candidates: int, width: int) -> None:
        super().__init__(by_origin=by_origin, by_step=by_step, candidates=candidates, width=width)
        self.candidates = candidates
        self.origin = nn.Sequential(
            nn.Dropout(_DROPOUT),
            nn.Linear(by_origin, 2 * width),
            nn.SiLU(),
            nn.Linear(2 * width, 2 * width),
        )
        self.step, self.hidden = nn.Linear(by_step, width), nn.Linear(width, width)
        self.votes = nn.ModuleList(nn.Linear(width, candidates) for _ in ("mean", "median"))
        self.tuning = nn.Linear(width, 6)
        # Untrained, it gives an average of the candidates, which is already sensible.
        for parameter in (*self.votes.parameters(), *self.tuning.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, by_origin: Tensor, by_step: Tensor) -> Tensor:
        """The mean, the median, and the interval's reach below and above the median."""
        gain, offset = self.origin(by_origin)[:, None].chunk(2, dim=-1)
        state = torch.addcmul(offset, self.step(by_step), 1 + gain).relu()
        state = state + self.hidden(state).relu()

        squashed = by_step[..., : self.candidates].contiguous()
        candidates, distances = squashed.sinh(), squashed.abs()
        shifts, doubts, widths = self.tuning(state).chunk(3, dim=-1)
        points = [
            # Without doubt of far-off candidates, their small shares would add up to a bias.
            (torch.addcmul(vote(state), doubt, distances, value=-1).softmax(-1) * candidates).sum(
                -1
            )
            for vote, doubt in zip(
                self.votes, nn.functional.softplus(doubts).chunk(2, dim=-1), strict=True
            )
        ]
        usual_error = by_step[..., self.candidates, None].sinh()
        reaches = widths.clamp(max=7).exp() * (2 * usual_error + 0.3)
        return torch.cat([torch.stack(points, dim=-1) + shifts / 2, reaches], dim=-1)


def forecast_loss(output: Tensor, targets: Tensor, weights: Tensor, tail: float) -> Tensor:
    """Squared error for the mean, and pinball losses for the median and the interval's ends.

    Each case's loss flattens once it is `_TOLERATED` times the usual one, so that a freak
    event does not outweigh everything else.
    """
    mean, median, below, above = output.unbind(-1)
    known, targets = ~targets.isnan(), targets.nan_to_num()
    error = targets - median
    outside = (-error.detach() - below).relu() + (error.detach() - above).relu()
    absolute = error.abs() + _INTERVAL_WEIGHT * (outside + tail * (below + above))
    losses = torch.stack([absolute, (targets - mean).square()], dim=-1)
    by_case = (losses * known[..., None]).mean(dim=1) * weights
    flattened = _TOLERATED * (by_case / _TOLERATED).log1p().mean(dim=0)
    return flattened[0] + _MEAN_WEIGHT * flattened[1]
