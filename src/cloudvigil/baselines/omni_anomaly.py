"""OmniAnomaly: a recurrent variational autoencoder whose latent variables are linked in time."""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import softplus

from cloudvigil.core.saving.registry import register
from cloudvigil.nn.classifier import Width
from cloudvigil.nn.detector import NeuralDetector


class Gaussian(nn.Linear):
    """A layer that gives the means and the deviations of independent Gaussians."""

    def __init__(self, inputs: int, outputs: int, least_deviation: float) -> None:
        super().__init__(inputs, 2 * outputs)
        self.least_deviation = least_deviation

    def moments(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The means and the deviations."""
        mean, spread = self(inputs).chunk(2, -1)
        return mean, softplus(spread) + self.least_deviation


class PlanarFlow(nn.Module):
    """z + u tanh(w z + b), an invertible bend of the latent space."""

    def __init__(self, latent: int) -> None:
        super().__init__()
        self.plane, self.u = nn.Linear(latent, 1), nn.Parameter(torch.zeros(latent))

    def forward(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """The moved points, and the logarithm of the Jacobian's determinant at each."""
        w, bend = self.plane.weight[0], self.plane(z).tanh()
        # Holding w u above -1 keeps the flow invertible.
        slope = nn.functional.elu(w @ self.u)
        u = self.u + (slope - w @ self.u) * w / (w @ w)
        return z + u * bend, torch.log1p(slope * (1 - bend[..., 0].square()))


class StochasticRnn(nn.Module):
    """The paper's qnet, from rows to latent variables, and its pnet, from those back to rows."""

    def __init__(self, metrics: int, units: int, latent: int, flows: int, least: float) -> None:
        super().__init__()
        self.q_gru = nn.GRU(metrics, units, batch_first=True)
        self.q_dense = nn.Sequential(nn.Linear(units + latent, units), nn.ReLU())
        self.q_latent = Gaussian(units, latent, 1e-4)
        self.flows = nn.ModuleList(PlanarFlow(latent) for _ in range(flows))
        self.transition = nn.Linear(latent, latent, bias=False)
        self.p_gru = nn.GRU(latent, units, batch_first=True)
        self.p_dense = nn.Sequential(nn.Linear(units, units), nn.ReLU())
        self.p_row = Gaussian(units, metrics, least)

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """For each row, -log p(x | z) by metric, and log q(z | x) - log p(z)."""
        z, log_q = self._posterior(windows)
        # The prior is a linear Gaussian state space model that starts from zero.
        before = nn.functional.pad(z, (0, 0, 1, -1))
        log_p = -(z - self.transition(before)).square().sum(2) / 2
        mean, deviation = self.p_row.moments(self.p_dense(self.p_gru(z)[0]))
        return ((windows - mean) / deviation).square() / 2 + deviation.log(), log_q - log_p

    def _posterior(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's z, which depends on the one before. It is drawn only in training."""
        z = windows.new_zeros(len(windows), self.transition.in_features)
        steps = []
        for state in self.q_gru(windows)[0].unbind(1):
            mean, deviation = self.q_latent.moments(self.q_dense(torch.cat([z, state], 1)))
            noise = torch.randn_like(mean) if self.training else torch.zeros_like(mean)
            z = mean + deviation * noise
            steps.append((z, deviation, noise))
        z, deviation, noise = (torch.stack(part, 1) for part in zip(*steps, strict=True))
        log_q = -(noise.square() / 2 + deviation.log()).sum(2)
        for flow in self.flows:
            z, log_determinant = flow(z)
            log_q = log_q - log_determinant
        return z, log_q


@register("omni-anomaly")
class OmniAnomaly(NeuralDetector):
    """How improbable a window's last row is to a stochastic recurrent network.

    The network is trained on the evidence lower bound. The score is the negative reconstruction
    log-probability for each metric, up to a constant. It is taken at the posterior's means, where
    the paper draws samples, so a window always gets the same score. The default sizes are far below
    the paper's, which are `window=100, units=500, flows=20`.

    References
    ----------
    Su, Zhao, Niu, Liu, Sun and Pei, "Robust Anomaly Detection for Multivariate Time Series through
    Stochastic Recurrent Neural Network", KDD 2019.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = 50 + 10 * np.sin(np.arange(300) / 5)
    >>> model = cv.create("omni-anomaly", epochs=2).fit(cpu)
    >>> cpu[250] = 200
    >>> model.score(cpu).flagged[[236, 250]].tolist()
    [False, True]
    """

    units: Width = 32
    """The width of the GRUs and the dense layers."""
    latent: Width = 3
    """The latent variables of each row."""
    flows: int = Field(default=2, ge=0, le=100)
    """The planar flows, which let the posterior be other than Gaussian."""
    least_deviation: float = Field(default=0.03, gt=0)
    """The least deviation of a scaled reading, so that a flat metric does not rule the score."""
    epochs: int = Field(default=10, ge=1)
    learning_rate: float = Field(default=5e-3, gt=0)
    clip_norm: float | None = Field(default=10.0, gt=0)

    def _module(self, metrics: int) -> nn.Module:
        return StochasticRnn(metrics, self.units, self.latent, self.flows, self.least_deviation)

    def _loss(self, module: StochasticRnn, windows: Tensor) -> Tensor:
        return module(windows)[0][:, -1]

    def _training_loss(self, module: StochasticRnn, windows: Tensor, epoch: int) -> Tensor:
        improbability, divergence = module(windows)
        return (improbability.sum(2) + divergence).mean()
