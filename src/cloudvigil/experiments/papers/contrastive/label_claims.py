"""What is claimed for `ContrastiveDetector`, judged on the VMs that did not tune its defaults."""

from functools import partial

import pandas as pd

from cloudvigil.experiments.papers.contrastive.design import (
    CHANCE,
    CONFIRMING,
    CROSS_ENTROPY,
    DEFAULT,
    LABELLED_ONLY,
    NO_CONTRAST,
    WITH_CNN,
)
from cloudvigil.experiments.papers.contrastive.pairing import clearly_ahead, column, vm_findings
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.verdicts import Untestable, findings, lead
from cloudvigil.metrics import Estimate
from cloudvigil.report import Claim

_NOT_TRIED = "not tried."
_GAIN = 1.5


def claims(results: Results) -> list[Claim]:
    """From no labels to all."""
    five, rivals = results.of("five-labels"), results.of("rivals")
    return [
        Claim(
            "Extension",
            "With no labels it still finds incidents.",
            _NOT_TRIED,
            "On the confirming VMs, as for the next five, it is clearly ahead of random scores.",
            vm_findings(
                partial(clearly_ahead, DEFAULT, CHANCE), CONFIRMING, results.of("no-labels"), rivals
            ),
        ),
        *[
            Claim(
                "Extension",
                f"With five labelled incidents and {encoder}, its PR-AUC is {_GAIN} times that of "
                "the same encoder trained by cross-entropy alone.",
                "few labels are said to be enough.",
                f"The ratio of the means is at least {_GAIN}, against the better of taking "
                f"unlabelled rows as healthy and leaving them out.{note}",
                vm_findings(partial(_multiplies, suffix), CONFIRMING, five),
            )
            for encoder, suffix, note in (
                ("its default encoder", "", ""),
                ("the paper's encoder", WITH_CNN, " This was added once the above was known."),
            )
        ],
        Claim(
            "Extension",
            "With five labelled incidents the contrastive term itself helps.",
            _NOT_TRIED,
            "It is clearly ahead of itself at lambda = 0, which keeps the synthetic faults.",
            vm_findings(partial(clearly_ahead, DEFAULT, NO_CONTRAST), CONFIRMING, five),
        ),
        *[
            Claim(
                "Extension",
                f"With all labels it is ahead of {rival}.",
                _NOT_TRIED,
                "Its mean PR-AUC is above that of the best variant. A lead whose interval "
                "includes zero is marked as within noise.",
                vm_findings(partial(_ahead, names), CONFIRMING, results.of("all-labels"), rivals),
            )
            for rival, names in (
                ("LightGBM on window statistics", "lightgbm"),
                ("the z-score", "z-score|robust-z"),
            )
        ],
        Claim(
            "Extension",
            "It finds a kind of fault left out of training better than cross-entropy alone does.",
            _NOT_TRIED,
            "Its PR-AUC on the kind left out, averaged over kinds, is clearly ahead.",
            findings(results.of("left-out"), _finds_the_unseen),
        ),
    ]


def _multiplies(suffix: str, table: pd.DataFrame) -> tuple[bool, str]:
    ours = column(table, DEFAULT + suffix)
    gain, figures = _against_best(
        ours, table.filter([CROSS_ENTROPY + suffix, LABELLED_ONLY + suffix])
    )
    ratio = ours.mean() / (ours.mean() - gain.mean)
    return ratio >= _GAIN, f"{ratio:.2f} times: {figures}"


def _ahead(names: str, table: pd.DataFrame) -> tuple[bool, str]:
    gain, figures = _against_best(column(table, DEFAULT), table.filter(regex=names))
    return gain.mean > 0, figures


def _against_best(ours: pd.Series, rivals: pd.DataFrame) -> tuple[Estimate, str]:
    if rivals.empty:
        raise Untestable("the rival has no results")
    best = str(rivals.mean().idxmax())
    gain = lead(ours, rivals[best])
    noise = ", within noise" if gain.low <= 0 <= gain.high else ""
    figures = f"{ours.mean():.3f} against {rivals[best].mean():.3f} for {best}"
    return gain, f"{figures}; lead {gain:+.3f} on {gain.count} VMs{noise}"


def _finds_the_unseen(jobs: Selection) -> tuple[bool, str]:
    def unseen(model: str) -> pd.Series:
        by_kind = {
            kind: jobs.where(model=model, left_out=kind).by_seed(f"pr_auc/{kind}")
            for kind in jobs.levels("left_out")
        }
        return pd.DataFrame(by_kind).mean(axis=1)

    ours, theirs = unseen(DEFAULT), unseen(CROSS_ENTROPY)
    gain = lead(ours, theirs)
    return gain.low > 0, f"{ours.mean():.3f} against {theirs.mean():.3f}; lead {gain:+.3f}"
