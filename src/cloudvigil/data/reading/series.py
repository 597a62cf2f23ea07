"""From a series' labels or legend to its VM and its metric."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from cloudvigil.core.tables.columns import ENTITY_NAMES, plain_name

Labels: TypeAlias = Mapping[str, str]

METRIC = "__name__"

_LABELLED = re.compile(r"(?P<name>[^{(]*?)\s*[{(](?P<labels>.*=.*)[})]")
_LABEL = re.compile(r'([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^,]*))')
_HOST = re.compile(
    r"[^\s_/|:]+:\d{2,5}|\d+(\.\d+){3}|i-[0-9a-f]{8,}|[^\W_]+(-[^\W_]+)*-[a-z]?\d+[a-z]?(\.[\w-]+){2,}"
    r"|[^\W_]+(-[^\W_]+)*-[a-z]?\d+[a-z]?|(vm|host|node|server|srv|web|db|app)([-_]?\d+|-[^\W_]+)",
    re.IGNORECASE,
)
_METRIC_WORD = re.compile(r"(cpu|core|mem|disk|net|eth|load|metric|sensor|feature|value)", re.I)
_SEPARATORS = (" - ", ": ", " ", "|", "/", ":", ".", "_")


def parse_legends(legends: Sequence[str], are_vms: bool = False) -> list[Labels] | None:
    """The labels in legends such as `up{instance="a"}` or `web-01 cpu`; None if they name no VM."""
    labelled = [_LABELLED.fullmatch(legend) for legend in legends]
    if all(labelled):
        return [_labels(match) for match in labelled if match]
    for separator in _SEPARATORS:
        for split in (str.partition, str.rpartition):
            left, _, right = zip(*(split(legend, separator) for legend in legends), strict=True)
            for vms, metrics in ((left, right), (right, left)):
                named = all(vms) and all(metric[:1].isalpha() for metric in metrics)
                if named and _are_hosts(vms) and not _are_hosts(legends):
                    return [{"entity": v, METRIC: m} for v, m in zip(vms, metrics, strict=True)]
    return [{"entity": legend} for legend in legends] if are_vms or _are_hosts(legends) else None


def name_series(
    series: Sequence[Labels],
    vm: str,
    metric: str,
    entity_label: str | None = None,
    known: Sequence[str] | None = None,
) -> list[tuple[str, str]]:
    """Each series' VM and metric, with `vm` and `metric` for those that name none.

    Where series share both, the labels that differ join the metric's name, so none is lost.
    Given the `known` names of an earlier call, the labels in those join it instead.
    """
    keys = [(vm_of(labels, entity_label) or vm, labels.get(METRIC) or metric) for labels in series]
    telling = _labels_that_differ(keys, series) if known is None else _labels_in(known)
    if not any(telling.values()):
        return keys

    def full_name(name: str, labels: Labels) -> str:
        extra = [f"{label}={labels[label]}" for label in sorted(telling[name]) if labels.get(label)]
        return f"{name}{{{','.join(extra)}}}" if extra else name

    return [(key[0], full_name(key[1], labels)) for key, labels in zip(keys, series, strict=True)]


def _labels_that_differ(
    keys: Sequence[tuple[str, str]], series: Sequence[Labels]
) -> dict[str, set[str]]:
    sharing: dict[tuple[str, str], list[Labels]] = defaultdict(list)
    telling: dict[str, set[str]] = defaultdict(set)
    for key, labels in zip(keys, series, strict=True):
        sharing[key].append(labels)
    for (_, name), group in sharing.items():
        present = {label for labels in group for label in labels}
        telling[name] |= {label for label in present if len({s.get(label) for s in group}) > 1}
    return telling


def _labels_in(names: Sequence[str]) -> dict[str, set[str]]:
    telling: dict[str, set[str]] = defaultdict(set)
    for name in names:
        telling[name.partition("{")[0]].update(re.findall(r"[{,]([^{},=]+)=", name))
    return telling


def vm_of(labels: Labels, entity_label: str | None) -> str | None:
    """The value of `entity_label`, or else of a label with a usual name for the VM."""
    if entity_label and entity_label in labels:
        return labels[entity_label]
    by_name = {plain_name(label): value for label, value in labels.items() if value}
    return next((by_name[name] for name in ENTITY_NAMES if name in by_name), None)


def _labels(legend: re.Match[str]) -> Labels:
    labels = {key: quoted or bare.strip() for key, quoted, bare in _LABEL.findall(legend["labels"])}
    return {METRIC: legend["name"]} | labels


def _are_hosts(names: Sequence[str]) -> bool:
    hosts = [name for name in names if _HOST.fullmatch(name) and not _METRIC_WORD.match(name)]
    return 2 * len(hosts) >= len(names) and not any(map(_METRIC_WORD.fullmatch, names))
