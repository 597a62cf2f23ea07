"""A watcher of the stand-ins, moved through time by hand."""

import json
from itertools import count

import httpx
import yaml
from prometheus_client.parser import text_string_to_metric_families
from stand_ins import METRICS, at

from cloudvigil.live.config import WatchConfig
from cloudvigil.live.watcher import Watcher

CLIENT = httpx.Client(trust_env=False)


class Killed(BaseException):
    pass


def killing_at(fatal):
    """An `fsync` at whose call of this number the process dies."""
    writes = count()

    def fsync(_):
        if next(writes) == fatal:
            raise Killed

    return fsync


def incident_lines(file):
    return [json.loads(line) for line in file.read_text().split("\n")[:-1]]


def page(url):
    """The samples of a metrics page, by name and label value."""
    families = text_string_to_metric_families(CLIENT.get(url).text)
    return {
        " ".join([sample.name.removeprefix("cloudvigil_"), *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }


class Watching:
    def __init__(self, folder, prometheus, model):
        self.folder, self.prometheus, self.watcher, self.steps = folder, prometheus, None, []
        source = {"url": prometheus.url, "queries": {name: name for name in METRICS}}
        self.settings = {"prometheus": source, "model": str(model), "listen": None}
        self.settings |= {"delay": 0, "backfill": "100m"}

    def config(self, **changes):
        self.settings |= changes
        (self.folder / "watch.yaml").write_text(yaml.safe_dump(self.settings))
        return self.folder / "watch.yaml"

    def start(self, **changes):
        """Any earlier watcher ends as if killed: it saves nothing more."""
        self.kill()
        self.watcher = Watcher(WatchConfig.read(self.config(**changes)))
        self.watcher.on_step.append(self.steps.append)
        return self

    def kill(self):
        if self.watcher:
            self.watcher.close()

    def poll(self, *steps):
        for step in steps:
            self.prometheus.now = at(step)
            self.watcher.poll()
        return self

    @property
    def problems(self):
        return self.watcher.health.status.problems

    @property
    def lines(self):
        return incident_lines(self.folder / "incidents.jsonl")

    @property
    def events(self):
        """The openings and the ends."""
        lines = [line for line in self.lines if line["event"] != "escalated"]
        return [(line["event"], line["kind"], line["entity"]) for line in lines]
