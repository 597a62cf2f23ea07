"""All that a controller needs of a classifier in order to adapt it."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Literal, Protocol, TypeAlias

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.classifier import Classifier

__all__ = ["FineTunable"]

Layers: TypeAlias = int | Literal["all"]
"""How many of the last dense layers are fine-tuned, or the whole network."""


class Tuner(Protocol):
    """A working copy of a fitted classifier's weights. It is `@storable`."""

    def features(self, windows: Floats) -> Floats:
        """What the frozen layers make of standardised windows. It can be cached."""

    def probabilities(self, features: Floats, pretrained: bool = False) -> Floats:
        """Class probabilities under the current weights, or under those that it began with."""

    def train(self, batches: Iterable[tuple[Floats, Ints]]) -> None:
        """One gradient step on each batch of features and class codes."""

    def reset(self) -> None:
        """Go back to the pre-trained weights, and forget the optimiser's state."""


class FineTunable(Classifier):
    """A classifier that can go on learning from labelled windows.

    `AdaptiveClassifier` adapts any such model. Every neural classifier is one.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("linear-classifier", window=4, epochs=10).fit(cpu, labels)
    >>> tuner = model.tuner(layers=1, learning_rate=0.01)
    >>> busy = tuner.features(model.standardise(np.full((1, 4, 1), 90.0)))
    >>> model.classes[tuner.probabilities(busy).argmax()]
    'cpu_hog'
    """

    @abstractmethod
    def standardise(self, values: Floats) -> Floats:
        """Readings, with metrics on the last axis, in deviations from the training mean."""

    @abstractmethod
    def tuner(self, layers: Layers, learning_rate: float) -> Tuner:
        """A copy of the weights to adapt. The model itself stays as it is.

        Parameters
        ----------
        layers : int or "all"
            How many of the last dense layers are fine-tuned, or the whole network.
        learning_rate : float
            The size of the optimiser's steps.
        """
