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
)
from cloudvigil.experiments.papers.contrastive.pairing import clearly_ahead, column, vm_findings
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.verdicts import Untestable, findings, lead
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
                f"With five labelled incidents its PR-AUC is {_GAIN} times that of its encoder "
                f"trained by cross-entropy alone, {how}.",
                "few labels are said to be enough.",
                f"The ratio of the means is at least {_GAIN}.",
                vm_findings(partial(_multiplies, rival), CONFIRMING, five),
            )
            for rival, how in (
                (CROSS_ENTROPY, "with unlabelled rows as healthy"),
                (LABELLED_ONLY, "on the labelled rows only"),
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
            "It finds a kind of fault that was left out of training.",
            _NOT_TRIED,
            "Its PR-AUC on the kind left out, averaged over kinds, is clearly ahead of that of "
            "cross-entropy alone.",
            findings(results.of("left-out"), _finds_the_unseen),
        ),
    ]


def _multiplies(rival: str, table: pd.DataFrame) -> tuple[bool, str]:
    ours, theirs = column(table, DEFAULT), column(table, rival)
    ratio, gain = ours.mean() / theirs.mean(), lead(ours, theirs)
    figures = f"{ratio:.2f} times: {ours.mean():.3f} against {theirs.mean():.3f}"
    return ratio >= _GAIN, f"{figures}; lead {gain:+.3f} on {gain.count} VMs"


def _ahead(names: str, table: pd.DataFrame) -> tuple[bool, str]:
    ours, variants = column(table, DEFAULT), table.filter(regex=names)
    if variants.empty:
        raise Untestable("the rival has no results")
    best = str(variants.mean().idxmax())
    gain = lead(ours, table[best])
    noise = ", within noise" if gain.low <= 0 <= gain.high else ""
    figures = f"{ours.mean():.3f} against {table[best].mean():.3f} for {best}"
    return gain.mean > 0, f"{figures}; lead {gain:+.3f} on {gain.count} VMs{noise}"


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
