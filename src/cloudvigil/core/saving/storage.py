"""Saved folders: a versioned JSON manifest and one safetensors file. Loading runs no code."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy

from cloudvigil import __version__
from cloudvigil.core.arrays import Array
from cloudvigil.core.errors import CloudvigilError, InputError
from cloudvigil.core.saving.devices import Device, place
from cloudvigil.core.saving.files import locked, write_together
from cloudvigil.core.saving.registry import model_class

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
_OUR_ARRAYS = f"arrays-{12 * '[0-9a-f]'}.safetensors"

_storable: dict[str, Any] = {}

T = TypeVar("T")


def storable(tag: str) -> Callable[[type[T]], type[T]]:
    """Class decorator: let instances be part of a model's saved state.

    A dataclass is saved by its fields. Any other class defines `to_saved()`, which returns a
    dict, and the class method `from_saved(saved)`. A class whose saved form has changed also
    defines the class method `migrate(saved, version)`, which gives an older form as today's.

    Parameters
    ----------
    tag : str
        The name under which the class is saved. It is part of the file format, so it stays the
        same when the class is renamed.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> import cloudvigil as cv
    >>> @cv.storable("my-range")
    ... @dataclass
    ... class Range:
    ...     low: float
    ...     high: float
    >>> @cv.register("out-of-range")
    ... class OutOfRange(cv.Detector):
    ...     _range: Range
    ...
    ...     def _fit(self, batch, labels):
    ...         self._range = Range(batch.values.min(), batch.values.max())
    ...
    ...     def _score(self, batch):
    ...         return (batch.values - self._range.high).max(axis=1)
    >>> OutOfRange().fit([1, 2, 3]).save("model")
    >>> cv.load("model").score([10]).values
    array([7.])
    """

    def add(cls: type[T]) -> type[T]:
        _storable[tag] = cls
        cls._storage_tag = tag  # type: ignore[attr-defined]
        return cls

    return add


def write_folder(folder: str | Path, kind: str, content: Any) -> None:
    """Save `content`, replacing an earlier save of the same `kind` only once it is complete."""
    folder = Path(folder)
    arrays: dict[str, Array] = {}
    tree = _pack(content, arrays)
    blob = safetensors.numpy.save(arrays)
    digest = hashlib.sha256(blob).hexdigest()
    manifest = {
        "kind": kind,
        "format_version": FORMAT_VERSION,
        "cloudvigil": __version__,
        "arrays_sha256": digest,
        "content": tree,
    }
    arrays_path = _arrays_path(folder, digest)
    with locked(folder):
        if (folder / MANIFEST).exists():
            _read_manifest(folder, kind)
        # The arrays go under a new name, so replacing the manifest is the only step that counts.
        write_together({arrays_path: blob, folder / MANIFEST: json.dumps(manifest, indent=1)})
        for stale in set(folder.glob(_OUR_ARRAYS)) - {arrays_path}:
            stale.unlink()


def read_folder(folder: str | Path, kind: str, device: Device | None = None) -> Any:
    """What `write_folder` saved, with its models on `device` or, by default, on their own."""
    folder = Path(folder)
    manifest = _read_manifest(folder, kind)
    try:
        path = _arrays_path(folder, manifest["arrays_sha256"])
        blob = path.read_bytes()
        if hashlib.sha256(blob).hexdigest() != manifest["arrays_sha256"]:
            raise InputError(f"{path} is truncated or damaged: its checksum does not match")
        arrays = safetensors.numpy.load(blob)
        content = _unpack(manifest["content"], arrays, manifest["format_version"])
    except CloudvigilError:
        raise
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        if _read_manifest(folder, kind) != manifest:  # Someone has saved again meanwhile.
            return read_folder(folder, kind, device)
        raise InputError(f"the saved {kind} in {folder} is incomplete: {error}") from error
    place(content, device)
    return content


def saved_files(folder: Path) -> list[Path]:
    """The files that make up a save."""
    return [folder / MANIFEST, *folder.glob(_OUR_ARRAYS)]


def _arrays_path(folder: Path, digest: str) -> Path:
    return folder / f"arrays-{digest[:12]}.safetensors"


def _read_manifest(folder: Path, kind: str) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} holds no saved {kind}: it has no {MANIFEST}")
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        found, version = manifest["kind"], int(manifest["format_version"])
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged, or was not written by cloudvigil") from None
    if found != kind:
        raise InputError(f"{folder} holds a saved {found}, not a {kind}")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} is in format {version}, but this release reads up to format "
            f"{FORMAT_VERSION}; upgrade cloudvigil"
        )
    return manifest


def _pack(value: Any, arrays: dict[str, Array]) -> Any:
    """`value` as JSON, its arrays moved into `arrays`. The first key of an object is its type."""

    def pack_all(items: dict[str, Any]) -> dict[str, Any]:
        return {key: _pack(item, arrays) for key, item in items.items()}

    match value:
        case np.generic():
            return _pack(value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_pack(item, arrays) for item in value]
        case tuple():
            return {"tuple": _pack(list(value), arrays)}
        case dict() if all(isinstance(key, str) for key in value):
            return {"dict": pack_all(value)}
        case np.ndarray() if names := value.dtype.names:
            return {"records": pack_all({name: value[name] for name in names})}
        case np.ndarray() if value.dtype.kind in "OU":
            return {"text": _pack(value.tolist(), arrays)}
        case np.ndarray():
            name = str(len(arrays))
            plain = value.view(np.int64) if value.dtype.kind in "Mm" else value
            arrays[name] = np.asarray(plain, order="C")
            return {"array": name, "dtype": str(value.dtype)}

    # Looked up on the class itself: a subclass must not be saved as its parent.
    own = vars(type(value))
    if "registered_as" in own:
        return {"model": own["registered_as"], "saved": pack_all(value.to_saved())}
    if "_storage_tag" in own:
        saved = value.to_saved() if hasattr(value, "to_saved") else _fields(value)
        return {"object": own["_storage_tag"], "saved": pack_all(saved)}
    raise InputError(
        f"cannot save a {type(value).__name__}: fitted state must be numbers, text, arrays, "
        "containers of those, @storable classes or @register-ed models"
    )


def _fields(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def _unpack(tree: Any, arrays: dict[str, Array], version: int) -> Any:
    def unpack(item: Any) -> Any:
        return _unpack(item, arrays, version)

    def rebuild(cls: Any, packed: dict[str, Any]) -> Any:
        saved = unpack({"dict": packed})
        if version < FORMAT_VERSION and hasattr(cls, "migrate"):
            saved = cls.migrate(saved, version)
        return cls.from_saved(saved) if hasattr(cls, "from_saved") else cls(**saved)

    match tree:
        case list():
            return [unpack(item) for item in tree]
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(unpack(items))
        case {"dict": items}:
            return {key: unpack(item) for key, item in items.items()}
        case {"records": packed}:
            fields = unpack({"dict": packed})
            layout = np.dtype([(name, array.dtype) for name, array in fields.items()], align=True)
            return np.asarray(np.rec.fromarrays(list(fields.values()), layout)).view(layout)
        case {"text": items}:
            return np.array(unpack(items), dtype=object)
        case {"array": name, "dtype": dtype}:
            return arrays[name].view(dtype).copy()
        case {"model": name, "saved": saved}:
            # Importing the model is what registers the storable classes inside it.
            return rebuild(model_class(name), saved)
        case {"object": tag, "saved": saved}:
            return rebuild(_storable[tag], saved)
    return tree
