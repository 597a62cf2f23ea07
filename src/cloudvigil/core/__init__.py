"""Telemetry, result types, the estimator contract, the registry and saving."""
