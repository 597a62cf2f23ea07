"""The learned part: a network that weighs the candidate forecasts and corrects their mix."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cloudvigil.core.arrays import Floats
from cloudvigil.core.saving.storage import storable
from cloudvigil.nn.network import Network

_DROPOUT = 0.05
_TRUST, _DOUBT, _VETO, _FAR_OFF = 6.0, 0.8, 6.0, 1.4
_TOLERATED = 16.0
_MEAN_WEIGHT, _INTERVAL_WEIGHT = 0.5, 0.6
_LEAST_REACH = 0.003


@storable("forecast-mixer")
class Mixer(Network):
    """What is known of the origin sets the gains and offsets with which each step is read.

    With `follows_spread`, corrections and intervals grow with the candidates' disagreement, and
    the network reads their main track record itself.
    """

    def __init__(
        self,
        *,
        by_origin: int,
        by_step: int,
        candidates: int,
        records: int,
        width: int,
        depth: int = 2,
        coverages: tuple[float, ...] = (0.5, 0.9, 0.98),
        follows_spread: bool = True,
    ) -> None:
        super().__init__(
            by_origin=by_origin,
            by_step=by_step,
            candidates=candidates,
            records=records,
            width=width,
            depth=depth,
            coverages=coverages,
            follows_spread=follows_spread,
        )
        self.candidates, self.coverages, self.follows_spread = candidates, coverages, follows_spread
        self.origin = nn.Sequential(
            nn.Dropout(_DROPOUT),
            nn.Linear(by_origin + 1 + follows_spread * candidates, 2 * width),
            nn.SiLU(),
            nn.Linear(2 * width, 2 * width),
        )
        self.step, self.hidden = nn.Linear(by_step, width), nn.Linear(width, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.RMSNorm(width, 1e-6, False),
                nn.Linear(width, width),
                nn.SiLU(),
                nn.Linear(width, width),
            )
            for _ in range(depth)
        )
        self.votes = nn.ModuleList(nn.Linear(width, candidates) for _ in ("mean", "median"))
        # For the two points: shifts, the intervals' widths, trust and doubt, and more records' say.
        self.parts = (2, 2 * len(coverages), 4, 2 * (records - 1) * follows_spread)
        self.tuning = nn.Linear(width, sum(self.parts))
        # Untrained, it averages the candidates by their records, which is already sensible.
        for parameter in (*self.votes.parameters(), *self.tuning.parameters()):
            nn.init.zeros_(parameter)

    @classmethod
    def migrate(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 1 counted the records among `by_origin`. Its one interval serves as it is."""
        old = saved["architecture"]
        fixed = {"records": 2, "depth": 0, "coverages": (0.9,), "follows_spread": False}
        by_origin = old["by_origin"] - 2 * old["candidates"] - 1
        return saved | {"architecture": old | fixed | {"by_origin": by_origin}}

    def read(self, *inputs: Floats) -> tuple[Tensor, Tensor]:
        """`forward` on arrays. torch widens half precision many times faster than numpy does."""
        return self(*(torch.from_numpy(array).to(self.step.weight) for array in inputs))

    def forward(
        self, by_origin: Tensor, by_step: Tensor, least_error: Tensor, records: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For each case and step: the mean and the median, and the logs of how far each of
        `coverages` reaches below and above the median."""
        known = [by_origin, least_error[:, None], *[records[:, 0]] * self.follows_spread]
        gain, offset = self.origin(torch.cat(known, dim=1))[:, None].chunk(2, dim=-1)
        state = torch.addcmul(offset, self.step(by_step), 1 + gain).relu()
        state = state + self.hidden(state).relu()
        for block in self.blocks:
            state = state + block(state)
        shifts, widths, gates, says = self.tuning(state).float().split(self.parts, dim=-1)

        squashed = by_step[..., : self.candidates].contiguous()
        candidates, distances = _sinh(squashed), squashed.abs()
        # Capped, since a record says little once the series has changed its ways.
        capped = records.tanh()
        # Not learnt: whatever training suggested, a candidate that has just been far off is out.
        veto = _VETO * (records[:, 1:2] - _FAR_OFF).relu()
        points, gates = [], nn.functional.softplus(gates).unflatten(-1, (2, 2))
        for point, vote in enumerate(self.votes):
            trust, doubt = gates[:, :, point].chunk(2, dim=-1)
            say = torch.cat([_TRUST * trust, says.chunk(2, dim=-1)[point]], dim=-1)
            votes = vote(state).float() - veto - say @ capped[:, : say.shape[-1]]
            # Without doubt of far-off candidates, their small shares would add up to a bias.
            shares = torch.addcmul(votes, doubt, distances, value=-_DOUBT).softmax(dim=-1)
            points.append((shares * candidates).sum(dim=-1, keepdim=True))

        unit, usual = torch.tensor(0.5), least_error[:, None, None]
        if self.follows_spread:
            with torch.no_grad():
                unit = 0.03 + (shares * (candidates - points[1]).abs()).sum(dim=-1, keepdim=True)
            usual = (usual + unit.log()) / 2
        reaches = np.log(2) + (widths + usual).clamp(max=10)
        return torch.cat(points, dim=-1) + unit * shifts, reaches.unflatten(-1, (2, -1))

    def predict(self, inputs: Sequence[Floats], coverage: float) -> Tensor:
        """Cases by steps by `STATISTICS`, for an interval of any `coverage`."""
        points, reaches = self.read(*inputs)
        *known, wanted = (NormalDist().inv_cdf((1 + c) / 2) for c in (*self.coverages, coverage))
        shares = [np.interp(wanted, known, unit) for unit in np.eye(len(known))]
        # Outside the coverages that were learnt, the interval grows as a normal one would.
        beyond = wanted / float(np.clip(wanted, known[0], known[-1])) if len(known) > 1 else 1
        reach = beyond * (reaches.sort().values @ reaches.new_tensor(shares)).exp()
        return torch.cat([points, points[..., 1:] + reach * reach.new_tensor([-1, 1])], dim=-1)

    def loss(self, inputs: Sequence[Floats], targets: Tensor, weights: Tensor) -> Tensor:
        """Squared error for the mean, absolute error for the median, and pinball for the rest.

        A case's error flattens once it is `_TOLERATED` times the usual one, so that a freak event
        does not outweigh everything else. The intervals' loss is on logs, which has no scale.
        """
        points, reaches = self.read(*inputs)
        known, targets = ~targets.isnan(), targets.nan_to_num()
        of_mean, of_median = (targets[..., None] - points).unbind(-1)
        errors = torch.stack([of_median.abs(), of_mean.square()], dim=-1)
        by_case = (errors * known[..., None]).mean(dim=1) * weights[:, :2]
        absolute, squared = _TOLERATED * ((by_case / _TOLERATED).log1p() * weights[:, 2:]).mean(
            dim=0
        )

        needed = torch.stack([-of_median, of_median], dim=-1).detach().clamp(min=1e-9).log()
        tails = (1 - reaches.new_tensor(self.coverages)) / 2
        pinball = (needed[..., None] - reaches).relu() + tails * reaches.clamp(
            min=np.log(_LEAST_REACH)
        )
        intervals = (pinball / tails.sqrt()).mean(dim=(-1, -2)) * known
        return absolute + _MEAN_WEIGHT * squared + _INTERVAL_WEIGHT * intervals.mean()


def _sinh(values: Tensor) -> Tensor:
    """Several times quicker than torch's own."""
    growth = values.exp()
    return (growth - 1 / growth) / 2
