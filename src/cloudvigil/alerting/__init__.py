"""From any detector's scores to a short list of incidents and silences."""

from cloudvigil.alerting.alerts import Alerts
from cloudvigil.alerting.batch import detect
from cloudvigil.alerting.episodes import AlertRule
from cloudvigil.alerting.stream import AlertStream

__all__ = ["AlertRule", "AlertStream", "Alerts", "detect"]
