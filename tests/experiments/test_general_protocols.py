from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil import experiments, metrics
from cloudvigil.core.errors import InputError
from cloudvigil.experiments.protocol import protocol_class


def spy(needs=False):
    """A detector, and the list in which it notes the rows and labels that it is fitted on."""
    seen = []

    class Spy(cv.Detector):
        needs_labels: ClassVar[bool] = needs

        def _fit(self, batch, labels):
            assert batch.data.annotations == {}
            seen.append((len(batch.data), int(labels.known.sum())))

        def _score(self, batch):
            return batch.values[:, 0]

    return Spy(), seen


def fleet(*splits):
    frame = cv.simulate(1, 300, fault_share=0.3).to_frame()
    return frame.assign(split=np.repeat(splits, 300 // len(splits))) if splits else frame


@pytest.mark.parametrize("name", ["detection", "alerts"])
@pytest.mark.parametrize(
    ("needs", "asked", "labelled"), [(False, False, 0), (True, False, 150), (False, True, 150)]
)
def test_labels_go_only_where_they_are_required_or_asked_for(name, needs, asked, labelled):
    model, seen = spy(needs)
    outcome = protocol_class(name)(labels=asked).run(cv.Telemetry.from_frame(fleet()), model, 0)
    assert seen == [(150, labelled)]
    assert outcome.metrics["labels_used"] == (labelled > 0)


def test_validation_rows_are_trained_on_and_that_is_said():
    model, seen = spy()
    data = cv.Telemetry.from_frame(fleet("Train", "validation", "test"))
    with pytest.warns(cv.DataWarning, match="count as training rows"):
        outcome = protocol_class("detection")().run(data, model, 0)
    assert (seen, len(outcome.raw[f"scores/{data.entities[0]}"])) == ([(200, 0)], 100)


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        (("train", "holdout", "test"), "holds 'holdout'"),
        (("train", None, "test"), "every row must be"),
        (("train",), "has the `split` 'test'"),
    ],
)
def test_any_other_split_is_refused(splits, message):
    with pytest.raises(InputError, match=message):
        protocol_class("detection")().run(cv.Telemetry.from_frame(fleet(*splits)), spy()[0], 0)


def test_the_command_shows_labels_and_warnings_and_finds_a_file_in_the_working_folder(
    cli, config, tmp_path
):
    fleet("train", "val", "test").to_csv("mine.csv", index=False)
    moved = tmp_path / "configs" / config.name
    moved.parent.mkdir()
    config.rename(moved)
    sets = ["datasets.fleet={source: file, path: mine.csv}", "seeds=1"]
    sets += ["experiments.main.sweep.labels=[false, true]", "experiments.main.models=[random]"]
    done = cli("run", moved, "--out", "out", "--jobs", 1, *(f"--set={each}" for each in sets))
    assert (done.code, done.err.count("count as training rows")) == (0, 1)
    table = (tmp_path / "out/tables/main.md").read_text()
    assert ("| False | none |" in table, "| True | used |" in table) == (True, True)
    used = pd.read_csv("out/results.csv").query("metric == 'labels_used'")
    assert used["value"].tolist() == [0, 1]
    moved.write_text(moved.read_text().replace("models:\n", "  b: {path: b.csv}\nmodels:\n"))
    assert experiments.load_config(moved).datasets["b"]["path"] == str(moved.with_name("b.csv"))


def test_a_config_picks_the_measures_and_each_is_of_the_saved_scores():
    names = ["best_threshold_range_f1", "point_adjusted_f1", "vus_roc", "affiliation_f1"]
    data, model = cv.Telemetry.from_frame(fleet()), spy()[0]
    outcome = protocol_class("detection")(measures=names, adjust_percent=0, buffer=8).run(
        data, model, 0
    )
    truth, scores = data["label"][150:], model.score(data.last(150))
    flagged = scores.values > scores.threshold
    assert list(outcome.metrics)[:5] == [*names, "event_recall"]
    assert [outcome.units[data.entities[0]][name] for name in names] == pytest.approx(
        [
            metrics.at_best_threshold(metrics.range_f1, truth, scores.values),
            metrics.point_adjusted_f1(truth, flagged, k=0),
            metrics.vus_roc(truth, scores.values, 8),
            metrics.affiliation_f1(truth, flagged),
        ]
    )


def test_a_metric_that_only_other_vms_have_is_left_out_of_a_vms_fit():
    frame = cv.simulate(2, 300, fault_share=0.3).to_frame()
    frame.loc[300:, "disk"] = np.nan
    runs = [cv.Telemetry.from_frame(part) for part in (frame, frame[300:].drop(columns="disk"))]
    padded, alone = (protocol_class("detection")().run(d, cv.create("k-nn"), 0) for d in runs)
    name = f"scores/{runs[1].entities[0]}"
    np.testing.assert_array_equal(padded.raw[name], alone.raw[name])
