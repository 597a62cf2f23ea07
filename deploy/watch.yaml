# /etc/cloudvigil/watch.yaml, for the systemd unit and the container alike. Both may write only to
# /var/lib/cloudvigil. configs/watch.yaml shows the other settings.

prometheus: http://localhost:9090
alertmanagers: [http://localhost:9093]
listen: 127.0.0.1:9757  # In a container, 0.0.0.0:9757.

model: /var/lib/cloudvigil/model
state: /var/lib/cloudvigil/state
incidents: /var/lib/cloudvigil/incidents.jsonl
actions: /var/lib/cloudvigil/actions
