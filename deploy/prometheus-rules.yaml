# The watcher's own health. It expects the watcher to be scraped as the job `cloudvigil`.

groups:
  - name: cloudvigil
    rules:
      - alert: CloudvigilDown
        expr: up{job="cloudvigil"} == 0 or absent(up{job="cloudvigil"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The watcher does not answer, so no VM is being watched.

      - alert: CloudvigilStuck
        expr: time() - cloudvigil_last_poll_timestamp_seconds > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The watcher has not finished a poll for over ten minutes.

      - alert: CloudvigilProblem
        expr: cloudvigil_problem == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The watcher has a problem with {{ $labels.part }}. Its log says why."

      - alert: CloudvigilDroppedIncidents
        expr: increase(cloudvigil_dropped_incidents_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Some incidents never reached Alertmanager. The incident file has them.
