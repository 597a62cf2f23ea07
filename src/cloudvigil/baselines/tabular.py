"""Tree ensembles on a row's readings, its categories, and its window's means and deviations."""

from abc import abstractmethod
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from sklearn.ensemble import RandomForestClassifier

from cloudvigil.baselines.trees import Forest
from cloudvigil.boosting import BoostedTrees, Boosting
from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.classifier import Classifier
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.registry import register
from cloudvigil.core.tables.labels import Labels
from cloudvigil.preprocessing import CategoryEncoder, Scaler, smote, window_table

_MOST_CATEGORIES = 1024


class TabularClassifier(Classifier):
    """Subclasses see only a table whose last columns are the categories' codes."""

    reads_categories: ClassVar[bool] = True

    smote: bool = False
    """Even out the classes with synthetic training rows."""
    spans: tuple[Annotated[int, Field(ge=2)], ...] = ()
    """Also read the means and deviations of these many latest rows, where `window` has more."""

    _categories: CategoryEncoder

    @abstractmethod
    def _learn(self, table: Floats, codes: Ints) -> None:
        """Set the fitted state."""

    def _fit(self, batch: Batch, labels: Labels) -> None:
        batch = self._labelled_windows(batch, labels)
        self._categories = CategoryEncoder.fit(batch.data.categories, _MOST_CATEGORIES)
        table, codes = self._table(batch), labels.codes[batch.ends]
        if self.smote:
            scaler, text = Scaler.fit(table), self._text_columns(table)
            scaled, codes = smote(scaler.transform(table), codes, self.seed)
            synthetic = scaler.inverse(scaled[len(table) :])
            synthetic[:, text] = np.abs(synthetic[:, text].round())
            table = np.vstack([table, synthetic])
        self._learn(table, codes)

    def _table(self, batch: Batch) -> Floats:
        values, shorter = batch.data.values, [span for span in self.spans if span < self.window]
        numbers = window_table(values, batch.ends, self.window)
        if shorter:
            moments = [window_table(values, batch.ends, n)[:, values.shape[1] :] for n in shorter]
            numbers = np.hstack([numbers, *moments])
        return self._categories.beside(numbers, batch.data.categories, batch.ends)

    def _text_columns(self, table: Floats) -> list[int]:
        return list(range(table.shape[1] - len(self._categories.known), table.shape[1]))


@register("lightgbm-classifier")
class LightGbm(TabularClassifier, Boosting):
    """LightGBM with its own defaults, but 300 trees.

    References
    ----------
    Ke et al., "LightGBM: A Highly Efficient Gradient Boosting Decision Tree", NeurIPS 2017.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("lightgbm-classifier", trees=20)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    random_cuts: bool = False
    """Where windows overlap, grow the trees as VMShield does: random cuts of a few features."""

    _trees: BoostedTrees

    def _learn(self, table: Floats, codes: Ints) -> None:
        self._trees = self._boost_classes(
            table,
            codes,
            len(self.classes),
            self.seed,
            overlapping=self.random_cuts and self.window > 1,
            categorical_feature=self._text_columns(table),
        )

    def _predict_proba(self, batch: Batch) -> Floats:
        return self._trees.probabilities(self._table(batch))


@register("random-forest-classifier")
class RandomForest(TabularClassifier):
    """scikit-learn's forest with its own defaults. It takes a category's code for a number.

    References
    ----------
    Breiman, "Random Forests", Machine Learning 45, 2001.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("random-forest-classifier", trees=20)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    trees: int = Field(default=100, ge=1, le=10_000)
    """The number of trees."""

    _forest: Forest

    def _learn(self, table: Floats, codes: Ints) -> None:
        grown = RandomForestClassifier(self.trees, random_state=self.seed).fit(table, codes)
        trees = [estimator.tree_ for estimator in grown.estimators_]
        columns = np.eye(len(self.classes))[grown.classes_]
        self._forest = Forest.from_sklearn(trees, [tree.value[:, 0] @ columns for tree in trees])

    def _predict_proba(self, batch: Batch) -> Floats:
        return self._forest.mean_output(self._table(batch))
