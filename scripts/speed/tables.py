"""The measurements as the tables of docs/benchmarks.md."""

import pandas as pd

_MODEL_WORK = {"fit": "Fit", "batch": "Score or forecast", "step": "One step"}


def speed_table(rows, part):
    """One part's cells, as text."""
    rows = rows[rows["part"] == part]
    line = {"models": _model, "races": _races}.get(part, _by_size)
    subjects = rows.groupby("subject", sort=False)
    return pd.DataFrame([cells for name, own in subjects for cells in line(name, own)]).fillna("")


def _model(name, rows):
    work = dict(list(rows.groupby("work")))
    cells = {title: _times(work[key]["seconds"]) for key, title in _MODEL_WORK.items()}
    largest = rows[rows["size"] == rows["size"].iloc[-1]].set_index("work")
    cells["Save / load"] = _times(largest.loc[["save", "load"], "seconds"])
    yield {"Model": name, **cells, "MB": f"{largest['megabytes'].max():.0f}"}


def _by_size(name, rows):
    cells = {"": name, "Seconds": _times(rows["seconds"]), "MB": f"{rows['megabytes'].max():.0f}"}
    if rows["peer"].notna().any():
        cells["Peer's seconds"] = _times(rows["peer_seconds"])
    yield cells


def _races(name, rows):
    for row in rows.itertuples():
        yield {
            "Work": name,
            "Peer": row.peer,
            "Peer's seconds": _times([row.peer_seconds]),
            "Ours": _times([row.seconds]),
            "Ratio": f"{_two_digits(row.peer_seconds / row.seconds)}x",
        }


def _times(seconds):
    return " / ".join(map(_two_digits, seconds))


def _two_digits(number):
    return f"{float(f'{number:.2g}'):f}".rstrip("0").rstrip(".")
