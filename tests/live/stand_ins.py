"""Prometheus and Alertmanager in this process, with a clock and failures that a test controls."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import numpy as np
import pandas as pd

FIRST, STEP = 1_700_000_040, 60
METRICS = ("cpu", "memory")


def at(step):
    return FIRST + STEP * step


def stamp(step):
    return f"{pd.Timestamp(at(step), unit='s').isoformat()}Z"


def fleet(steps=500, vms="abc", hogs=(), by=60):
    """Quiet VMs, from a formula. Each of `hogs` is a VM, a first step and the step after."""
    vm, step = np.repeat(list(vms), steps), np.tile(np.arange(steps), len(vms))
    own = np.repeat(np.arange(len(vms)), steps)
    cpu = 20 + np.sin(step * step + own)
    for name, first, after in hogs:
        cpu += by * ((vm == name) & (step >= first) & (step < after))
    memory = 50 + np.cos(3 * step * step + own)
    return pd.DataFrame({"entity": vm, "time": at(step), "cpu": cpu, "memory": memory})


def without(frame, first, after, vms=None):
    inside = frame["time"].between(at(first), at(after - 1))
    return frame[~(inside & frame["entity"].isin(list(vms or frame["entity"].unique())))]


class Service:
    """`failure` replaces every answer, and each of `failures` one: a status, a body and headers.

    Without a status, it hangs up.
    """

    def __init__(self, tls=None):
        self.failure, self.failures, self.requests = None, [], []
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"])).decode()
                service.requests.append((self.path, self.headers, body))
                failure = service.failures.pop(0) if service.failures else service.failure
                status, answer, *headers = failure or service.answer(self.path, body)
                if not status:
                    return
                self.send_response(status)
                for header in headers:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(
                    (answer if isinstance(answer, str) else json.dumps(answer)).encode()
                )

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class StandInPrometheus(Service):
    """A query is the name of a column of `frame`, whose other text columns are labels."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self.frame, self.now, self.annotations = fleet(), at(499), {}

    def answer(self, path, body):
        form = dict(parse_qsl(body))
        result = self._range(form) if "start" in form else [{"value": [self.now, str(self.now)]}]
        return 200, {"status": "success", "data": {"result": result}, **self.annotations}

    def _range(self, form):
        frame, column = self.frame, form["query"].split()[0]
        frame = frame[frame["time"].between(float(form["start"]), float(form["end"]))]
        if column not in frame:
            return []
        frame = frame.rename(columns={"entity": "instance"}).dropna(subset=column)
        names, series = [name for name in frame if frame[name].dtype == "str"], {}
        for *labels, time, value in zip(*(frame[n] for n in (*names, "time", column)), strict=True):
            series.setdefault(tuple(labels), []).append([time, str(value)])
        return [
            {"metric": dict(zip(names, labels, strict=True)), "values": points}
            for labels, points in series.items()
        ]


class StandInAlertmanager(Service):
    """Like the real one, it stores the valid part of a batch that it answers with 400."""

    def __init__(self):
        super().__init__()
        self.alerts, self.invalid = [], None

    def answer(self, path, body):
        batch = json.loads(body)
        valid = [one for one in batch if self.invalid not in one["labels"].values()]
        self.alerts += valid
        return (200, "") if valid == batch else (400, '"invalid label set"')
