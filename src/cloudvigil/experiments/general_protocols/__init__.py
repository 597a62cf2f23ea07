"""The protocols that belong to no paper: `detection`, `alerts` and `rolling-origin`."""
