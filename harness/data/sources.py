"""Where rows come from: local files, a pinned address, a Hugging Face dataset, or a DataFrame."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import quote, unquote, urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    InstanceOf,
    PlainSerializer,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from harness.core.errors import InputError, some, suggest
from harness.core.files import read_text
from harness.core.settings import Settings, Text, Texts, Written, find, listed, origin_of
from harness.data.file import ReadOptions
from harness.data.frame import Frame
from harness.data.readers import READERS, files_in, format_of, open_member, read_files, read_table
from harness.data.reshape import Where, listed_records, rows_where, unpack
from harness.data.table import FILE, Table

ADAPTERS = {
    "brat": "harness.data.adapters:read_brat",
    "cochrane-rob1": "harness.data.adapters:cochrane_rob1",
    "cochrane-rob1-domains": "harness.data.adapters:cochrane_rob1_domains",
    "ebmnlp-rated": "harness.data.adapters:ebmnlp_rated",
    "neurotrialner": "harness.data.adapters:neurotrialner",
}
"""Each takes the files (by path or address, as a download is named by its hash), the source's name and its options."""


def _one_of(noun: str, names: Mapping[str, object]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f"unknown {noun} '{name}'. {suggest(name, names)}")
        return name

    return AfterValidator(check)


class Join(Settings):
    """Full texts for the rows of a table."""

    texts: "Sources"
    """A folder, or any other source, of PDFs, JATS, text files or records."""
    id: Text
    """The table's column that holds each text's file name, with or without its suffix, or its id of the same name."""
    missing: Literal["error", "blank", "drop"] = "error"
    """What becomes of a row that has no text, or whose file cannot be read."""

    @model_validator(mode="after")
    def _plain_texts(self) -> Self:
        if any(one.adapter or one.join or one.frame or one.records or one.where for one in self.texts):
            raise ValueError("texts are files, and take no adapter, records, where or join of their own.")
        return self

    def onto(self, tables: list[Table], split: str, offline: bool) -> list[Table]:
        from harness.data.join import join_texts

        files = {}
        for source in self.texts:
            for file in source.files(split, offline):
                short = file.within or unquote(Path(file.name).name)
                opener = partial(open_member, file.path, file.name, replace(source.options, all_sheets=True))
                files[file.name if short in files else short] = opener
        texts = read_files(files, some((source.name for source in self.texts), 3)).table()
        return join_texts(tables, texts, self.id, self.missing)


def _by_column(written: Any) -> Any:
    return written if isinstance(written, dict) else dict.fromkeys(listed(written))


_Cells = Annotated[
    dict[Text, Text | None], BeforeValidator(_by_column, json_schema_input_type=Texts | dict[Text, Text | None])
]


class SourceFile(NamedTuple):
    path: Path
    name: str
    """Its path or address, for messages and for its suffix."""
    within: str | None = None
    """Its path within the folder that was named, if one was."""


class Source(Settings):
    path: str | None = None
    """A file, folder or glob, relative to the card."""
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
    sheet: Text | None = None
    """A workbook's sheet. It is needed if several hold records."""
    encoding: Text | None = None
    """How a text file was saved, such as gbk. Default: UTF-8 if that fits, or else a guess that is reported."""
    delimiter: str | None = None
    """The character between a table's cells, or tab. Default: found among comma, semicolon, tab and bar."""
    records: Text | None = None
    """The key or column that holds the records as a JSON list of objects, where a file has more than that list."""
    unpack: _Cells | None = None
    """Columns whose cells hold JSON, to read as COLUMN.KEY. For a list of objects, write {COLUMN: NAMING_KEY}."""
    where: dict[Text, Where] | None = None
    """Reads only the rows that meet a condition on each of these columns, as when one file holds several splits."""
    join: Join | None = None
    frame: SkipJsonSchema[Annotated[InstanceOf[Frame], PlainSerializer(str)] | None] = None
    """From Python only: a DataFrame. A result records its hash."""
    _named: list[Path] = PrivateAttr([])
    _files: list[SourceFile] = PrivateAttr([])
    _pins: dict[str, str] = PrivateAttr({})

    @model_validator(mode="wrap")
    @classmethod
    def _find_files(cls, value: Any, validate: Any, info: ValidationInfo) -> Self:
        source: Self = validate(value)
        if source is value:
            return source
        if sum(place is not None for place in (source.path, source.url, source.hub, source.frame)) != 1:
            raise ValueError("give exactly one of path, url and hub.")
        if source.frame and (source.adapter or source.options != ReadOptions()):
            raise ValueError("a DataFrame is already a table, so it takes only records, unpack, where and join.")
        if source.url is None and (source.sha256 or source.checksums):
            raise ValueError("sha256 and checksums go with url.")
        if source.hub is None and (source.revision or source.config or source.split):
            raise ValueError("revision, config and split go with hub.")
        try:
            source.options  # noqa: B018
        except InputError as error:
            raise ValueError(str(error)) from None
        if source.url is not None:
            source._pins = _pins(source.url, source.sha256, value.get("checksums"), info)
        elif source.hub is not None:
            if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source.hub) or not source.revision:
                raise ValueError("write {hub: OWNER/NAME, revision: COMMIT}, so that the data cannot change unseen.")
        elif source.path is not None:
            written: str = value["path"]
            source._named = find(written, info)
            if not source._named:
                raise ValueError(_not_found(written))
            source._files = _local_files(source._named, written, info)
        return source

    @property
    def name(self) -> str:
        return self.url or self.hub or self.path or "DataFrame"

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(self.format, self.sheet, self.encoding, self.delimiter)

    @property
    def _joined(self) -> list["Source"]:
        return self.join.texts if self.join else []

    @property
    def pins(self) -> dict[str, str]:
        """The hash for each address."""
        return self._pins | {url: pin for source in self._joined for url, pin in source.pins.items()}

    @property
    def pinned(self) -> bool:
        """Whether anyone can fetch exactly these files."""
        return bool(self._pins or self._at_commit) and all(source.pinned for source in self._joined)

    @property
    def _at_commit(self) -> bool:
        return bool(re.fullmatch("[0-9a-f]{40}", self.revision or ""))

    def fetch(self, split: str) -> list[Path]:
        """The source's files, and the texts that it joins, on this machine, downloaded if need be."""
        return [file.path for source in (self, *self._joined) for file in source.files(split)]

    def files(self, split: str, offline: bool = False) -> list[SourceFile]:
        if not self._pins and not self.hub:
            return self._files
        from harness.data.download import download_all, hub_dataset

        if self.hub and self.revision:
            path = hub_dataset(self.hub, self.revision, self.config, self.split or split, self._at_commit, offline)
            return [SourceFile(path, self.hub)]
        return list(map(SourceFile, download_all(self._pins, offline), self._pins))

    def read(self, split: str, offline: bool = False) -> list[Table]:
        files = self.files(split, offline)
        if self.frame:
            tables = [self.frame.records().table()]
        elif self.adapter:
            paths = {file.name: file.path for file in files}
            tables = [resolve_name(ADAPTERS[self.adapter])(paths, self.name, self.options)]
        else:
            tables = self._tables(files)
        if self.records:
            tables = [listed_records(table, self.records) for table in tables]
        tables = [unpack(table, self.unpack or {}) for table in tables]
        if self.where:
            tables = [rows_where(table, self.where) for table in tables]
        return self.join.onto(tables, split, offline) if self.join else tables

    def _tables(self, files: list[SourceFile]) -> list[Table]:
        """A table that is broken is an error even in a folder, since nobody can say how many items it held."""
        foreign = {file for file in files if file.within and not self.format and format_of(file.name) not in READERS}
        tables = [self._table(file) for file in files if file not in foreign]
        if foreign:
            names = some(sorted(file.name for file in foreign))
            notice = f"{self.name}: these files are not in a format that can be read: {names}."
            if not tables:
                raise InputError(notice)
            tables[0].notices.append(notice)
        return tables

    def _table(self, file: SourceFile) -> Table:
        if not file.within:
            suffix = format_of(urlsplit(file.name).path) if self._pins else None
            return read_table(file.path, file.name, replace(self.options, format=self.format or suffix))
        records = open_member(file.path, file.name, self.options)
        table = records.table()
        if records.names_file or FILE not in map(str.casefold, table.columns):
            table.columns = list(dict.fromkeys([*table.columns, FILE]))
            table.rows = [row | {FILE: file.within} for row in table.rows]
        return table

    def standalone(self, folder: Path) -> list[dict[str, Any]]:
        """The same source without its card: local files relative to `folder`, and checksums written out."""
        settings = self.model_dump(mode="json", by_alias=True, exclude_none=True)
        if self.checksums and self.url:
            settings["checksums"] = {unquote(url.removeprefix(self.url)): pin for url, pin in self._pins.items()}
        if self.join:
            settings["join"]["texts"] = [one for source in self.join.texts for one in source.standalone(folder)]
        paths = [Path(os.path.relpath(file, folder)).as_posix() for file in self._named]
        if self.adapter and paths:  # An adapter takes all of its files at once.
            paths = [Path(os.path.relpath(self._named[0].parent, folder), Path(self.path or "").name).as_posix()]
        return [settings | {"path": path} for path in paths] or [settings]


def _local_files(named: list[Path], written: str, info: ValidationInfo) -> list[SourceFile]:
    """Each file once. Those in a folder are checked one by one, since a link may lead out of the card's reach."""
    files: dict[Path, SourceFile] = {}
    for path in named:
        try:
            inside: Mapping[Any, Path] = files_in(path) if path.is_dir() else {None: path}
        except InputError as error:
            raise ValueError(str(error)) from None
        for within, file in inside.items():
            if within:
                find(Written(str(file), origin_of(written)), info)
            files.setdefault(file, SourceFile(file, f"{path}/{within}" if within else str(path), within))
    return list(files.values())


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
    beside = [path.name for path in folder.iterdir() if format_of(path.name) in READERS]
    return f"no file '{written}' in {folder}. " + (
        suggest(written, beside) if beside else "Paths are relative to the card."
    )


def _spelled_out(source: Any) -> Any:
    return {"path": source} if isinstance(source, str) else {"frame": source} if isinstance(source, Frame) else source


_OneSource = Annotated[Source, BeforeValidator(_spelled_out, json_schema_input_type=str | Source)]
Sources = Annotated[
    list[_OneSource], Field(min_length=1), BeforeValidator(listed, json_schema_input_type=_OneSource | list[_OneSource])
]
