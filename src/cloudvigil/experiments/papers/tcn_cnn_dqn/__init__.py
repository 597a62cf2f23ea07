"""The TCN-CNN and DQN paper: its protocols, claims and figures."""

from pathlib import Path

from cloudvigil.experiments.papers import register_paper

register_paper(
    "tcn-cnn-dqn",
    title="TCN-CNN and its DQN controller",
    text=Path(__file__).with_name("text.yaml"),
    protocols={
        "classification": f"{__name__}.protocols:Classification",
        "transfer": f"{__name__}.protocols:Transfer",
        "controller": f"{__name__}.protocols:Controller",
    },
    studies=f"{__name__}.studies:STUDIES",
    claims=f"{__name__}.claims:claims",
    figures=f"{__name__}.figures:FIGURES",
    budget=f"{__name__}.studies:budget",
)
