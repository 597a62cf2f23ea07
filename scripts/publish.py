"""Commit finished runs to results/, and bring the generated parts of the docs up to date.

    python scripts/publish.py [RUN...] [--leaderboard RUN] [--speed runs/speed.csv]

A page asks for a part with the lines `<!-- NAME -->` and `<!-- end -->`. NAME is `PAPER/TABLE` for
a table of a paper's report, `leaderboard/TABLE`, `speed/PART`, or `commands`. A test fails while
any part is stale.
"""

import argparse
import re
import shutil
from pathlib import Path

import pandas as pd
import typer.main
from speed.tables import speed_table

from cloudvigil.cli.main import app
from cloudvigil.core.plots import as_png
from cloudvigil.experiments import Results
from cloudvigil.experiments.ranking import ranking_blocks
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.runner import write_up
from cloudvigil.report import Table
from cloudvigil.report.tables import as_markdown

ROOT = Path(__file__).parents[1]
RESULTS, PAGES = ROOT / "results", sorted(ROOT.glob("docs/*.md"))
DEFAULT_DETECTOR = "fleet-detector"
# The sets whose labelled incidents taught its shipped scorer.
TRAINED_ON = ("smd", "asd", "jumpstarter", "cloud-monitoring")
_PART = re.compile(r"^<!-- (?!end )(\S+) -->\n.*?^<!-- end -->\n", re.S | re.M)


def commit_run(folder):
    """Keep a paper's numbers, and those of its tables that the docs show."""
    results = Results(folder)
    paper = results.config.paper
    _commit_means(results, paper)
    write_up(results)
    shutil.copy(folder / "claims.csv", RESULTS / paper)
    for name in {name for page in PAGES for name in _PART.findall(page.read_text())}:
        if name.startswith(f"{paper}/"):
            shutil.copy(folder / "tables" / f"{Path(name).name}.md", RESULTS / paper)


def commit_leaderboard(folder):
    """Keep the numbers, tables and diagram of a run of `benchmarks/leaderboard`."""
    results, kept = Results(folder), RESULTS / "leaderboard"
    _commit_means(results, kept.name)
    jobs = results.of("detectors")
    named = {block.name: block for block in ranking_blocks("all", jobs)}
    (kept / "by-data.md").write_text(as_markdown(named["all-by-data"]))
    (kept / "ranks.md").write_text(_captioned(named["all-ranks"]))

    unseen = Selection(results, [job for job in jobs.jobs if job.dataset not in TRAINED_ON])
    named = {block.name: block for block in ranking_blocks("unseen", unseen)}
    ranks, pairs = named["unseen-ranks"], named["unseen-pairs"].cells
    own = pairs[pairs[["Model", "Against"]].eq(DEFAULT_DETECTOR).any(axis=1)]
    rival = own["Against"].where(own["Model"] == DEFAULT_DETECTOR, own["Model"])
    better = ranks.cells["Model"].map(dict(zip(rival, own["Better"], strict=True)))
    ranks.cells["Better of it and the default"] = better.fillna("")
    (kept / "unseen.md").write_text(_captioned(ranks))
    diagram = named["unseen-critical-difference"].figure
    (ROOT / "docs/leaderboard.png").write_bytes(as_png(diagram))


def _captioned(table):
    return f"{table.caption}\n\n{as_markdown(table)}"


def _commit_means(results, name):
    if problems := results.problems():
        raise SystemExit(f"{results.folder.path} is incomplete: {problems[0]}")
    shutil.rmtree(RESULTS / name, ignore_errors=True)
    (RESULTS / name).mkdir(parents=True)
    by_seed = results.frame.groupby(["experiment", "dataset", "model", "setting", "metric"])
    numbers = by_seed["value"].agg(mean="mean", deviation="std", seeds="count")
    numbers.to_csv(RESULTS / name / "means.csv", float_format="%.4g")


def refreshed(text):
    """A page's text with each of its parts generated anew."""
    return _PART.sub(lambda found: f"<!-- {found[1]} -->\n{_part(found[1])}<!-- end -->\n", text)


def _part(name):
    if name == "commands":
        return "\n".join(_commands(typer.main.get_command(app), "cloudvigil"))
    if name.startswith("speed/"):
        return _markdown(speed_table(pd.read_csv(RESULTS / "speed.csv"), Path(name).name))
    return (RESULTS / f"{name}.md").read_text()


def _commands(group, prefix, described=None):
    """A section per command. An option that means the same as earlier is only named."""
    described = set() if described is None else described
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{prefix} {name}", described)
            continue
        rows = [(_usage(option), option.help or "") for option in command.params]
        again = [usage.split()[0] for usage, text in rows if (usage, text) in described]
        new = pd.DataFrame(
            [row for row in rows if row not in described], None, ["Takes", "Meaning"]
        )
        described.update(rows)
        yield f"### `{prefix} {name}`\n\n{' '.join(command.help.split())}\n"
        if len(new):
            yield _markdown(new)
        if again:
            yield f"As above: {', '.join(f'`{usage}`' for usage in again)}.\n"


def _usage(option):
    if option.param_type_name == "argument":
        return option.metavar or option.name.upper()
    value = "" if option.is_flag else f" {option.metavar or option.name.upper()}"
    return option.opts[0] + value


def _markdown(cells):
    return as_markdown(Table("", "", cells))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="*", type=Path, help="Runs of the papers' configs.")
    parser.add_argument("--leaderboard", type=Path, help="A run of benchmarks/leaderboard.")
    parser.add_argument("--speed", type=Path, help="What `python scripts/speed` wrote.")
    options = parser.parse_args()
    for run in options.runs:
        commit_run(run)
    if options.leaderboard:
        commit_leaderboard(options.leaderboard)
    if options.speed:
        shutil.copy(options.speed, RESULTS / "speed.csv")
    for page in PAGES:
        page.write_text(refreshed(page.read_text()))
