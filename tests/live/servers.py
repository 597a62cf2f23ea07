"""Debian's Prometheus, node_exporter and Alertmanager, on free loopback ports."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from itertools import count

import httpx
import pytest
import yaml

PROGRAMS = ("prometheus", "promtool", "prometheus-node-exporter", "prometheus-alertmanager")
PROGRAMS += ("amtool", "systemd-analyze")
MISSING = [name for name in PROGRAMS if not shutil.which(name)]

live = [
    pytest.mark.live,
    pytest.mark.skipif(
        bool(MISSING) and os.environ.get("CI") != "true",
        reason=f"live test; needs {', '.join(MISSING)}, which .ci/run installs with apt",
    ),
]


# Below the ports that the kernel hands out, one of which could be given away before it is bound.
PORTS = count(20_000 + os.getpid() % 100 * 100)


def free_address():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(PORTS))):
            return f"127.0.0.1:{port}"


def until(condition, seconds=60):
    """The first true value of `condition`. The limit allows for a busy machine."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(0.1)
    pytest.fail(f"waited {seconds} s in vain")


class Program:
    """A process that can be killed and started again. Its output shows when a test fails."""

    def __init__(self, *command, url=None):
        self.command, self.url = [str(part) for part in command], url
        self.start()

    def start(self):
        # Linux shares the cores among sessions first, so one of its own gets it a fair turn.
        self.process = subprocess.Popen(self.command, start_new_session=True)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Servers(ExitStack):
    """All that it starts is killed on leaving it."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def run(self, *command, url=None):
        program = Program(*command, url=url)
        self.callback(program.kill)
        return program

    def yaml(self, name, settings):
        (self.folder / name).write_text(yaml.safe_dump(settings))
        return self.folder / name

    def node_exporter(self, *flags):
        names = ("disable-defaults", "cpu", "meminfo", "diskstats", "netdev", "filesystem")
        return self._serve("prometheus-node-exporter", *(f"--collector.{n}" for n in names), *flags)

    def prometheus(self, *flags, scrape=None):
        jobs = [{"job_name": "node", "static_configs": [{"targets": [scrape]}]}] if scrape else []
        config = {"global": {"scrape_interval": "250ms"}, "scrape_configs": jobs}
        return self._serve(
            "prometheus",
            f"--config.file={self.yaml('prometheus.yml', config)}",
            f"--storage.tsdb.path={self.folder / 'tsdb'}",
            *flags,
        )

    def alertmanager(self, webhook):
        route = {"group_by": ["..."], "group_wait": "0s", "group_interval": "500ms"}
        receiver = {"name": "hook", "webhook_configs": [{"url": webhook}]}
        config = {"route": route | {"receiver": "hook"}, "receivers": [receiver]}
        return self._serve(
            "prometheus-alertmanager",
            f"--config.file={self.yaml('alertmanager.yml', config)}",
            f"--storage.path={self.folder / 'alertmanager'}",
            "--cluster.listen-address=",
        )

    def _serve(self, *command):
        address = free_address()
        flags = (f"--web.listen-address={address}", "--log.level=warn")
        return self.run(*command, *flags, url=f"http://{address}")
