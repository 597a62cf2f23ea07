"""What holds for every registered classifier, and for a user's own."""

import numpy as np
import pytest
from registered import fitted, later, models_of, training

import cloudvigil as cv
from cloudvigil.core.errors import InputError


class NearestMean(cv.Classifier):
    """As a user would write one."""

    _means: np.ndarray

    def _fit(self, batch, labels):
        batch = self._labelled_windows(batch, labels)
        codes = labels.codes[batch.ends]
        self._means = np.array([batch.values[codes == c].mean(0) for c in range(len(self.classes))])

    def _predict_proba(self, batch):
        closeness = 1 / np.linalg.norm(batch.values[:, None] - self._means, axis=2)
        return closeness / closeness.sum(axis=1, keepdims=True)


@pytest.fixture(params=[*models_of(cv.Classifier), "own"])
def model(request):
    if request.param == "own":
        return NearestMean(window=4).fit(training(), "label")
    return fitted(request.param)


def test_probabilities_sum_to_one_and_the_score_is_their_abnormal_part(model):
    probabilities = model.predict_proba(later(), past=training())
    assert probabilities.classes == ("normal", "cpu_hog", "disk_hog", "memory_leak", "network_hog")
    assert list(probabilities.to_frame().columns[2:]) == list(probabilities.classes)
    np.testing.assert_allclose(probabilities.values.sum(axis=1), 1, atol=1e-5)
    scores = model.score(later(), past=training())
    np.testing.assert_allclose(scores, 1 - probabilities.values[:, 0], atol=1e-5)


def test_a_row_without_a_full_window_has_no_class(model):
    predicted = model.predict_proba(later()).predicted
    assert predicted[0] is None
    assert predicted[50] in model.classes


@pytest.mark.parametrize("label", ["normal", "cpu_hog"])
def test_labels_of_one_class_are_an_error(model, label):
    with pytest.raises(InputError, match=f"needs labels .* hold {label}$"):
        model.clone().fit(training().assign(label=label), "label")
