"""Downloading a data set from its makers, checked against committed checksums."""

import hashlib
from http.client import HTTPException
from importlib.resources import files
from pathlib import Path
from urllib.request import urlopen

import numpy as np
from tqdm import tqdm

from cloudvigil.core.errors import CloudvigilError, MissingDataError
from cloudvigil.core.saving.files import write_atomically
from cloudvigil.data.catalogue import Dataset
from cloudvigil.data.loaders.servers import unpickle_array


def checksums(dataset: Dataset) -> dict[str, str]:
    """The checksum of each file to download, by its path under the set's folder."""
    listing = files("cloudvigil.data") / "checksums" / f"{dataset.folder}.txt"
    return {path: digest for digest, path in map(str.split, listing.read_text().splitlines())}


def checksum(name: str, content: bytes) -> str:
    """The SHA-256 of a file; for ASD's pickles, of the values inside, in hundredths."""
    if name.endswith(".pkl"):
        content = np.rint(100 * unpickle_array(content)).astype("<i4").tobytes()
    return hashlib.sha256(content).hexdigest()


def fetch(dataset: Dataset, data_dir: Path | None = None) -> Path:
    """Download the files that are not there yet, and return the set's folder."""
    if dataset.download_root is None:
        raise MissingDataError(
            f"{dataset.name} cannot be fetched automatically (terms: {dataset.terms}): "
            + dataset.how_to_get(data_dir)
        )
    folder = dataset.path(data_dir)
    for name, expected in tqdm(checksums(dataset).items(), dataset.name, unit="file", disable=None):
        path, address = folder / name, dataset.download_root + name
        if path.exists() or path.with_name(f"{path.name}.gz").exists():
            continue
        try:
            with urlopen(address, timeout=60) as response:
                content = response.read()
            if checksum(name, content) != expected:
                raise ValueError("its checksum does not match")
        except (OSError, HTTPException, ValueError) as error:
            raise CloudvigilError(
                f"could not fetch {address}: {error}. Run the command again to get the rest"
            ) from error
        write_atomically(path, content)
    return folder
