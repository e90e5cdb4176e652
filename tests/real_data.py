"""Downloads the real data that the tests read: `python -m tests.real_data FOLDER`, for HARNESS_DATA_MIRROR=FOLDER."""

import shutil
import sys
from pathlib import Path

import harness
from harness.card.bundled import bundled_cards
from harness.core.files import BUNDLED
from harness.data.download import download_all

NAMED = Path(__file__).with_suffix(".txt")
"""The files that tests open by name, each with its hash and address. Cards find theirs by hash alone."""
FOLDERS = {"cochrane-rob1": "cochrane-rob1.sha256", "cochrane-rob1-predictions/gpt-5.4": "risk-of-bias-gpt-5.4.sha256"}
"""The folders that tests open by name, each with the bundled list of its files."""


def wanted():
    """The hash for each address, and the hash for each name in the folder."""
    pins, names = {}, {}
    for card in map(harness.load, bundled_cards()):
        owners = (card.dataset, *card.systems.values())
        groups = [*(sources for owner in owners for _, sources in owner.sources()), *card.dataset.other_tests.values()]
        pins |= {url: pin for sources in groups for source in sources for url, pin in source.pins.items()}
    for name, pin, url in map(str.split, NAMED.read_text().splitlines()):
        pins[url] = names[name] = pin
    for folder, listing in FOLDERS.items():
        for pin, name in map(str.split, (BUNDLED / "tasks" / listing).read_text().splitlines()):
            names[f"{folder}/{name}"] = pin
    return pins, names | {f"pinned/{pin}": pin for pin in set(pins.values()) - set(names.values())}


if __name__ == "__main__":
    pins, names = wanted()
    files = dict(zip(pins.values(), download_all(pins), strict=True))
    for name, pin in names.items():
        (target := Path(sys.argv[1], name)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(files[pin], target)
