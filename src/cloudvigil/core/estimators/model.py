"""What every model has: typed settings, fitted state and a saved form."""

from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field
from pydantic_core import PydanticUndefined

from cloudvigil.core.errors import ConfigError, InputError, listed
from cloudvigil.core.saving.devices import Device, place
from cloudvigil.core.saving.storage import read_folder, write_folder
from cloudvigil.core.settings import Settings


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
        """Make an unfitted model with the same settings, apart from `changes`.

        Parameters
        ----------
        **changes
            New values by name. As in scikit-learn, `outer__inner` names a nested setting.
        """
        settings = self.model_dump() | {k: v for k, v in changes.items() if "__" not in k}
        nested = [(*key.split("__", 1), value) for key, value in changes.items() if "__" in key]
        for outer, inner, value in nested:
            own = settings.get(outer, {})
            if not isinstance(own, dict | Settings):
                raise ConfigError(f"{outer} is {own!r}, which has no setting {inner!r}")
            settings[outer] = dict(own) | {inner: value}
        return type(self)(**settings)

    def __sklearn_clone__(self) -> Self:
        return self.clone()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the settings by name, as scikit-learn does.

        Parameters
        ----------
        deep : bool
            Also give each nested setting, as `outer__inner`.
        """
        settings = self.model_dump()
        nested = {
            f"{outer}__{inner}": value
            for outer, own in settings.items()
            if deep and isinstance(own, dict)
            for inner, value in own.items()
        }
        return settings | nested

    def set_params(self, **changes: Any) -> Self:
        """Change settings in place, as scikit-learn does. The model is then no longer fitted.

        Parameters
        ----------
        **changes
            As for `clone`.
        """
        if changes:
            fresh = self.clone(**changes)
            vars(self).update(vars(fresh))
            self.__pydantic_private__ = fresh.__pydantic_private__
        return self

    def clone_on(self, device: Device | None) -> Self:
        """An unfitted model with this `device`, if one is given and the model has that setting."""
        has_device = device and "device" in type(self).model_fields
        return self.clone(device=device) if has_device else self.clone()

    def place(self, device: Device | None = None) -> None:
        """Move the model, fitted or not, to `device`. One without that setting stays on the CPU.

        By default it goes where its setting says, but does not insist on CUDA.
        """
        settings, own = vars(self), None
        if "device" in settings:
            usual = "auto" if settings["device"] == "cuda" else settings["device"]
            own = vars(self.clone(device=device or usual))["device"]
        for state in (self.__pydantic_private__ or {}).values():
            place(state, device if isinstance(state, Model) else own)
        if own:
            settings["device"] = own

    def save(self, folder: str | Path) -> None:
        """Write the model to `folder`, for `cloudvigil.load`."""
        write_folder(folder, "model", self)

    def to_saved(self) -> dict[str, Any]:
        """The settings, the fitted state, and the names of the state that was never set."""
        state = {name[1:]: value for name, value in (self.__pydantic_private__ or {}).items()}
        unset = sorted(self._state_names() - state.keys())
        return {"settings": self.model_dump(mode="json"), "state": state, "unset": unset}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `to_saved`. State that the class has gained or lost since is refused."""
        declared, state = cls._state_names(), saved["state"]
        differences = {
            "has no": state.keys() - declared,
            "also needs": declared - state.keys() - set(saved["unset"]),
        }
        if problems := [
            f"{verb} {listed(f'_{name}' for name in sorted(names))}"
            for verb, names in differences.items()
            if names
        ]:
            raise InputError(
                f"the saved state does not fit {cls.__name__}, which {' and '.join(problems)}; "
                "the class has changed since the model was saved, so fit it again"
            )
        model = cls(**saved["settings"])
        for name, value in state.items():
            setattr(model, f"_{name}", value)
        return model

    @classmethod
    def migrate(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        """What `to_saved` gave in an older format `version`, as it would be today."""
        # Format 1 did not list unset state, which can only be state without a default.
        defaults = cls.__private_attributes__.items()
        unset = [name[1:] for name, own in defaults if own.get_default() is PydanticUndefined]
        return {"unset": unset} | saved

    @classmethod
    def _state_names(cls) -> set[str]:
        return {name[1:] for name in cls.__private_attributes__}


def load(folder: str | Path, device: Device | None = None) -> Any:
    """Open a saved model. No code is run from the files.

    Parameters
    ----------
    folder : str or Path
        Where the model's `save`, or `cloudvigil fit`, wrote it.
    device : {"auto", "cpu", "cuda"}, optional
        Where a neural model is to run. By default it runs where it did, if that is possible.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> cv.create("robust-z").fit([1, 2, 3, 2, 1, 2, 3]).save("model")
    >>> cv.load("model").score([2, 40]).flagged
    array([False,  True])
    """
    return read_folder(folder, "model", device)
