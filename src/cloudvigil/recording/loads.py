"""The workload and the faults. Each runs as a process of its own: `python loads.py NAME PLAN`.

A process reads severities, one a line, from its standard input, and ends when that closes. So it
cannot outlive the recorder, however that ends. Only the standard library is imported, to keep the
processes small.
"""

import contextlib
import hashlib
import json
import math
import mmap
import os
import random
import signal
import socket
import sqlite3
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

MB = 2**20
LOSS = 0.2
_TICK = 0.004


@dataclass(frozen=True)
class Workload:
    """Healthy activity at full demand. Demand wanders between a third of that and all of it."""

    queries_per_second: float
    rows_per_query: int
    commit_mb: float
    transfers_per_second: float
    transfer_mb: float
    resident_mb: int
    cache_mb: int


WORKLOADS = {
    "web": Workload(300, 12_000, 0.02, 200, 0.15, 0, 40),
    "batch": Workload(25, 300_000, 0.8, 25, 0.7, 100, 60),
}


@dataclass
class Load:
    """What the processes may use, and the severity now asked of this one (0 for none)."""

    workload: str
    seed: int
    folder: str
    episode_seconds: float
    memory_mb: int
    file_mb: int
    severity: float = 0.0

    def database(self) -> None:
        """Queries on an SQLite table, each followed by a commit to a journal."""
        work, rng = WORKLOADS[self.workload], random.Random(f"{self.seed} queries")
        table = sqlite3.connect(":memory:")
        table.execute("create table orders (amount real)")
        rows = ((rng.random(),) for _ in range(work.rows_per_query))
        table.executemany("insert into orders values (?)", rows)
        commit = self._writer()
        for size in self._arrivals(work.queries_per_second, "queries"):
            last = int(size * work.rows_per_query)
            table.execute("select avg(amount) from orders where rowid < ?", (last,)).fetchall()
            commit(size * work.commit_mb)

    def cache(self) -> None:
        """Memory that grows and shrinks with demand, as a leak does but slower."""
        work = WORKLOADS[self.workload]
        held: list[mmap.mmap] = []
        for _ in _ticks(0.05):
            wanted = min(work.resident_mb + work.cache_mb * self._demand("cache"), self.memory_mb)
            _resize(held, wanted)

    def network(self) -> None:
        """File transfers over loopback. The fault is a slow, lossy link that holds them back."""
        work = WORKLOADS[self.workload]
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, MB // 8)
            sender = socket.create_connection(server.getsockname())
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MB // 8)
            receiver = server.accept()[0]
        _start(lambda: self._receive(receiver))
        content = memoryview(os.urandom(MB))
        for size in self._arrivals(work.transfers_per_second, "transfers"):
            sender.sendall(content[: int(size * work.transfer_mb * MB)])

    def leak(self) -> None:
        """Up to 100 MB/s, and slowly enough for an episode to stay within the memory cap."""
        rate = min(100, self.memory_mb / self.episode_seconds)
        held: list[mmap.mmap] = []
        leaked, severity = 0.0, 0.0
        for elapsed in _ticks(_TICK):
            leaked = leaked + rate * severity * elapsed if self.severity == severity else 0
            severity = self.severity
            _resize(held, min(leaked, self.memory_mb))

    def cpu(self) -> None:
        """Keeps every core busy for up to all of its time, at the lowest priority."""
        os.nice(19)
        block = bytes(MB // 4)

        def spin() -> None:
            while True:
                began = time.monotonic()
                busy = 0.3 + 0.7 * self.severity if self.severity else 0
                while time.monotonic() < began + busy * 0.02:
                    hashlib.sha256(block)  # Hashing lets go of the interpreter's lock.
                time.sleep((1 - busy) * 0.02)

        for _ in range((os.cpu_count() or 1) - 1):
            _start(spin)
        spin()

    def disk(self) -> None:
        """Up to 60 MB/s of synchronous writes, round and round one capped file."""
        write = self._writer()
        for elapsed in _ticks(2 * _TICK):
            if self.severity:
                write(60 * self.severity * elapsed)

    def _receive(self, link: socket.socket) -> None:
        """At severity 1, the paper's 10 Mbit/s; a lost read uses its turn and moves nothing."""
        rng = random.Random(f"{self.seed} loss")
        while True:
            severity = self.severity
            if severity:
                time.sleep(_TICK)
                if rng.random() >= LOSS:
                    link.recv(int(1.25e6 / severity * _TICK))
            else:
                link.recv(MB // 8)

    def _writer(self) -> Callable[[float], None]:
        """A function that writes and syncs up to a megabyte. The file has no name to leave."""
        file = tempfile.TemporaryFile(dir=self.folder, buffering=0)  # noqa: SIM115
        content = memoryview(os.urandom(MB))

        def write(megabytes: float) -> None:
            if file.tell() > (self.file_mb - 1) * MB:
                file.seek(0)
            file.write(content[: int(megabytes * MB)])
            os.fsync(file.fileno())

        return write

    def _arrivals(self, per_second: float, name: str) -> Iterator[float]:
        """Wait for each request of a Poisson process, and give its size, between 0.5 and 1."""
        rng = random.Random(f"{self.seed} {name} arrivals")
        while True:
            time.sleep(rng.expovariate(per_second * self._demand(name)))
            yield rng.uniform(0.5, 1)

    def _demand(self, name: str) -> float:
        """Straight lines between random levels, on a clock that knows nothing of the episodes."""
        part, whole = math.modf(time.monotonic() / (1.37 * self.episode_seconds))
        start, end = (random.Random(f"{self.seed} {name} {whole + k}").random() for k in (0, 1))
        return (1 + 2 * (start + part * (end - start))) / 3


def _ticks(period: float) -> Iterator[float]:
    """Wake every `period` seconds, and give the time that has really passed."""
    previous = time.monotonic()
    while True:
        time.sleep(period)
        now = time.monotonic()
        yield now - previous
        previous = now


def _resize(held: list[mmap.mmap], megabytes: float) -> None:
    """Hold this much memory, in touched blocks that go straight back to the system."""
    block, blocks = MB // 4, int(4 * megabytes)
    del held[blocks:]
    while len(held) < blocks:
        held.append(mmap.mmap(-1, block, flags=mmap.MAP_PRIVATE))
        held[-1][:: mmap.PAGESIZE] = b"\1" * (block // mmap.PAGESIZE)


def _start(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()


def _obey(name: str, load: Load) -> None:
    def fail(problem: threading.ExceptHookArgs) -> None:
        print(f"{name}: {problem.exc_value}", file=sys.stderr)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.excepthook = fail
    _start(getattr(load, name))
    for line in sys.stdin:
        load.severity = float(line)
    with contextlib.suppress(OSError):
        Path(load.folder).rmdir()
    os._exit(0)


if __name__ == "__main__":
    _obey(sys.argv[1], Load(**json.loads(sys.argv[2])))
