# cloudvigil fit watch.yaml --start 7d --out model
# cloudvigil watch watch.yaml
#
# Paths are relative to this file. Only `prometheus.url` and `model` are required; the other values
# are the defaults, or examples where they are commented out. docs/watch.md has the reference.

prometheus:
  url: http://localhost:9090
  scrape_interval: 1m
  # selector: job="node"
  # token_file: /run/secrets/prometheus-token
  # ca_file: /etc/ssl/certs/internal.pem
  # headers: {X-Scope-OrgID: platform}
  # queries:  # in place of the built-in node_exporter ones
  #   cpu_percent:  # without a query: the built-in one
  #   load: node_load1{job="node"}
  #   errors: sum by(instance)(rate(http_requests_total{code=~"5.."}[5m]))

model: model
state: state
# backfill: 6h  # by default 60h if a metric can run out, as disks and memory can
delay: 30s
forget_after: 1d

# rule:  # see docs/alerts.md
#   maintenance: [{every: sunday, at: "02:00", lasting: 3h}]

incidents: incidents.jsonl
listen: 127.0.0.1:9757
# expected_bands: ["db-*"]  # the VMs whose readings and bands are on that page
# alertmanagers: [http://localhost:9093]
# alert_labels: {team: platform}
# labels: labels.jsonl  # for a model fitted with --model adaptive

# mitigation:  # see docs/mitigation.md; a dry run until `act` is true
#   act: false
#   uri: qemu:///system
#   allow: {"10.0.0.5:9100": web-1}
