"""Commit finished runs to results/, and bring the generated parts of the docs up to date.

    python scripts/publish.py [RUN...] [--speed runs/speed.csv]

A page asks for a part with the lines `<!-- NAME -->` and `<!-- end -->`. NAME is `PAPER/TABLE` for
a table of a paper's report, `speed/PART`, or `commands`. A test fails while any part is stale.
"""

import argparse
import re
import shutil
from pathlib import Path

import pandas as pd
import typer.main
from speed.tables import speed_table

from cloudvigil.cli.main import app
from cloudvigil.experiments import Results
from cloudvigil.experiments.runner import write_up
from cloudvigil.report import Table
from cloudvigil.report.tables import as_markdown

ROOT = Path(__file__).parents[1]
RESULTS, PAGES = ROOT / "results", sorted(ROOT.glob("docs/*.md"))
_PART = re.compile(r"^<!-- (?!end )(\S+) -->\n.*?^<!-- end -->\n", re.S | re.M)


def commit_run(folder):
    """Keep the run's numbers, and those of its tables that the docs show."""
    results = Results(folder)
    if problems := results.problems():
        raise SystemExit(f"{folder} is incomplete: {problems[0]}")
    write_up(results)
    paper = results.config.paper
    shutil.rmtree(RESULTS / paper, ignore_errors=True)
    (RESULTS / paper).mkdir(parents=True)
    by_seed = results.frame.groupby(["experiment", "dataset", "model", "setting", "metric"])
    numbers = by_seed["value"].agg(mean="mean", deviation="std", seeds="count")
    numbers.to_csv(RESULTS / paper / "means.csv", float_format="%.4g")
    for name in {name for page in PAGES for name in _PART.findall(page.read_text())}:
        if name.startswith(f"{paper}/"):
            shutil.copy(folder / "tables" / f"{Path(name).name}.md", RESULTS / paper)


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
    parser.add_argument("--speed", type=Path, help="What `python scripts/speed` wrote.")
    options = parser.parse_args()
    for run in options.runs:
        commit_run(run)
    if options.speed:
        shutil.copy(options.speed, RESULTS / "speed.csv")
    for page in PAGES:
        page.write_text(refreshed(page.read_text()))
