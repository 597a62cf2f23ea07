"""Cheng's contrastive detector: its table and sweeps, and learning from few labels."""

from pathlib import Path

from cloudvigil.experiments.papers import register_paper

register_paper(
    "contrastive",
    title="Contrastive detector",
    text=Path(__file__).with_name("text.yaml"),
    protocols={"time-split": f"{__name__}.protocols:TimeSplit"},
    studies=f"{__name__}.studies:STUDIES",
    claims=f"{__name__}.claims:claims",
    figures=f"{__name__}.figures:FIGURES",
    budget=f"{__name__}.studies:budget",
    data=["yahoo-a1", "yahoo-a2", "yahoo-a3", "yahoo-a4"],
)
