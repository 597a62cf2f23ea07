"""Cheng's contrastive detector: its table and sweeps, and learning from few labels."""
