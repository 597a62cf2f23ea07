"""Times and readings as a person reads them."""

from typing import Any

import numpy as np
import pandas as pd


def moment(time: Any) -> str:
    """A date to the minute or second, or a row number."""
    if not isinstance(time, pd.Timestamp):
        return f"row {time:,}"
    return f"{time:%Y-%m-%d %H:%M:%S}".removesuffix(":00")


def number(value: float) -> str:
    """Three digits or more; nothing for NaN."""
    if np.isnan(value):
        return ""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"
