"""Finds a card by its path, or by name among the bundled ones."""

from pathlib import Path

from harness.core.errors import InputError, suggest
from harness.core.files import BUNDLED


def bundled_cards() -> dict[str, Path]:
    return {path.stem: path for path in sorted((BUNDLED / "tasks").glob("*.yaml"))}


def find_card(name: str | Path, folder: Path = Path(), other_than: Path | None = None) -> Path:
    """A file in `folder` comes before a bundled card of the same name."""
    path, cards = (folder / Path(name).expanduser()).resolve(), bundled_cards()
    if path.is_file() and path != other_than:
        return path
    if str(name) in cards:
        return cards[str(name)]
    nearby = [file.name for file in folder.glob("*.y*ml")]
    raise InputError(f"'{name}' is neither a file nor a bundled card. {suggest(str(name), [*cards, *nearby])}")
