"""From any detector's assessments to a short list of incidents and silences."""

from cloudvigil.alerting.alerts import Alerts
from cloudvigil.alerting.groups import Groups
from cloudvigil.alerting.rule import AlertRule, Maintenance
from cloudvigil.alerting.stream import AlertStream
from cloudvigil.alerting.tracker import find_alerts

__all__ = ["AlertRule", "AlertStream", "Alerts", "Groups", "Maintenance", "find_alerts"]
