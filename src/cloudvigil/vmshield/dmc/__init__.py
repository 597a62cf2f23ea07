"""Stage 4, the Dynamic Mitigation Controller (DMC): from threats to actions (Eq 63-77)."""
