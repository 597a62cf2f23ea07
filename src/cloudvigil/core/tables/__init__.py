"""What goes into a model and what comes out: telemetry, labels and scores."""
