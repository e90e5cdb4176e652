"""Pinned files and Hugging Face datasets, kept under HARNESS_HOME."""

import io
import os
import shutil
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, UnavailableError
from harness.core.files import digest, file_digest, home
from harness.core.network import is_offline, require_network, switch_off_telemetry
from harness.data import limits

_READING_MIRROR = threading.Lock()


def download_all(pins: Mapping[str, str], offline: bool = False) -> list[Path]:
    """The files with these addresses and hashes, several at a time."""
    unique = {sha256: url for url, sha256 in pins.items()}
    with ThreadPoolExecutor(8) as pool:
        found = dict(zip(unique, pool.map(_download, unique.values(), unique, repeat(offline)), strict=True))
    return [found[sha256] for sha256 in pins.values()]


def _download(url: str, sha256: str, offline: bool) -> Path:
    """The file with this hash: already here, from the mirror, or from the address."""
    target = home("downloads") / sha256
    if target.is_file() and file_digest(target) == sha256:
        return target
    partial = target.with_suffix(f".{os.getpid()}")
    try:
        with _READING_MIRROR:
            copy = _mirror(os.environ.get("HARNESS_DATA_MIRROR", "")).get(sha256)
        if copy:
            shutil.copyfile(copy, partial)
        else:
            require_network(url, offline)
            _retrieve(url, partial)
        if (found := file_digest(partial)) != sha256:
            message = f"has sha256 {found}, but the card pins {sha256}. If the change is expected, update the card."
            raise InputError.at(url, None, message)
        partial.chmod(0o600)
        return partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@cache
def _mirror(listed: str) -> dict[str, Path]:
    """The files of one or more folders, listed as in PATH, by hash."""
    folders = [Path(one) for one in listed.split(os.pathsep) if one]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"HARNESS_DATA_MIRROR has '{folder}', which is not a folder. Correct it or unset it.")
    return {file_digest(path): path.resolve() for folder in folders for path in folder.rglob("*") if path.is_file()}


def _retrieve(url: str, path: Path) -> None:
    import pooch

    class Limited(io.FileIO):
        def write(self, data: Any) -> int:
            if self.tell() + len(data) > limits.MAX_FILE:
                raise InputError.at(url, None, f"is larger than {limits.MAX_FILE:,} bytes, so it is not downloaded.")
            return super().write(data)

    try:
        with Limited(path, "w") as file:
            pooch.HTTPDownloader(timeout=60, chunk_size=1 << 20)(url, file, None)
    except OSError as error:
        raise UnavailableError(
            f"Could not download {url} ({error}). Try again, or put a copy in a folder named by HARNESS_DATA_MIRROR."
        ) from None


def hub_dataset(name: str, revision: str, config: str | None, split: str, at_commit: bool, offline: bool) -> Path:
    """One split of a dataset as a Parquet file, with class numbers replaced by their names."""
    target = home("downloads") / f"{digest(name, revision, config, split)}.parquet"
    if target.is_file() and (at_commit or is_offline(offline)):
        return target
    require_network(f"The dataset {name}", offline)
    if Path(name).exists():
        raise InputError(f"The folder '{name}' here would be read in place of that dataset. Run from another folder.")
    switch_off_telemetry()
    import datasets
    import pyarrow.parquet

    datasets.disable_progress_bars()
    try:
        loaded = datasets.load_dataset(name, config, split=split, revision=revision, cache_dir=str(home("hub")))
    except (FileNotFoundError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
        raise InputError.at(name, None, f"cannot be loaded at revision {revision}: {error}") from None
    except OSError as error:
        raise UnavailableError(f"Could not download the dataset {name}: {error}") from None
    table = loaded.with_format("arrow")[:]
    for at, (column, feature) in enumerate(loaded.features.items()):
        if isinstance(feature, datasets.ClassLabel):
            names = [None if n is None or n < 0 else feature.names[n] for n in table[column].to_pylist()]
            table = table.set_column(at, column, pyarrow.array(names, pyarrow.string()))
    partial = target.with_suffix(f".{os.getpid()}")
    partial.touch(mode=0o600)
    pyarrow.parquet.write_table(table, partial)
    return partial.replace(target)
