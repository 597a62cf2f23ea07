"""Where a watcher reports: Alertmanager, and a metrics page for Prometheus to scrape."""
