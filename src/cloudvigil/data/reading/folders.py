"""Which files of a folder are telemetry, and what their paths say where their contents do not."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, starmap, takewhile
from pathlib import Path

import numpy as np

from cloudvigil.core.errors import InputError, listed
from cloudvigil.core.tables.columns import DEFAULT_ENTITY, plain_name
from cloudvigil.data.reading.containers import is_tool_output, is_workbook
from cloudvigil.data.reading.options import Notes
from cloudvigil.data.reading.parts import UNNAMED, Part
from cloudvigil.data.reading.shapes import VALUE_NAMES

_TABLES = (".csv", ".tsv", ".parquet", ".json", ".ndjson", ".jsonl")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_HIDDEN = (".", "~", "__MACOSX")
_PLAINLY_NO_DATA = re.compile(
    r"(readme|licen[cs]e|notice|_success).*|.*\.(md|html|pdf|png|jpe?g|svg|py|ipynb|sh|ya?ml)", re.I
)
_METRIC_NAME = re.compile(
    r"(cpu|mem|memory|ram|swap|disk|io|iops|net|network|load|latency|requests|errors)"
    r"([ _.-][a-z]+)*",
    re.I,
)


def stem(file: Path) -> str:
    """The name of the VM in a file that names none."""
    return Path(file.name.removesuffix(".gz")).stem


def files_in(path: Path, notes: Notes) -> list[Path]:
    """The file itself, or the telemetry under a folder. What is skipped is named in `notes`."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path}: no such file or folder")
    visible, hidden = [], []
    for folder, folders, names in os.walk(path):
        hidden += [Path(folder, name) for name in (*folders, *names) if name.startswith(_HIDDEN)]
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN)]
        hidden += [Path(folder, name) for name in folders if Path(folder, name).is_symlink()]
        visible += [Path(folder, name) for name in names if not name.startswith(_HIDDEN)]
    visible = sorted(filter(Path.is_file, visible))
    candidates = [file for file in visible if not _PLAINLY_NO_DATA.fullmatch(file.name)]
    found = [file for file in visible if _is_telemetry(file)]
    found = found or [file for file in candidates if _ends_in(file, (".txt",))]
    if not found:
        raise InputError(f"{path} holds no file that ends in {listed(_TABLES, 4)}, .xlsx or .txt")

    def named(files: Iterable[Path]) -> str:
        return listed((file.relative_to(path) for file in sorted(files)), 10)

    if doubtful := {*candidates} - {*found}:
        notes.warnings.append(f"skipped {named(doubtful)} in {path}; name a file to have it read")
    if others := {*visible, *hidden} - {*candidates, *found}:
        notes.say(f"Skipped as hidden, linked or not data: {named(others)}")
    return found


def _is_telemetry(file: Path) -> bool:
    if _ends_in(file, _WORKBOOKS):
        return is_workbook(file)
    return _ends_in(file, _TABLES) or (
        not _PLAINLY_NO_DATA.fullmatch(file.name) and is_tool_output(file)
    )


def _ends_in(file: Path, endings: tuple[str, ...]) -> bool:
    return file.name.lower().removesuffix(".gz").endswith(endings)


def named_by_paths(parts: Mapping[Path, list[Part]], alone: bool, notes: Notes) -> list[Part]:
    """The files' parts, where a file's path stands in for a VM or a metric that it does not name.

    A file that is `alone` gets plain names, so that a model of train.csv applies to test.csv.
    """
    found = [(path, part) for path, own in parts.items() for part in own]
    if alone:
        return [
            _named(p, DEFAULT_ENTITY, "value" if UNNAMED in p.metrics else None) for _, p in found
        ]
    vms = _vm_names([(path, part) for path, part in found if UNNAMED in part.vms], notes)
    found = [(path, _named(part, vms.get(path), None)) for path, part in found]

    generic = [(path, part) for path, part in found if _names_no_metric(part)]
    metrics = _metric_names(generic, notes)
    return [
        _named(part, None, metrics.get(path)) if _names_no_metric(part) else part
        for path, part in found
    ]


def _names_no_metric(part: Part) -> bool:
    return len(part.metrics) == 1 and plain_name(*part.metrics) in (UNNAMED, *VALUE_NAMES)


def _metric_names(found: Sequence[tuple[Path, Part]], notes: Notes) -> dict[Path, str]:
    """Names for the metrics that are called `value` or nothing, which keep them apart."""
    paths = list(dict.fromkeys(path for path, _ in found))

    # Two queries' results may differ in any label, and still be two metrics.
    unlabelled = [(path, replace(_named(part, None, "value"), labels={})) for path, part in found]
    kinds = [_METRIC_NAME.fullmatch(stem(path)) for path in paths]
    if (all(kinds) and len({kind[1] for kind in kinds if kind}) > 1) or _collide(unlabelled):
        notes.say("Each file's name was taken to name its metric")
        by_file = {path: stem(path) for path in paths}
        named = [(path, _named(part, None, by_file[path])) for path, part in found]
        return _path_names(paths) if _collide(named) else by_file
    # Several such files continue one another, or hold different VMs.
    unnamed = [path for path, part in found if UNNAMED in part.metrics]
    return {path: "value" if paths[1:] else stem(path) for path in unnamed}


def _vm_names(found: Sequence[tuple[Path, Part]], notes: Notes) -> dict[Path, str]:
    """The shortest names that keep different series apart: by file, by folder, or by both."""
    paths = list(dict.fromkeys(path for path, _ in found))
    folders = _path_names([path.parent / "_" for path in paths])
    by_folder = {path: folders[path.parent / "_"] for path in paths}

    def collide(names: Mapping[Path, str], files_name_metrics: bool = False) -> bool:
        def metric(path: Path, part: Part) -> str | None:
            return stem(path) if files_name_metrics and _names_no_metric(part) else None

        return _collide([(path, _named(p, names[path], metric(path, p))) for path, p in found])

    if paths[1:] and all(starmap(_is_named_after_its_metric, found)):
        # Folders that each hold every metric may be days, and not VMs.
        complete = len(paths) == len(folders) * len({*map(stem, paths)})
        for names in [dict.fromkeys(paths, DEFAULT_ENTITY)] * complete + [by_folder]:
            if not collide(names, files_name_metrics=True):
                notes.say("The files are named after metrics, and not after VMs")
                return names
    if not collide(by_file := {path: stem(path) for path in paths}):
        return by_file
    notes.say("Files of one name hold different series, so their folders name the VMs too")
    return _path_names(paths) if collide(by_folder) else by_folder


def _is_named_after_its_metric(path: Path, part: Part) -> bool:
    name = stem(path)
    return bool(_METRIC_NAME.fullmatch(name)) or plain_name(name) in map(plain_name, part.metrics)


def _path_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Each path without the first folders, and the file's name, that all of them share."""
    steps = {path: (*path.absolute().parent.parts, stem(path)) for path in paths}
    shared = takewhile(lambda names: len(set(names)) == 1, zip(*steps.values(), strict=False))
    own = slice(len(list(shared)), -1 if len({*map(stem, paths)}) == 1 else None)
    return {path: "/".join(steps[path][own]) or DEFAULT_ENTITY for path in paths}


def _named(part: Part, vm: str | None, metric: str | None) -> Part:
    if vm and UNNAMED in part.vms:
        part = replace(part, vms=(vm,))
    if metric:
        part = replace(part, metrics={metric: next(iter(part.metrics.values()))})
    return part


def _collide(found: Sequence[tuple[Path, Part]]) -> bool:
    """Whether two files give different readings of one VM's metric over the same period."""
    series: dict[tuple[object, ...], list[tuple[Path, Part]]] = {}
    for path, part in found:
        for key in (
            (vm, metric, *part.labels.items()) for vm in part.vms for metric in part.metrics
        ):
            series.setdefault(key, []).append((path, part))
    spans = {id(part): _span(part) for _, part in found}
    for (vm, metric, *_), sources in series.items():
        sources.sort(key=lambda source: spans[id(source[1])])
        for (path, part), (other_path, other) in pairwise(sources):
            (start, end), (other_start, other_end) = spans[id(part)], spans[id(other)]
            overlap = min(end, other_end) - other_start
            overlaps = overlap > min(end - start, other_end - other_start) / 2
            if path != other_path and overlaps and not _agree(part, other, str(vm), str(metric)):
                return True
    return False


def _span(part: Part) -> tuple[int, int]:
    ticks = np.arange(len(part)) if part.time is None else part.time.view(np.int64)
    return int(ticks.min()), int(ticks.max())


def _agree(first: Part, second: Part, vm: str, metric: str) -> bool:
    """Whether the two are exports of one series: they share times, and the readings at those."""
    if first.time is None or second.time is None:
        return False
    one, two = (part.take(part.row_codes == part.vms.index(vm)) for part in (first, second))
    _, here, there = np.intersect1d(np.asarray(one.time), np.asarray(two.time), return_indices=True)
    same = np.isclose(one.metrics[metric][here], two.metrics[metric][there], equal_nan=True)
    return bool(len(same) and same.mean() > 0.8)
