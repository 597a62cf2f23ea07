"""What a training run tells of itself: its losses, each epoch's report, and progress lines."""

import logging
import sys
from dataclasses import dataclass, field
from time import monotonic
from typing import TYPE_CHECKING

import pandas as pd
from torch import nn

from cloudvigil.core.estimators.fitting import QUIET
from cloudvigil.core.plots import new_figure
from cloudvigil.core.saving.storage import storable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SECONDS_BETWEEN_LINES = 5.0

log = logging.getLogger("cloudvigil.training")


@storable("training-history")
@dataclass
class History:
    """The losses of a training run.

    Attributes
    ----------
    training : list of float
        Each epoch's mean loss over its batches.
    validation : list of float
        The validation loss after each epoch. It is empty if nothing was held out.
    best_epoch : int
        The epoch, counted from 0, whose weights were kept.

    Examples
    --------
    >>> from cloudvigil.nn import History
    >>> history = History(training=[0.9, 0.5, 0.3], validation=[0.8, 0.6, 0.7], best_epoch=1)
    >>> history.validation[history.best_epoch]
    0.6
    """

    training: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    best_epoch: int = 0

    def to_frame(self) -> pd.DataFrame:
        """The two losses, by epoch counted from 1."""
        columns = {"training_loss": self.training, "validation_loss": self.validation}
        frame = pd.DataFrame({name: pd.Series(c, dtype=float) for name, c in columns.items()})
        return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="epoch"))

    def plot(self) -> "Figure":
        """Draw each loss by epoch, and mark the epoch whose weights were kept.

        Each has a panel of its own, since a model may validate by another measure than it trains.
        """
        losses = self.to_frame().iloc[:, : 1 + bool(self.validation)]
        figure, axes = new_figure(1, losses.shape[1], size=(4.5 * losses.shape[1], 3))
        for panel, (name, loss) in zip(axes.flat, losses.items(), strict=True):
            panel.plot(loss, marker=".")
            panel.axvline(self.best_epoch + 1, color="black", ls="--", lw=0.8, label="kept")
            panel.set(xlabel="epoch", ylabel=str(name).replace("_", " "))
            panel.locator_params(axis="x", integer=True)
        panel.legend(frameon=False)
        return figure


@dataclass(frozen=True)
class Epoch:
    """What a `callback` of `fit` is given after each epoch.

    Attributes
    ----------
    model : str
        The class that is being trained. VMShield trains two in turn.
    number : int
        The epoch that has ended, counted from 1.
    epochs : int
        The most epochs that will be run.
    training_loss : float
        The epoch's mean loss over its batches.
    validation_loss : float or None
        It is None if nothing was held out.
    network : torch.nn.Module
        The network in training, to be read and not changed.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> model = cv.create("usad", epochs=2)
    >>> _ = model.fit(list(range(50)), callback=lambda epoch: print(epoch.model, epoch.number))
    Usad 1
    Usad 2
    """

    model: str
    number: int
    epochs: int
    training_loss: float
    validation_loss: float | None
    network: nn.Module = field(repr=False)


class ProgressLines:
    """Prints a whole line every few seconds, which a pipe or a log shows as a terminal does."""

    def __init__(self) -> None:
        self.started = self.last_line = monotonic()

    def __call__(self, epoch: Epoch) -> None:
        if (now := monotonic()) - self.last_line < SECONDS_BETWEEN_LINES:
            return
        self.last_line, validation = now, epoch.validation_loss
        say(
            f"{epoch.model}: epoch {epoch.number} of {epoch.epochs}, loss {epoch.training_loss:.4g}"
            + ("" if validation is None else f", validation loss {validation:.4g}")
            + f", {now - self.started:.0f} s"
        )


def say(line: str) -> None:
    """Print to standard error, or log the line in a program that has set up logging."""
    if QUIET.get():
        return
    if log.hasHandlers():
        log.info(line)
    else:
        print(line, file=sys.stderr, flush=True)
