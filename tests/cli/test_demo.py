from cloudvigil.experiments.config import shipped_configs
from cloudvigil.workflows import demo


def test_the_demo_covers_every_paper():
    assert {f"papers/{name}" for name in demo.shipped_papers()} == {
        name for name in shipped_configs() if name.startswith("papers/")
    }


def test_the_demo_ends_with_one_report_and_keeps_it(cli, tmp_path, monkeypatch):
    # `check` runs every smoke config already, so one paper will do here.
    monkeypatch.setattr(demo, "shipped_papers", lambda: ["som"])
    monkeypatch.setattr(demo, "_SAMPLES", 300)
    done = cli("demo", "--out", "tour", "--jobs", "1")
    assert (done.code, done.out.splitlines()[-1]) == (0, "Report: tour/report.html")
    page = (tmp_path / "tour/report.html").read_text()
    assert all(
        f">{title}</h2>" in page for title in ("Detect", "Forecast", "SOM detection domains")
    )
    assert page.count("<img") >= 6
    again = cli("demo", "--out", "tour")
    assert (again.code, "--overwrite" in again.err) == (2, True)
