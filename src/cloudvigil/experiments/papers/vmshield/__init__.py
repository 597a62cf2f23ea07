"""VMShield's protocols, claims and figures."""

from pathlib import Path

from cloudvigil.experiments.papers import register_paper

register_paper(
    "vmshield",
    title="VMShield",
    text=Path(__file__).with_name("text.yaml"),
    protocols={
        "folds": f"{__name__}.protocols:Folds",
        "unseen": f"{__name__}.protocols:Unseen",
        "cost": f"{__name__}.protocols:Latency",
        "mitigation": f"{__name__}.mitigation:Mitigation",
    },
    studies=f"{__name__}.studies:STUDIES",
    claims=f"{__name__}.claims:claims",
    figures=f"{__name__}.figures:FIGURES",
    budget=f"{__name__}.studies:budget",
    data=[f"ton-iot-{kind}{part}" for kind in ("memory", "disk") for part in ("", "-full")],
)
