"""Stage 2, Density-Aware Clustering (DAC): from latent vectors to anomaly scores (Eq 32-46)."""
