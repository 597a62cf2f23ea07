"""Per-VM work in one process and on two, the start of the workers included.

python scripts/spread_speed.py
"""

from time import perf_counter

import pandas as pd
from loky import get_reusable_executor

import cloudvigil as cv
from cloudvigil.parallel import spread
from cloudvigil.preprocessing import split_by_time


def compare(title, work, warm_up):
    warm_up()
    seconds, tables = [], []
    for jobs in (1, 2):
        get_reusable_executor().shutdown()
        started = perf_counter()
        with spread(jobs):
            tables.append(work().to_frame())
        seconds.append(perf_counter() - started)
    pd.testing.assert_frame_equal(*tables, rtol=1e-5)
    same = "identical" if tables[0].equals(tables[1]) else "equal to five digits"
    print(f"{title}: {seconds[0]:.1f} s alone, {seconds[1]:.1f} s on two; {same}", flush=True)


if __name__ == "__main__":
    few = cv.simulate(4, 2016)
    past, latest = split_by_time(cv.simulate(500, 7 * 1440, step_seconds=60), 0.3)
    compare(
        "FleetDetector, fit and alerts, 500 VMs x 7 days x 1 minute",
        lambda: cv.FleetDetector().fit(past).alerts(latest, past),
        lambda: cv.FleetDetector().fit(few).alerts(few),
    )
    forecaster = cv.FleetForecaster().fit(few)
    past, latest = split_by_time(cv.simulate(500, 14 * 288), 13 / 14)
    compare(
        "FleetForecaster, backtest, 500 VMs x 14 days x 5 minutes",
        lambda: forecaster.backtest(latest, past),
        lambda: forecaster.forecast(few),
    )
