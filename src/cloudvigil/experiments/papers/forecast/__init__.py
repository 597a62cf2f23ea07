"""The experiments of Ullah, Razak, Yogarayan and Sayeed (2025), on host load forecasting."""
