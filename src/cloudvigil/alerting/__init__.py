"""From any detector's assessments to a short list of incidents and silences."""

from cloudvigil.alerting.alerts import Alerts
from cloudvigil.alerting.episodes import AlertRule
from cloudvigil.alerting.stream import AlertStream
from cloudvigil.alerting.tracker import find_alerts

__all__ = ["AlertRule", "AlertStream", "Alerts", "find_alerts"]
