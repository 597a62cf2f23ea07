"""What every model has: typed settings, fitted state and a saved form."""

from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field

from cloudvigil.core.settings import Settings
from cloudvigil.core.storage import read_folder, write_folder


class Model(Settings):
    """Fields are the settings. Attributes declared with a leading underscore are the fitted state.

    Both are saved, so the names of those attributes are part of the file format.
    """

    registered_as: ClassVar[str]

    seed: int = Field(default=0, ge=0, lt=2**32)
    """Decides every random choice; global random state is never touched."""

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other

    def clone(self, **changes: Any) -> Self:
        """An unfitted model with the same settings, apart from `changes`."""
        return type(self)(**{**self.model_dump(), **changes})

    def save(self, folder: str | Path) -> None:
        """Write the model to `folder`, for `cloudvigil.load`."""
        write_folder(folder, "model", self)

    def to_saved(self) -> dict[str, Any]:
        """The settings and the fitted state."""
        state = {name[1:]: value for name, value in (self.__pydantic_private__ or {}).items()}
        return {"settings": self.model_dump(mode="json"), "state": state}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `to_saved`."""
        model = cls(**saved["settings"])
        for name, value in saved["state"].items():
            setattr(model, f"_{name}", value)
        return model


def load(folder: str | Path) -> Any:
    """The model that `save` wrote to `folder`."""
    return read_folder(folder, "model")
