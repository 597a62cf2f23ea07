import lightgbm
import numpy as np
import pytest

from cloudvigil.boosting import BoostedTrees, Boosting
from cloudvigil.core.errors import InputError
from cloudvigil.core.saving.storage import read_folder, write_folder


def test_saved_trees_give_lightgbms_own_answers_on_top_of_an_initial_score(tmp_path):
    samples = np.random.default_rng(0).normal(size=(300, 3))
    targets, start = samples[:, 0] * samples[:, 1] > 0, samples[:, 2].copy()
    trees = Boosting(trees=5)._boost(samples, targets, 0, {"objective": "binary"}, init_score=start)
    write_folder(tmp_path, "trees", trees)
    theirs = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1)
    theirs.fit(samples, targets, init_score=start)
    loaded = read_folder(tmp_path, "trees")
    np.testing.assert_allclose(
        loaded.predict(samples, raw=True), theirs.booster_.predict(samples, raw_score=True)
    )
    assert loaded.predict(samples[:0]).shape == (0,)


def test_damaged_trees_are_a_clear_error():
    with pytest.raises(InputError, match="damaged"):
        BoostedTrees.from_saved({"text": np.frombuffer(b"no trees", np.uint8)})
