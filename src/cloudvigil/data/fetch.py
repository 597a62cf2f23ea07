"""Downloading a public data set from a fixed commit of its makers' repository."""

import hashlib
from http.client import HTTPException
from importlib.resources import files
from pathlib import Path
from urllib.request import urlopen

from tqdm import tqdm

from cloudvigil.core.errors import CloudvigilError, MissingDataError
from cloudvigil.core.saving.files import write_atomically
from cloudvigil.data.catalogue import Dataset


def fetch(dataset: Dataset, data_dir: Path | None = None, all_machines: bool = False) -> Path:
    """Download the files that are not there yet, and return the set's folder."""
    if dataset.download_root is None:
        raise MissingDataError(
            f"{dataset.name} cannot be fetched automatically (terms: {dataset.terms}): "
            + dataset.how_to_get(data_dir)
        )
    folder, wanted = dataset.path(data_dir), checksums(dataset)
    if dataset.measured and not all_machines:
        wanted = {name: wanted[name] for name in wanted if _machine(name) in dataset.measured}
    for name, expected in tqdm(wanted.items(), dataset.name, unit="file", disable=None):
        path, address = folder / name, dataset.download_root + name
        if path.exists() or path.with_name(f"{path.name}.gz").exists():
            continue
        try:
            with urlopen(address, timeout=60) as response:
                content = response.read()
            if blob_id(content) != expected:
                raise ValueError("its checksum does not match")
        except (OSError, HTTPException, ValueError) as error:
            raise CloudvigilError(
                f"could not fetch {address}: {error}. Run the command again to get the rest"
            ) from error
        write_atomically(path, content)
    return folder


def checksums(dataset: Dataset) -> dict[str, str]:
    """The blob id of each of the makers' files, by its path under the set's folder."""
    listings = files("cloudvigil.data") / "checksums"
    own = listings / f"{dataset.name}.txt"
    listing = own if own.is_file() else listings / f"{dataset.folder}.txt"
    return {path: digest for digest, path in map(str.split, listing.read_text().splitlines())}


def blob_id(content: bytes) -> str:
    """The checksum by which git, and so the makers' commit, knows a file."""
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def _machine(name: str) -> str:
    """`omi-1` for `processed/omi-1_test.pkl`."""
    return Path(name).stem.partition("_")[0]
