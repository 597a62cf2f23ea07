"""Host load forecasting with VAR and a SPOCU CNN-LSTM (Ullah, Razak, Yogarayan and Sayeed, 2025).

Equation numbers are the paper's; the formulas are reconstructed from its prose.
"""

from cloudvigil.forecasting.cnn_lstm import CnnLstm
from cloudvigil.forecasting.hybrid import ResidualHybrid, VarCnnLstm
from cloudvigil.forecasting.spocu import spocu, spocu_gate
from cloudvigil.forecasting.var import Var

__all__ = ["CnnLstm", "ResidualHybrid", "Var", "VarCnnLstm", "spocu", "spocu_gate"]
