"""Evidence: named, causal residuals of each metric, pooled into features that any model can read.

`rates` reads running totals. `seasonal`, `recent`, `ranges`, `relations`, `trend` and `peers` each
give residuals, from their own state. `pooling` makes features of them, `residuals` runs all of that
for some rows, and `fleet` holds it for a model.
"""

from cloudvigil.evidence.fleet import FleetEvidence
from cloudvigil.evidence.pooling import FEATURES

__all__ = ["FEATURES", "FleetEvidence"]
