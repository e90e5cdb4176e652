"""Where rows come from: local files, a pinned address, or a Hugging Face dataset."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import quote, unquote, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, ValidationInfo, model_validator

from harness.core.errors import suggest
from harness.core.files import read_text
from harness.core.settings import Settings, Text, find, listed, origin_of
from harness.data.adapters import ADAPTERS
from harness.data.download import COMMIT, download_all, hub_dataset
from harness.data.readers import READERS, read_table
from harness.data.table import Table


def _one_of(noun: str, names: Mapping[str, object]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f"unknown {noun} '{name}'. {suggest(name, names)}")
        return name

    return AfterValidator(check)


class Source(Settings):
    path: str | None = None
    """A path or glob, relative to the card."""
    url: str | None = None
    sha256: str | None = None
    """The hash of the file at `url`."""
    checksums: str | dict[str, str] | None = None
    """For many files beneath `url`: a file of their names and hashes, as sha256sum writes it; or those as a mapping."""
    hub: str | None = None
    """A Hugging Face dataset, as OWNER/NAME."""
    revision: Text | None = None
    """The dataset's commit."""
    config: Text | None = None
    """The dataset's configuration, if it has several."""
    split: Text | None = None
    """The dataset's split. Default: the name of the split that it is given for."""
    format: Annotated[str, _one_of("format", READERS)] | None = Field(None, examples=[*READERS])
    """Default: from the suffix."""
    adapter: Annotated[str, _one_of("adapter", ADAPTERS)] | None = Field(None, examples=[*ADAPTERS])
    """Reshapes files that are not a table."""
    _files: list[Path] = PrivateAttr([])
    _pins: dict[str, str] = PrivateAttr({})

    @model_validator(mode="wrap")
    @classmethod
    def _find_files(cls, value: Any, validate: Any, info: ValidationInfo) -> Self:
        source: Self = validate(value)
        if source is value:
            return source
        if sum(place is not None for place in (source.path, source.url, source.hub)) != 1:
            raise ValueError("give exactly one of path, url and hub.")
        if source.url is None and (source.sha256 or source.checksums):
            raise ValueError("sha256 and checksums go with url.")
        if source.hub is None and (source.revision or source.config or source.split):
            raise ValueError("revision, config and split go with hub.")
        if source.url is not None:
            source._pins = _pins(source.url, source.sha256, value.get("checksums"), info)
        elif source.hub is not None:
            if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source.hub) or not source.revision:
                raise ValueError("write {hub: OWNER/NAME, revision: COMMIT}, so that the data cannot change unseen.")
        else:
            written: str = value["path"]
            source._files = find(written, info)
            if not source._files:
                raise ValueError(_not_found(written))
        return source

    @property
    def pins(self) -> dict[str, str]:
        """The hash for each address."""
        return self._pins

    @property
    def pinned(self) -> bool:
        """Whether anyone can fetch exactly these files."""
        return bool(self._pins or re.fullmatch(COMMIT, self.revision or ""))

    def fetch(self, split: str) -> list[Path]:
        """The source's files on this machine, downloaded if need be."""
        if self._pins:
            return download_all(self._pins)
        if self.hub and self.revision:
            return [hub_dataset(self.hub, self.revision, self.config, self.split or split)]
        return self._files

    def read(self, split: str) -> list[Table]:
        files = self.fetch(split)
        if self.adapter:
            return [ADAPTERS[self.adapter](files, self.url or self.hub or self.path or "")]
        if not self._pins:
            return [read_table(path, self.hub, self.format) for path in files]
        suffixes = (Path(urlsplit(url).path).suffix.lower().lstrip(".") for url in self._pins)
        found = zip(files, self._pins, suffixes, strict=True)
        return [read_table(path, url, self.format or suffix) for path, url, suffix in found]

    def standalone(self, folder: Path) -> list[dict[str, Any]]:
        """The same source without its card: local files relative to `folder`, and checksums written out."""
        settings = self.model_dump(mode="json", exclude_none=True)
        if self.checksums and self.url:
            settings["checksums"] = {unquote(url.removeprefix(self.url)): pin for url, pin in self._pins.items()}
        paths = [Path(os.path.relpath(file, folder)).as_posix() for file in self._files]
        if self.adapter and paths:  # An adapter takes all of its files at once.
            paths = [Path(os.path.relpath(self._files[0].parent, folder), Path(self.path or "").name).as_posix()]
        return [settings | {"path": path} for path in paths] or [settings]


def _pins(url: str, sha256: str | None, checksums: Any, info: ValidationInfo) -> dict[str, str]:
    """The hash for each address."""
    if urlsplit(url).scheme not in ("https", "http"):
        raise ValueError(f"'{url}' is not an https address. For a local file, write its path alone.")
    if checksums and (sha256 or not url.endswith("/")):
        raise ValueError("with checksums, url is a folder that ends in /, and there is no sha256.")
    if isinstance(checksums, str):
        if len(files := find(checksums, info)) != 1:
            raise ValueError(f"no file '{checksums}' beside the card. `sha256sum FILES` writes one.")
        lines = [line.strip().partition(" ") for line in read_text(files[0]).splitlines() if line.strip()]
        checksums = {name.lstrip(" *"): pin for pin, _, name in lines} or {"": ""}
    pins = {url + quote(name): pin for name, pin in checksums.items()} if checksums else {url: sha256 or ""}
    for address, pin in pins.items():
        if not re.fullmatch(r"[0-9a-fA-F]{64}", pin):
            raise ValueError(f"{address} needs its sha256, 64 hexadecimal digits. `sha256sum FILE` prints it.")
    return {address: pin.lower() for address, pin in pins.items()}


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
