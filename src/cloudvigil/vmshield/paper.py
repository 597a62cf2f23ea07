"""VMShield as published, which differs from our default only in its settings."""

from pydantic import Field

from cloudvigil.core.saving.registry import register
from cloudvigil.nn.classifier import Width
from cloudvigil.vmshield.afe.encoder import EncoderSettings
from cloudvigil.vmshield.model import VMShield
from cloudvigil.vmshield.tbc.classifier import ClassifierSettings


class PaperEncoderSettings(EncoderSettings):
    """The first stage as published, which `PaperVMShield` takes as `afe`."""

    per_vm: bool = False
    """Measure each VM against its own healthy past. The paper has one scaling for the fleet."""
    epochs: int = Field(default=80, ge=1)
    """The most epochs of training."""


class PaperClassifierSettings(ClassifierSettings):
    """The third stage as published, which `PaperVMShield` takes as `tbc`."""

    width: Width = 64
    """Eq 48: the width of a token's embedding."""
    smote: bool = True
    """Even out the transformer's classes with synthetic sequences."""
    epochs: int = Field(default=40, ge=1)
    """The most epochs of training."""


@register("vmshield-paper")
class PaperVMShield(VMShield):
    """VMShield as its paper describes it, without our additions.

    The fleet has one scaling, the first two stages see no labels, and the trees read only what the
    bottleneck keeps. The paper gives no settings. The trees are those of `VMShield`, and the
    networks, on which everything then depends, train for ten times as long.

    References
    ----------
    "Adaptive and scalable protection framework for virtual machines leveraging deep learning and
    dynamic defense", Scientific Reports, 2025. DOI 10.1038/s41598-025-26221-8.

    Examples
    --------
    >>> from cloudvigil.vmshield import PaperVMShield
    >>> shield = PaperVMShield(afe={"epochs": 1})
    >>> shield.boost_inputs, shield.afe.per_vm, shield.tbc.trees
    (False, False, 300)
    """

    boost_inputs: bool = False
    """The trees see the readings. Otherwise, as in the paper, only what the bottleneck keeps."""
    healthy_only: bool = False
    """The first two stages learn from the healthy rows. Otherwise, as in the paper, from all."""
    afe: PaperEncoderSettings = Field(default_factory=PaperEncoderSettings)
    """The settings of the first stage, `FeatureEncoder`."""
    tbc: PaperClassifierSettings = Field(default_factory=PaperClassifierSettings)
    """The settings of the third stage, `BoostedTransformer`."""
