"""The experiments of Liu, Chen, Zhou and Wu (2016), on SOM detection domains."""

from pathlib import Path

from cloudvigil.experiments.papers import register_paper

register_paper(
    "som",
    title="SOM detection domains",
    text=Path(__file__).with_name("text.yaml"),
    protocols={
        "injected-faults": f"{__name__}.protocols:InjectedFaults",
        "cost": f"{__name__}.protocols:Cost",
    },
    studies=f"{__name__}.studies:STUDIES",
    claims=f"{__name__}.claims:claims",
    figures=f"{__name__}.figures:FIGURES",
    budget=f"{__name__}.studies:budget",
)
