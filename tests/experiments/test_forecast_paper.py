"""The verdicts follow the results, whichever way those fall."""

import pytest

from cloudvigil import experiments
from cloudvigil.experiments.runner import write_up
from cloudvigil.experiments.write_up import claims_of
from cloudvigil.report import Verdict


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    sets = ["seeds=1", "experiments.recommended=null", "datasets.fleet.vms=3"]
    sets += ["experiments.long.datasets=[fleet, bitbrains]"]
    # As in the paper's config, one data set has fewer models than another.
    jobs = "{protocol: rolling-origin, datasets: [google-jobs], models: [var]}"
    sets += [f"experiments.short-jobs={jobs}", "experiments.short-jobs.options.mse_at=[6]"]
    out = tmp_path_factory.mktemp("forecast")
    config = experiments.load_config("smoke/forecast", sets)
    experiments.run(config, out, jobs=1, data_dir=out / "no-data", report=False)
    return out


def test_the_report_has_every_figure(folder):
    assert write_up(experiments.Results(folder)).read_text().count("<img") == 5 + 3


@pytest.mark.parametrize(("factor", "verdict"), [(0.1, Verdict.HOLDS), (1.5, Verdict.INCONCLUSIVE)])
def test_a_clear_lead_holds_and_missing_data_are_untestable(folder, factor, verdict):
    results = experiments.Results(folder)
    for experiment in ("short", "long"):
        (job,) = results.of(experiment, model="var-cnn-lstm").finished
        for unit in results.outcomes[job.key].units.values():
            unit.update({name: value * factor**2 for name, value in unit.items()})
    for found in [found for claim in claims_of(results) for found in claim.findings]:
        assert found.verdict == (verdict if found.dataset == "fleet" else Verdict.UNTESTABLE)
