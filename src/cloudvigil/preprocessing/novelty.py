"""The common ground of detectors that learn what healthy rows look like, one row at a time."""

from pydantic import Field

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.estimators.detector import DEFAULT_QUANTILE, Detector
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.preprocessing.features import Smoother, smooth
from cloudvigil.preprocessing.scaling import Scaling
from cloudvigil.preprocessing.splits import hold_out_blocks


class NoveltyDetector(Detector):
    """The base of detectors that learn what healthy rows look like, one row at a time.

    It holds their shared settings, so that they differ only in how they measure novelty.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import NoveltyDetector
    >>> class Distance(NoveltyDetector):
    ...     _centre: np.ndarray
    ...
    ...     def _fit(self, batch, labels):
    ...         self._centre = self._samples(batch).mean(axis=0)
    ...
    ...     def _score(self, batch):
    ...         return np.linalg.norm(self._samples(batch) - self._centre, axis=1)
    >>> detector = Distance(window=2).fit(np.array([[1.0], [3.0]] * 10))
    >>> detector.score(np.array([[2.0], [2.0], [8.0]])).values
    array([nan,  0.,  3.])
    """

    scaling: Scaling = "z-score"
    """How metrics are put on one scale, from training rows."""
    smoother: Smoother = "mean"
    """How a `window` of rows becomes one sample."""
    holdout: float = Field(default=0.2, ge=0, le=0.9)
    """The share of each VM's healthy rows kept from training, to set the threshold on."""
    quantile: float = Field(default=DEFAULT_QUANTILE, gt=0, le=1)
    """The threshold is this quantile of the held-out rows' scores."""

    def _samples(self, batch: Batch) -> Floats:
        """One sample for each of `batch.ends`, in the user's units."""
        if self.window == 1:
            return batch.values
        return smooth(batch.data.values, batch.depth, self.window, self.smoother)[batch.ends]

    def _split(self, samples: Floats, vms: Ints) -> tuple[Floats, Floats]:
        """Samples to learn from and to set the threshold on; the same ones if there are too few."""
        held: Bools = hold_out_blocks(vms, self.holdout)
        return (samples[~held], samples[held]) if 0 < held.sum() < len(held) else (samples, samples)
