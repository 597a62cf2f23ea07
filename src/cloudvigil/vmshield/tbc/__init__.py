"""Stage 3, the Transformer-Boosting Classifier (TBC): from sequences to alerts (Eq 47-62)."""
