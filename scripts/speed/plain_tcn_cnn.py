"""TCN-CNN as the paper describes it, layer by layer, for windows of 64 steps x 4 metrics."""

import torch
from torch import nn


class PlainTcnCnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(nn.ZeroPad2d((k - 1, 0, 0, 0)), nn.Conv2d(1, 32, (1, k)), nn.ReLU())
            for k in (2, 4, 8, 16)
        )
        self.rest = nn.Sequential(
            *[nn.Conv2d(128, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)],
            *[nn.Conv2d(64, 128, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)],
            *[nn.Flatten(), nn.Linear(2048, 256), nn.ReLU(), nn.Dropout()],
            *[nn.Linear(256, 128), nn.ReLU(), nn.Dropout(), nn.Linear(128, 6)],
        )

    def forward(self, images):
        return self.rest(torch.cat([branch(images) for branch in self.branches], 1))
