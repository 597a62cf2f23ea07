from copy import deepcopy

import pytest
import torch
from torch import nn

from cloudvigil.nn import seeded
from cloudvigil.nn.optimiser import Adam


@pytest.mark.parametrize(("decay", "clip_norm"), [(0, None), (0.1, 0.05)])
def test_adam_equals_torchs(decay, clip_norm):
    with seeded(0):
        ours = nn.ModuleList([nn.Conv2d(2, 3, 2), nn.Conv2d(2, 3, 2)])
        batches = torch.randn(6, 4, 2, 5, 5)
    theirs = deepcopy(ours.to(memory_format=torch.channels_last))
    optimiser = Adam(ours.parameters(), 0.1, decay, clip_norm)
    reference = torch.optim.Adam(theirs.parameters(), 0.1, weight_decay=decay)
    # The layers take turns, so each step leaves one of them without a gradient.
    for step, batch in enumerate(batches):
        optimiser.step(ours[step % 2](batch).square().mean())
        reference.zero_grad()
        theirs[step % 2](batch).square().mean().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), clip_norm or torch.inf)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
