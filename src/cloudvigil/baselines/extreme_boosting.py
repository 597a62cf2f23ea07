"""XGBoost, which is an extra."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from cloudvigil.baselines.tabular import TabularClassifier
from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.errors import CloudvigilError, InputError
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.registry import register
from cloudvigil.core.saving.storage import storable


@storable("xgboost-trees")
@dataclass(frozen=True, eq=False)
class _Trees:
    saved: Array
    """The bytes of XGBoost's own format."""

    @cached_property
    def booster(self) -> Any:
        xgboost = _xgboost()
        try:
            return xgboost.Booster(model_file=bytearray(self.saved))
        except xgboost.core.XGBoostError:
            raise InputError("saved XGBoost trees are damaged") from None


@register("xgboost-classifier")
class XgBoost(TabularClassifier):
    """XGBoost with its own defaults. It needs the `xgboost` extra.

    References
    ----------
    Chen and Guestrin, "XGBoost: A Scalable Tree Boosting System", KDD 2016.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("xgboost-classifier", trees=20)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    trees: int = Field(default=100, ge=1, le=100_000)
    """The rounds of boosting."""

    _trees: _Trees

    def _learn(self, table: Floats, codes: Ints) -> None:
        xgboost, classes = _xgboost(), len(self.classes)
        several = {"objective": "multi:softprob", "num_class": classes}
        parameters = several if classes > 2 else {"objective": "binary:logistic"}
        text = self._text_columns(table)
        kinds = ["c" if column in text else "q" for column in range(table.shape[1])]
        data = xgboost.DMatrix(table, codes, feature_types=kinds, enable_categorical=True)
        booster = xgboost.train(parameters | {"seed": self.seed}, data, self.trees)
        self._trees = _Trees(np.frombuffer(booster.save_raw(), np.uint8))

    def _predict_proba(self, batch: Batch) -> Floats:
        if not len(batch.ends):
            return np.empty((0, len(self.classes)))
        found = self._trees.booster.inplace_predict(self._table(batch))
        return found if found.ndim == 2 else np.column_stack([1 - found, found])


def _xgboost() -> Any:
    try:
        import xgboost
    except ImportError:
        raise CloudvigilError("XGBoost is an extra: pip install 'cloudvigil[xgboost]'") from None
    return xgboost
