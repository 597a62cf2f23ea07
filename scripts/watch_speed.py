"""Time a watcher's step for a large fleet, and follow its memory over a long replay.

python scripts/watch_speed.py [step] [replay] [--vms 10000] [--days 10]

It starts its own Prometheus on loopback, which holds a marker an hour for each VM and makes the
readings out of those. Times are the watcher's CPU time, so the server's own work is not in them.
"""

import argparse
import socket
import subprocess
import tempfile
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path
from time import perf_counter, process_time, sleep

import httpx
import numpy as np
import psutil

import cloudvigil as cv
from cloudvigil.live.config import WatchConfig
from cloudvigil.live.prometheus import Prometheus
from cloudvigil.live.watcher import Watcher

FIRST, MINUTE = 1_700_006_400 * 10**9, 60 * 10**9
SEED = "last_over_time(vm[1h])"
QUERIES = {f"metric{k}": f"20 + sin({SEED} * (time() % 1e5 + {k}) ^ 2)" for k in range(8)}
QUERIES["metric0"] += f" + 60 * (sin({SEED} + time() / 14000) > bool 0.9998)"  # a hog a day


@contextmanager
def watching(hours_by_vm, training_steps, **settings):
    """A watcher of these VMs, and a function that polls at a step."""
    with tempfile.TemporaryDirectory() as scratch, socket.create_server(("127.0.0.1", 0)) as free:
        folder, address = Path(scratch), f"127.0.0.1:{free.getsockname()[1]}"
        free.close()
        markers = [
            f'vm{{instance="vm-{vm:05}:9100"}} {vm + 1} {FIRST // 10**9 + 3600 * hour}\n'
            for vm, hours in enumerate(hours_by_vm)
            for hour in hours
        ]
        (folder / "markers").write_text("".join(markers) + "# EOF\n")
        (folder / "prometheus.yml").touch()
        load = "promtool tsdb create-blocks-from openmetrics -q --max-block-duration=999h markers"
        subprocess.run(load.split(), cwd=folder, check=True)
        serve = "prometheus --config.file=prometheus.yml --storage.tsdb.path=data --log.level=error"
        serve += f" --storage.tsdb.retention.time=10y --web.listen-address={address}"
        server = subprocess.Popen(serve.split(), cwd=folder)
        try:
            sleep(3)
            config = WatchConfig(
                prometheus={"url": f"http://{address}", "queries": QUERIES, "timeout": "5m"},
                **{name: folder / name for name in ("model", "state", "incidents")},
                **{"listen": "127.0.0.1:0", "delay": 0, "backfill": 0} | settings,
            )
            with closing(Prometheus(config.prometheus, MINUTE)) as source:
                training = source.history(FIRST, FIRST + (training_steps - 1) * MINUTE).data
            cv.FleetDetector().fit(training).save(config.model)
            with closing(Watcher(config)) as watcher:

                def poll(step):
                    watcher.prometheus.now = lambda: FIRST + step * MINUTE
                    watcher.poll()
                    assert not watcher.health.status.problems

                yield watcher, poll
        finally:
            server.terminate()
            server.wait()


def step(options):
    """One new row of each VM, from the request to the metrics page."""
    seconds = defaultdict(list)

    def timed(name, work):
        def run(*arguments, **keywords):
            began = process_time()
            result = work(*arguments, **keywords)
            seconds[name].append(process_time() - began)
            return result

        return run

    with watching([range(2)] * options.vms, 64) as (watcher, poll), httpx.Client() as scraper:
        poll(70)
        watcher.prometheus.read = timed("Parsing the answers", watcher.prometheus.read)
        watcher.scorer.score = timed("Scoring and alerting", watcher.scorer.score)
        save, watcher.save = watcher.save, timed("Saving the ledger and incidents", watcher.save)
        scrape = timed("Serving the metrics page", lambda: scraper.get(watcher.health.url))
        for row in range(71, 80):
            timed("The whole step", lambda row=row: (poll(row), scrape()))()
        for name, times in seconds.items():
            print(f"{name}: {np.median(times):.2f} s, at most {max(times):.2f} s")
        began = perf_counter()
        timed("checkpoint", save)()
        print(
            f"A checkpoint: {seconds['checkpoint'][0]:.2f} s, {perf_counter() - began:.2f} s with "
            f"the disk, {size(watcher) / 1e6:.0f} MB. {len(watcher.ledger.open)} open incidents"
        )


def replay(options):
    """100 VMs at a time, each replaced after a day; polled every 20 steps."""
    hours = 24 * options.days + 48
    lives = [range(max(n - 24, 0), n) for n in (1 + vm * 24 // 100 for vm in range(hours * 5))]
    lives = [life for life in lives if life.start < hours]
    with watching(lives, 300, forget_after="6h", checkpoint_every=5) as (watcher, poll):
        for day in range(options.days):
            for row in range(300 + 1440 * day, 300 + 1440 * (day + 1), 20):
                poll(row)
            watcher.save()
            lines = watcher.config.incidents.read_bytes().count(b"\n")
            print(
                f"Day {day + 1}: {psutil.Process().memory_info().rss / 1e6:.0f} MB of memory, "
                f"{size(watcher) / 1e6:.2f} MB of state, "
                f"{len(watcher.scorer.stream.scoring.state.slots)} VMs held, {lines} lines"
            )


def size(watcher):
    return sum(file.stat().st_size for file in watcher.config.state.glob("*/*"))


if __name__ == "__main__":
    parts = {run.__name__: run for run in (replay, step)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--vms", type=int, default=10_000)
    parser.add_argument("--days", type=int, default=10)
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options)
