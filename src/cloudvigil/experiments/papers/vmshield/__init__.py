"""VMShield's protocols, claims and figures."""
