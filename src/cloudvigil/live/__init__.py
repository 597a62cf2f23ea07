"""Running against live services: Prometheus in; incidents, alerts and metrics out."""
