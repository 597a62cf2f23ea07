"""Delivering incidents to Alertmanager."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from cloudvigil.core.durations import SECOND, iso
from cloudvigil.live.endpoint import Connection, Endpoint, ServiceError
from cloudvigil.live.incidents import Incident, Ledger
from cloudvigil.live.prometheus.queries import PLAIN_LABEL

MOST_UNSENT = 10_000
_REPEAT_RESOLVED = 300 * SECOND
"""Alertmanager keeps alerts in memory only, and the members of a cluster do not share them."""
_OWN_LABELS = ("alertname", "incident", "metric", "fault", "severity", "group")
_BATCH = 200
_INVALID = (400, 422)


class Alertmanagers:
    """Each gets every alert, as the members of a cluster must. One that takes it is enough."""

    def __init__(self, endpoints: Sequence[Endpoint], vm_label: str, labels: Mapping[str, str]):
        self.connections = [Connection("Alertmanager", endpoint) for endpoint in endpoints]
        self.dropped = 0
        self._vm_label, self._labels = alert_label(vm_label), labels

    def deliver(self, ledger: Ledger, now: int) -> list[str]:
        """Send the open incidents, which would expire, and the lately ended. Gives what failed."""
        # An end must not silence an alert with the same labels: a new model may reopen an incident,
        # and `alert_labels` may fix the severity.
        firing = {name: self._labels_of(one) for name, one in ledger.open.items()}

        def is_over(incident: Incident) -> bool:
            return firing.get(incident.identity["incident"]) != self._labels_of(incident)

        ledger.unsent = list(filter(is_over, ledger.unsent))
        ledger.resolved = [
            (until, one)
            for until, one in ledger.resolved[-MOST_UNSENT:]
            if now < until and is_over(one)
        ]
        owed = [*ledger.open.values(), *ledger.unsent, *(one for _, one in ledger.resolved)]
        problems: list[str] = []
        taken: set[Incident] = set()
        for connection in self.connections:
            # An empty batch shows whether the server is there before it is needed.
            for first in range(0, len(owed) or 1, _BATCH):
                accepted, problem = self._send(connection, owed[first : first + _BATCH])
                taken.update(accepted)
                problems += [problem] if problem else []
                if not accepted:
                    break
        ended = [one for one in ledger.unsent if one in taken and one.announced]
        ledger.resolved += [(now + _REPEAT_RESOLVED, one) for one in ended]
        for incident in taken:
            incident.announced = True
        unsent = [one for one in ledger.unsent if one not in taken and self.connections]
        self.dropped += max(len(unsent) - MOST_UNSENT, 0)
        ledger.unsent = unsent[-MOST_UNSENT:]
        return problems

    def _send(self, connection: Connection, batch: list[Incident]) -> tuple[list[Incident], str]:
        try:
            connection.post("/api/v2/alerts", json=[self._alert(one) for one in batch])
        except ServiceError as error:
            if error.status not in _INVALID or len(batch) < 2:
                return [], str(error)
            # Part of the batch may have been stored. Sending an alert twice does no harm.
            return [one for one in batch if self._send(connection, [one])[0]], str(error)
        return batch, ""

    def _labels_of(self, incident: Incident) -> dict[str, str]:
        name = "Cloudvigil" + incident.kind.title().replace("_", "")
        vm = {self._vm_label: incident.entity} if incident.entity else {}
        chosen = {key: text for key, text in self._labels.items() if key in ("severity", "group")}
        return {**self._labels, "alertname": name, **vm, **incident.identity, **chosen}

    def _alert(self, incident: Incident) -> dict[str, Any]:
        notes = {
            key: f"{value:.6g}" if isinstance(value, float) else value
            for key, value in incident.facts.items()
        }
        alert: dict[str, Any] = {
            "labels": self._labels_of(incident),
            "annotations": {"summary": incident.summary, **notes},
            "startsAt": iso(incident.start),
        }
        if not incident.open:
            alert["annotations"]["end"] = iso(incident.end)
            # An alert that arrives resolved notifies nobody, so one that was missed while it
            # lasted fires now, and is left to expire.
            if incident.announced:
                alert["endsAt"] = iso(incident.end)
        return alert


def alert_label(label: str) -> str:
    """A series' label as an alert's. Both changes are those that Prometheus itself makes."""
    plain = label if PLAIN_LABEL.fullmatch(label) else re.sub(r"^\d|\W", "_", label, flags=re.ASCII)
    return f"exported_{plain}" if plain in _OWN_LABELS else plain
