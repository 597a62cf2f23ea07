"""All that a training run changes, saved after each epoch so that it can go on from there."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from cloudvigil.core.errors import InputError
from cloudvigil.core.saving.storage import MANIFEST, read_folder, write_folder
from cloudvigil.nn.history import History, say

_KIND = "checkpoint"


@dataclass
class TrainingState:
    """Where a run stands between two epochs."""

    network: nn.Module
    optimiser: Optimizer
    scheduler: LRScheduler | None
    history: History
    best_weights: dict[str, Tensor] | None = None


class Checkpoint:
    """The saved state of one network's training, in the format of saved models.

    `digest` stands for the data and the settings. `records` are lists and dicts of the model's
    that training fills, and are saved along.
    """

    def __init__(self, folder: Path, digest: str, network: nn.Module, records: list[Any]) -> None:
        self.folder, self.records = folder, records
        # The network's own code may lie in any file, so it is known by what it was at the start.
        start = hashlib.sha256(f"{digest} {network}".encode())
        for tensor in network.state_dict().values():
            if not nn.parameter.is_lazy(tensor):
                start.update(tensor.cpu().numpy().tobytes())
        self.digest = start.hexdigest()
        self.on_gpu = next(network.parameters()).device.type == "cuda"

    def write(self, state: TrainingState) -> None:
        """Replace the earlier checkpoint in one step."""
        optimiser = state.optimiser.state_dict()
        tensors = {
            "weights": state.network.state_dict(),
            "best_weights": state.best_weights,
            "moments": {str(index): own for index, own in optimiser["state"].items()},
            "random": torch.get_rng_state(),
            "random_on_gpus": torch.cuda.get_rng_state_all() if self.on_gpu else [],
        }
        saved = {
            "digest": self.digest,
            "tensors": _converted(tensors, Tensor, lambda tensor: tensor.cpu().numpy()),
            "groups": optimiser["param_groups"],
            "scheduler": state.scheduler and state.scheduler.state_dict(),
            "history": state.history,
            "records": self.records,
        }
        write_folder(self.folder, _KIND, saved)

    def read(self) -> dict[str, Any] | None:
        """What `write` saved, if it is whole and belongs to this very training."""
        if not (self.folder / MANIFEST).exists():
            return None
        try:
            saved: dict[str, Any] = read_folder(self.folder, _KIND)
            if saved["digest"] == self.digest:
                return saved
            say("Starting afresh: the checkpoint is of other data, settings or code.")
        except InputError as error:
            say(f"Starting afresh: {error}.")
        (self.folder / MANIFEST).unlink()
        return None

    def restore(self, saved: dict[str, Any], state: TrainingState) -> None:
        """Put `state`, the records and torch's generators as they were."""
        tensors = _converted(saved["tensors"], np.ndarray, torch.from_numpy)
        state.network.load_state_dict(tensors["weights"])
        moments = {int(index): own for index, own in tensors["moments"].items()}
        state.optimiser.load_state_dict({"state": moments, "param_groups": saved["groups"]})
        if state.scheduler:
            state.scheduler.load_state_dict(saved["scheduler"])
        state.history, state.best_weights = saved["history"], tensors["best_weights"]
        for record, earlier in zip(self.records, saved["records"], strict=True):
            record.clear()
            (record.update if isinstance(record, dict) else record.extend)(earlier)
        torch.set_rng_state(tensors["random"])
        torch.cuda.set_rng_state_all(tensors["random_on_gpus"])


def _converted(tree: Any, kind: type, convert: Any) -> Any:
    """Nested dicts and lists, with each leaf of this kind converted."""
    if isinstance(tree, dict):
        return {key: _converted(item, kind, convert) for key, item in tree.items()}
    if isinstance(tree, list):
        return [_converted(item, kind, convert) for item in tree]
    return convert(tree) if isinstance(tree, kind) else tree
