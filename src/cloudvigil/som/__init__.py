"""DA_SOM: self-organising maps over detection domains (Liu, Chen, Zhou and Wu, 2016).

Equation numbers are the paper's; the formulas are reconstructed from its prose.
"""

from cloudvigil.som.detector import DomainSOM
from cloudvigil.som.domains import k_medoids
from cloudvigil.som.map import Schedule, SelfOrganisingMap

__all__ = ["DomainSOM", "Schedule", "SelfOrganisingMap", "k_medoids"]
