"""Finds a Hugging Face model's files and says exactly which weights they are, without importing torch."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.core.cache import Cache
from harness.core.errors import InputError, UnavailableError
from harness.core.files import digest, file_digest
from harness.core.network import is_offline, require_network, switch_off_telemetry

HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.codes"]


@dataclass(frozen=True)
class Weights:
    folder: Path
    revision: str
    """A Hub commit, or the hash of a folder's files. It ends in "+cased" for a model that is `cased_without_saying`."""

    @property
    def config(self) -> dict[str, Any]:
        return read_config(self.folder)


def read_config(folder: Path) -> dict[str, Any]:
    if not (config := _settings(folder / "config.json")):
        raise InputError.at(folder, None, "has no readable config.json, so it is not a model folder.")
    # BioBERT keeps the config of Google's first BERT, which named no architecture.
    if "model_type" not in config and "type_vocab_size" in config and (folder / "vocab.txt").is_file():
        config["model_type"] = "bert"
    return config


def cased_without_saying(folder: Path) -> bool:
    """Whether a BERT vocabulary has capitals although no setting says so. transformers would lower-case its text."""
    if "do_lower_case" in _settings(folder / "tokenizer_config.json"):
        return False
    if saved := _settings(folder / "tokenizer.json"):
        return (saved.get("normalizer") or {}).get("lowercase") is False
    if not (folder / "vocab.txt").is_file():
        return False
    words = [token for token in (folder / "vocab.txt").read_bytes().split() if token.isalpha()]
    # A few words may have been added to an uncased vocabulary.
    return sum(not word.islower() for word in words) > len(words) / 100


def _settings(path: Path) -> dict[str, Any]:
    """Empty if the file is missing or unreadable."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def find_weights(model: str | Path, revision: str | None, cache: Cache, offline: bool = False) -> Weights:
    """A folder's weights, or a Hub model's, downloaded once. A branch stays at the commit first seen here."""
    folder, files = _locate(model, revision, cache, offline)
    if (cased := cache.get(key := digest("cased", files))) is None:
        cache.put("model", [(key, cased := cased_without_saying(folder))])
    # What is stored under the bare revision of such a model was computed from lower-cased text.
    return Weights(folder, f"{files}+cased" if cased else files)


def _locate(model: str | Path, revision: str | None, cache: Cache, offline: bool) -> tuple[Path, str]:
    """The folder, and the commit or hash of its files."""
    if isinstance(model, Path):
        files = sorted(path for path in model.iterdir() if path.is_file() and path.suffix != ".md")
        return model, digest([(path.name, _cached_digest(path, cache)) for path in files])
    key = digest("hub-model", model, revision)
    known = cache.get(key)
    folder = Path(known["folder"]) if known else None
    if folder is None or not all((folder / name).is_file() for name in known["files"]):
        folder = _download(model, folder.name if folder else revision, is_offline(offline))
        cache.put("model", [(key, {"folder": str(folder), "files": [p.name for p in folder.iterdir() if p.is_file()]})])
    return folder, folder.name


def _cached_digest(path: Path, cache: Cache) -> str:
    about = path.stat()
    key = digest("file", str(path), about.st_size, about.st_mtime_ns, about.st_ctime_ns, about.st_ino)
    if (known := cache.get(key)) is None:
        cache.put("file", [(key, known := file_digest(path))])
    return str(known)


def _download(name: str, revision: str | None, offline: bool) -> Path:
    switch_off_telemetry()
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    try:
        # Older models, BioLinkBERT among them, are published only in PyTorch's own format.
        for pattern in ("model*.safetensors", "pytorch_model*.bin"):
            wanted = [*_SMALL_FILES, pattern]
            how: dict[str, Any] = {"revision": revision, "ignore_patterns": "*/*", "local_files_only": offline}
            folder = Path(snapshot_download(name, allow_patterns=wanted, **how))
            if any(folder.glob(pattern)):
                return folder
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError):
        raise InputError(
            f"'{name}' is neither a folder beside the card nor a Hugging Face model that you can read"
            f"{f' at revision {revision}' if revision else ''}. Check the name; a gated model needs `hf auth login`."
        ) from None
    except (OSError, errors.HfHubHTTPError) as error:
        require_network(f"The model {name}", offline)
        raise UnavailableError(f"Could not download the model {name}: {str(error).splitlines()[0]}") from None
    require_network(f"The model {name}", offline)
    raise InputError(f"The model '{name}' has no weights that transformers can load.")
