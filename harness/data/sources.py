"""Where rows come from: local files, a pinned address, or a Hugging Face dataset."""

import re
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, ValidationInfo, model_validator

from harness.core.errors import suggest
from harness.core.settings import Settings, Text, find, listed, origin_of
from harness.data.download import download, hub_dataset
from harness.data.readers import READERS, read_table
from harness.data.table import Table


def _known_format(name: str) -> str:
    if name not in READERS:
        raise ValueError(f"unknown format '{name}'. {suggest(name, READERS)}")
    return name


class Source(Settings):
    path: str | None = None
    """A path or glob, relative to the card."""
    url: str | None = None
    sha256: str | None = None
    """The hash of the file at `url`."""
    hub: str | None = None
    """A Hugging Face dataset, as OWNER/NAME."""
    revision: Text | None = None
    """The dataset's commit."""
    config: Text | None = None
    """The dataset's configuration, if it has several."""
    split: Text | None = None
    """The dataset's split. Default: the name of the split that it is given for."""
    format: Annotated[str, AfterValidator(_known_format)] | None = Field(None, json_schema_extra={"enum": [*READERS]})
    """Default: from the suffix."""
    _files: list[Path] = PrivateAttr([])

    @model_validator(mode="wrap")
    @classmethod
    def _find_files(cls, value: Any, validate: Any, info: ValidationInfo) -> Self:
        source: Self = validate(value)
        if source is value:
            return source
        if sum(place is not None for place in (source.path, source.url, source.hub)) != 1:
            raise ValueError("give exactly one of path, url and hub.")
        if source.url is None and source.sha256 is not None:
            raise ValueError("sha256 goes with url.")
        if source.hub is None and (source.revision or source.config or source.split):
            raise ValueError("revision, config and split go with hub.")
        if source.url is not None:
            _check_pin(source.url, source.sha256)
        elif source.hub is not None:
            if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source.hub) or not source.revision:
                raise ValueError("write {hub: OWNER/NAME, revision: COMMIT}, so that the data cannot change unseen.")
        else:
            written: str = value["path"]
            source._files = find(written, info)
            if not source._files:
                raise ValueError(_not_found(written))
        return source

    def fetch(self, split: str) -> list[Path]:
        """The source's files on this machine, downloaded if need be."""
        if self.url and self.sha256:
            return [download(self.url, self.sha256.lower())]
        if self.hub and self.revision:
            return [hub_dataset(self.hub, self.revision, self.config, self.split or split)]
        return self._files

    def read(self, split: str) -> list[Table]:
        suffix = Path(urlsplit(self.url).path).suffix.lower().lstrip(".") if self.url else None
        return [read_table(path, self.url or self.hub, self.format or suffix) for path in self.fetch(split)]


def _check_pin(url: str, sha256: str | None) -> None:
    if urlsplit(url).scheme not in ("https", "http"):
        raise ValueError(f"'{url}' is not an https address. For a local file, write its path alone.")
    if not re.fullmatch(r"[0-9a-fA-F]{64}", sha256 or ""):
        raise ValueError("an address needs the file's sha256, 64 hexadecimal digits. `sha256sum FILE` prints it.")


def _not_found(written: str) -> str:
    if "://" in written:
        return "write an address as {url: ADDRESS, sha256: HASH}."
    folder = origin_of(written).folders[0]
    beside = [path.name for path in folder.iterdir() if path.suffix.lstrip(".") in READERS]
    return f"no file '{written}' in {folder}. " + (
        suggest(written, beside) if beside else "Paths are relative to the card."
    )


_OneSource = Annotated[
    Source, BeforeValidator(lambda v: {"path": v} if isinstance(v, str) else v, json_schema_input_type=str | Source)
]
Sources = Annotated[
    list[_OneSource], Field(min_length=1), BeforeValidator(listed, json_schema_input_type=_OneSource | list[_OneSource])
]
