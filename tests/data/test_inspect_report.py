import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import cloudvigil as cv
from cloudvigil.core.errors import InputError
from cloudvigil.data.overview import Survey
from cloudvigil.report.exploration import exploration_report

FLEET = cv.simulate(3, 900, faults=["cpu_hog"], fault_share=0.2)
FRAME = FLEET.to_frame()


def test_counts_and_correlations_agree_with_pandas_and_scipy():
    survey, times = Survey.of(FLEET), FRAME.query("label != 'normal'")["time"].dt
    counts = survey.counts()
    periods = {"day": times.tz_localize(None).dt.floor("D"), "hour": times.hour}
    for period, values in (periods | {"weekday": times.day_of_week}).items():
        assert counts[period][lambda n: n > 0].to_dict() == values.value_counts().to_dict()
    assert counts["day"].iloc[0] == 0
    assert survey.class_counts.to_dict() == FRAME["label"].value_counts().to_dict()
    assert survey.ranked[0] == "cpu"
    np.testing.assert_allclose(survey.correlations(list(FLEET.metrics)), spearmanr(FLEET.values)[0])


def test_sampling_loses_neither_a_spike_nor_a_rare_class():
    frame = pd.DataFrame({"x": np.zeros(900_000), "label": 0})
    frame.loc[123_456] = 9, 1
    survey = Survey.of(cv.Telemetry.from_frame(frame))
    assert len(survey.sample) < len(frame) and survey.ranked == ["x"]
    assert survey.series("x")["highest"].max() == survey.by_class["1"]["x"].item() == 9


def test_the_label_column_is_the_most_detailed_that_knows_health():
    columns = {"x": 1.0, "attack": [0, 1, 1, 1], "type": ["normal", "dos", "xss", "xss"]}
    data = cv.Telemetry.from_frame(pd.DataFrame(columns | {"class": list("abcd")}))
    assert Survey.of(data).label_column == "type"
    assert not Survey.of(data, "class").has_faults
    with pytest.raises(InputError, match="more than 30"):
        Survey.of(FLEET, "cpu")


@pytest.mark.parametrize(
    ("columns", "sections"),
    [
        ({"x": [1.0]}, []),
        ({"x": [1.0, 2], "empty": np.nan, "label": 0}, ["Series", "Distributions"]),
        (
            {"x": [-1e12, 0, 1, np.nan], "y": [np.nan, 2, 1, 3], "label": [0, 0, None, 1]},
            ["Series", "Distributions", "Correlations"],
        ),
        ({"time": ["1969-12-01", "1970-02-01"], "x": 1.0}, ["By day and hour"]),
    ],
)
def test_scant_data_get_the_sections_that_they_can_fill(columns, sections):
    report = exploration_report(Survey.of(cv.Telemetry.from_frame(pd.DataFrame(columns))), [], [])
    assert [section.title for section in report.sections] == sections


def test_the_command_writes_a_page_in_which_names_stay_text(cli, tmp_path):
    frame = FRAME[["entity", "time", "cpu", "disk"]].rename(columns={"disk": r"<b>$\x$"})
    frame.assign(kind=FRAME["label"].replace("cpu_hog", "<script>")).to_csv("a.csv", index=False)
    command = ["data", "inspect", "a.csv", "--labels", "kind", "--report"]
    assert cli(*command, "a.html").code == 0
    page = (tmp_path / "a.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page and "Faulty rows by day" in page
    assert "--overwrite" in cli(*command, "a.html").err
    assert "must name an .html file" in cli(*command, "a.csv", "--overwrite").err
