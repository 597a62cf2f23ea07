"""Stage 1, the Adaptive Feature Encoder (AFE): from telemetry to latent vectors (Eq 1-31)."""
