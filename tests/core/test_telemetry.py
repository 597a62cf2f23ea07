import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cloudvigil as cv
from cloudvigil.core.errors import InputError
from cloudvigil.core.plots import as_png
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.telemetry import concat

FRAME = pd.DataFrame(
    {
        "entity": [*"aabbb"],
        "time": pd.to_datetime([0, 60, 0, 60, 120], unit="s", utc=True).as_unit("ns"),
        "cpu": [1.0, 2, 3, 4, 5],
        "cmd": [*"xyxyz"],
        "label": [0, 0, 1, 0, 0],
    }
)


@given(st.permutations(range(5)))
def test_any_row_order_packs_to_the_same_table(order):
    frame = cv.Telemetry.from_frame(FRAME.iloc[order]).to_frame()
    pd.testing.assert_frame_equal(
        frame.sort_values("entity", kind="stable", ignore_index=True), FRAME
    )


def test_targets_and_identifiers_are_not_features_unless_asked():
    frame = FRAME.assign(PID=7, attack=0, type="dos", **{"Src IP": "10.0.0.1"})
    data = cv.Telemetry.from_frame(frame)
    assert (data.metrics, list(data.categories)) == (("cpu",), ["cmd"])
    assert cv.Telemetry.from_frame(frame, metrics=["PID"]).metrics == ("PID",)


@pytest.mark.parametrize("labels", ["y", pd.Series([0, 0, 1, 0, 0], name="y")])
def test_the_column_that_holds_the_labels_is_never_a_feature(labels):
    frame = FRAME.drop(columns=["cmd", "label"]).assign(y=[0, 0, 1, 0, 0])
    assert cv.create("robust-z").fit(frame, labels).inputs.metrics == ("cpu",)


def test_labels_made_from_a_metric_do_not_drop_it_silently():
    frame = pd.DataFrame({"cpu": [1.0, 2, 3, 4, 99], "memory": 5.0})
    with pytest.warns(cv.DataWarning, match="named 'cpu'"):
        cv.create("robust-z").fit(frame, frame["cpu"] > 50)
    kept = cv.create("robust-z").fit(frame, (frame["cpu"] > 50).to_numpy())
    assert kept.inputs.metrics == ("cpu", "memory")


def test_an_index_of_dates_is_the_time():
    data = cv.Telemetry.from_frame(FRAME.set_index("time").rename_axis(None))
    assert data.ticks.tolist() == [0, 60e9, 0, 60e9, 120e9]


def test_repeated_times_are_refused_or_merged():
    repeated = pd.concat([FRAME, FRAME.head(1).assign(cpu=5.0)])
    with pytest.raises(InputError, match="VM 'a' has several rows at 1970-01-01"):
        cv.Telemetry.from_frame(repeated)
    assert cv.Telemetry.from_frame(repeated, repeats="merge")["cpu"].tolist() == [3, 2, 3, 4, 5]


def test_parts_join_back_into_the_whole():
    data = cv.Telemetry.from_frame(FRAME)
    whole = concat(
        [data.take(data.positions == 0), data.select(["a"]).last(1), data.select(["b"]).last(2)]
    )
    pd.testing.assert_frame_equal(whole.to_frame(), FRAME)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("fleet.csv", "read a file with cloudvigil.read"),
        (np.zeros((1, 1, 1, 5)), r"not \(1, 1, 1, 5\)"),
        (np.zeros((0, 2)), "no readings"),
        (FRAME[["entity", "time"]], "no numeric column"),
        (FRAME.assign(cpu=["1", "2", "oops", "4", "5"]), "'oops' is not a number"),
        (FRAME.drop(columns="cmd").assign(label="attack"), "no healthy rows"),
    ],
)
def test_unusable_training_data_are_named(data, message):
    with pytest.raises(InputError, match=message):
        cv.create("robust-z").fit(data, "label" if "healthy" in message else None)


@pytest.mark.parametrize(
    ("labels", "classes", "codes"),
    [
        (["leak", "Normal", None, "", "hog"], ("normal", "hog", "leak"), [2, 0, -1, -1, 1]),
        ([0, 2.0, np.nan], ("normal", "2"), [0, 1, -1]),
        (np.array([True, False]), ("normal", "True"), [1, 0]),
    ],
)
def test_labels_are_text_or_numbers(labels, classes, codes):
    parsed = Labels.parse(labels)
    assert (parsed.classes, parsed.codes.tolist()) == (classes, codes)


def test_a_long_missing_metric_takes_its_own_vms_median():
    frame = pd.DataFrame(
        {"entity": np.repeat(["a", "b"], 20), "x": 1.0, "y": np.repeat([10, 90], 20)}
    )
    model = cv.create("domain-som", domains="per-vm").fit(frame)
    assert not model.score(frame.assign(y=np.nan)).flagged.any()


def test_names_are_drawn_as_text():
    data = cv.Telemetry.from_frame(
        FRAME.assign(entity=[r"$\bad$"] * 2 + ["_b"] * 3).drop(columns="cmd")
    )
    for figure in (data.plot(), cv.create("robust-z").fit(data).score(data).plot()):
        assert as_png(figure).startswith(b"\x89PNG")
        assert "_b" in [text.get_text() for text in figure.legends[0].texts]
