"""The experiments of Ullah, Razak, Yogarayan and Sayeed (2025), on host load forecasting."""

from pathlib import Path

from cloudvigil.experiments.papers import register_paper

register_paper(
    "forecast",
    title="VAR + CNN-LSTM",
    text=Path(__file__).with_name("text.yaml"),
    studies=f"{__name__}.studies:STUDIES",
    claims=f"{__name__}.claims:claims",
    figures=f"{__name__}.figures:FIGURES",
    budget=f"{__name__}.studies:budget",
    data=["google-machine"],
)
