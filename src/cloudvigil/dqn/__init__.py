"""The DQN controller of Chen, Xu and Gou (2026): keep, fine-tune or reset a classifier."""

from cloudvigil.dqn.adaptive import AdaptiveClassifier
from cloudvigil.dqn.agent import DQNAgent
from cloudvigil.dqn.environment import AdaptationEnv, Streams
from cloudvigil.dqn.transfer import Action, Control, Examples

__all__ = [
    "Action",
    "AdaptationEnv",
    "AdaptiveClassifier",
    "Control",
    "DQNAgent",
    "Examples",
    "Streams",
]
