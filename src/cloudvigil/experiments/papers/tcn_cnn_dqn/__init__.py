"""The TCN-CNN and DQN paper: its protocols, claims and figures."""
