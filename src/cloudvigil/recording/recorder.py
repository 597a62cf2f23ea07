"""The recorder: samples on a steady clock, with the scenarios switched in step."""

import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from cloudvigil.core.arrays import Floats
from cloudvigil.core.settings import Settings
from cloudvigil.recording.injection import running_loads, schedule
from cloudvigil.recording.sampler import METRICS, Sampler, free_memory

MOST_ROWS = 2_000_000
_WARM_UP_SECONDS = 1.5


class Recorder(Settings):
    """Samples this machine. With `inject`, it does so under a workload and labelled faults.

    Memory and CPU are in percent, and disk and network in MB/s. The faults are a memory leak, alone
    or with CPU, disk or network trouble. They run as real processes, within caps on what they use.

    Examples
    --------
    >>> from cloudvigil.recording import Recorder
    >>> Recorder(seconds=0.2, rate=10).record().columns.tolist()
    ['entity', 'time', 'memory', 'cpu', 'disk', 'network']
    """

    seconds: float = Field(default=60, gt=0)
    """How long to record."""
    rate: float = Field(default=1, gt=0, le=200)
    """Samples a second."""
    inject: bool = False
    """Whether to run the workload and the faults, and to label each row."""
    workload: Literal["web", "batch"] = "web"
    """Many small queries and transfers, or a few large ones."""
    episode_rows: int = Field(default=240, ge=1, le=MOST_ROWS)
    """The length of one scenario."""
    interface: str | None = None
    """The network interface to count; by default, all of them."""
    entity: str = Field(default_factory=socket.gethostname, min_length=1)
    """The machine's name in the table; by default, its host name."""
    seed: int = Field(default=0, ge=0)
    """Decides the order of the scenarios, their severities and the workload's demand."""

    @model_validator(mode="after")
    def _of_a_size_to_hold(self) -> Self:
        if not 1 <= self.seconds * self.rate <= MOST_ROWS:
            raise ValueError(f"seconds times rate must be between 1 and {MOST_ROWS:,} samples")
        return self

    def record(self, scratch: str | Path = ".") -> pd.DataFrame:
        """Record for `seconds`. Ctrl-C ends the recording early and keeps what it has.

        Parameters
        ----------
        scratch : str or Path
            A folder on a real disk. The disk load works in a temporary folder inside it.

        Returns
        -------
        pandas.DataFrame
            A row for each sample. With `inject`, it has a `label`, a `severity` and an `episode`.
        """
        rows = round(self.seconds * self.rate)
        plan = schedule(rows, self.episode_rows, self.seed)
        labels, severities = plan["label"].tolist(), plan["severity"].tolist()
        readings = np.full((rows, len(METRICS)), np.nan)
        began = pd.Timestamp.now("UTC")
        with suppress(KeyboardInterrupt), ExitStack() as stack:
            sampler = Sampler(1 / self.rate, self.interface)
            if self.inject:
                episode_seconds = self.episode_rows / self.rate
                switch = stack.enter_context(
                    running_loads(
                        self.workload, self.seed, Path(scratch), episode_seconds, free_memory()
                    )
                )
                time.sleep(_WARM_UP_SECONDS)
                sampler = Sampler(1 / self.rate, self.interface)

            def prepare(row: int) -> None:
                # The last switch changes nothing, but it checks that every process is still there.
                if self.inject and (labels[row] != labels[max(row - 1, 0)] or row == rows - 1):
                    switch(labels[row], severities[row])

            began = pd.Timestamp.now("UTC")
            self._fill(readings, sampler, prepare)

        times = began.round("ms") + pd.Timedelta(seconds=1 / self.rate) * np.arange(1, rows + 1)
        frame = pd.DataFrame(readings.round(4), columns=METRICS)
        frame.insert(0, "time", times)
        frame.insert(0, "entity", self.entity)
        return (frame.join(plan) if self.inject else frame).dropna(ignore_index=True)

    def _fill(self, readings: Floats, sampler: Sampler, prepare: Callable[[int], None]) -> None:
        """Take each row when it is due. A row whose moment was missed stays empty."""
        began = time.monotonic()
        for row in range(len(readings)):
            prepare(row)
            wait = began + (row + 1) / self.rate - time.monotonic()
            if wait > 0:
                time.sleep(wait)
                readings[row] = sampler.sample()
