"""Finds a Hugging Face model's files and says exactly which weights they are, without importing torch."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.core.cache import Cache
from harness.core.errors import InputError, UnavailableError
from harness.core.files import digest, file_digest
from harness.core.network import is_offline, require_network
from harness.core.telemetry import switch_off_telemetry

HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.codes"]


@dataclass(frozen=True)
class Weights:
    folder: Path
    revision: str
    """A Hub commit, or the hash of a folder's files."""

    @property
    def config(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / "config.json").read_bytes()))
        except (OSError, ValueError):
            raise InputError.at(
                self.folder, None, "has no readable config.json, so it is not a model folder."
            ) from None


def find_weights(model: str | Path, revision: str | None, cache: Cache) -> Weights:
    """A folder's weights, or a Hub model's, downloaded once. A branch stays at the commit first seen here."""
    if isinstance(model, Path):
        files = sorted(path for path in model.iterdir() if path.is_file() and path.suffix != ".md")
        return Weights(model, digest([(path.name, _remembered_digest(path, cache)) for path in files]))
    key = digest("hub-model", model, revision)
    known = cache.get(key)
    folder = Path(known["folder"]) if known else None
    if folder is None or not all((folder / name).is_file() for name in known["files"]):
        folder = _download(model, folder.name if folder else revision)
        cache.put("model", [(key, {"folder": str(folder), "files": [p.name for p in folder.iterdir() if p.is_file()]})])
    return Weights(folder, folder.name)


def _remembered_digest(path: Path, cache: Cache) -> str:
    about = path.stat()
    key = digest("file", str(path), about.st_size, about.st_mtime_ns, about.st_ctime_ns, about.st_ino)
    if (known := cache.get(key)) is None:
        cache.put("file", [(key, known := file_digest(path))])
    return str(known)


def _download(name: str, revision: str | None) -> Path:
    switch_off_telemetry()
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    try:
        # Older models, BioLinkBERT among them, are published only in PyTorch's own format.
        for pattern in ("model*.safetensors", "pytorch_model*.bin"):
            wanted = [*_SMALL_FILES, pattern]
            how: dict[str, Any] = {"revision": revision, "ignore_patterns": "*/*", "local_files_only": is_offline()}
            folder = Path(snapshot_download(name, allow_patterns=wanted, **how))
            if any(folder.glob(pattern)):
                return folder
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError):
        raise InputError(
            f"'{name}' is neither a folder beside the card nor a Hugging Face model that you can read"
            f"{f' at revision {revision}' if revision else ''}. Check the name; a gated model needs `hf auth login`."
        ) from None
    except (OSError, errors.HfHubHTTPError) as error:
        require_network(f"The model {name}")
        raise UnavailableError(f"Could not download the model {name}: {str(error).splitlines()[0]}") from None
    require_network(f"The model {name}")
    raise InputError(f"The model '{name}' has no weights that transformers can load.")
