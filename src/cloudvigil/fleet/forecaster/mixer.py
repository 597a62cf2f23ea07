"""The learned part: a network that weighs the candidate forecasts and corrects their mix."""

import torch
from torch import Tensor, nn

from cloudvigil.core.arrays import Floats
from cloudvigil.core.saving.storage import storable
from cloudvigil.nn.network import Network

_DROPOUT = 0.2
_TRUST, _DOUBT, _VETO, _FAR_OFF = 6.0, 0.8, 6.0, 1.4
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
            nn.Linear(by_origin - 2 * candidates, 2 * width),
            nn.SiLU(),
            nn.Linear(2 * width, 2 * width),
        )
        self.step, self.hidden = nn.Linear(by_step, width), nn.Linear(width, width)
        self.votes = nn.ModuleList(nn.Linear(width, candidates) for _ in ("mean", "median"))
        self.tuning = nn.Linear(width, 8)
        # Untrained, it averages the candidates by their records, which is already sensible.
        for parameter in (*self.votes.parameters(), *self.tuning.parameters()):
            nn.init.zeros_(parameter)

    def read(self, by_origin: Floats, by_step: Floats) -> Tensor:
        """`forward` on arrays. torch widens half precision many times faster than numpy does."""
        return self(*(torch.from_numpy(a).to(self.step.weight) for a in (by_origin, by_step)))

    def forward(self, by_origin: Tensor, by_step: Tensor) -> Tensor:
        """The mean, the median, and the interval's reach below and above the median.

        `by_origin` ends in the track records that `Trials.added_to` appends.
        """
        known, records = by_origin[:, None].tensor_split([-2 * self.candidates], dim=-1)
        gain, offset = self.origin(known).chunk(2, dim=-1)
        state = torch.addcmul(offset, self.step(by_step), 1 + gain).relu()
        state = state + self.hidden(state).relu()

        squashed = by_step[..., : self.candidates].contiguous()
        candidates, distances = squashed.sinh(), squashed.abs()
        least_error, (record, latest) = known[..., -1:], records.chunk(2, dim=-1)
        # Not learnt: whatever training suggested, a candidate that has just been far off is out.
        veto = _VETO * (latest - _FAR_OFF).relu()
        shifts, widths, *by_point = self.tuning(state).chunk(4, dim=-1)
        points = []
        for vote, tuning in zip(self.votes, by_point, strict=True):
            trust, doubt = nn.functional.softplus(tuning).chunk(2, dim=-1)
            # Capped, since a record says little once the series has changed its ways.
            votes = torch.addcmul(vote(state) - veto, trust, record.tanh(), value=-_TRUST)
            # Without doubt of far-off candidates, their small shares would add up to a bias.
            votes = torch.addcmul(votes, doubt, distances, value=-_DOUBT)
            points.append((votes.softmax(dim=-1) * candidates).sum(dim=-1))
        reaches = 2 * (widths + least_error).clamp(max=10).exp()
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
