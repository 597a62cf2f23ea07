"""The forecasting paper's write-up."""

from cloudvigil.experiments.papers import Paper
from cloudvigil.experiments.papers.forecast.claims import claims
from cloudvigil.experiments.papers.forecast.design import LONG, SHORT
from cloudvigil.experiments.papers.forecast.sections import sections

PAPER = Paper(
    title="VAR + CNN-LSTM",
    introduction=[
        'Ullah, Razak, Yogarayan and Sayeed, "Modified Neural Network Used for Host Utilization '
        'Predication in Cloud Computing Environment", Computers, Materials & Continua 82(3), 2025 '
        "(DOI 10.32604/cmc.2025.059355). A vector autoregression forecasts the linear part of CPU "
        "and memory load, and a CNN-LSTM with the SPOCU activation forecasts what it leaves.",
        "The text available to us has lost its equations, tables and figures, so the method is "
        "reconstructed from its prose and its findings are tested as rankings, not digits. Each "
        "model is fitted once on the first 80 % of every series, then forecasts from origin after "
        "origin in the rest. A step is five minutes. Bitbrains stands in for Dinda's Unix traces, "
        "and the Google series are third parties' extracts from the 2011 cluster trace.",
    ],
    experiments=(*SHORT, *LONG),
    claims=claims,
    sections=sections,
)
