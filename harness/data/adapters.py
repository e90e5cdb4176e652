"""Named adapters, which reshape a source whose files are not a table. A card chooses one by name and holds no code."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.files import read_text
from harness.data.brat import read_brat
from harness.data.rated_pairs import ebmnlp_rated
from harness.data.table import Table, tidy

_DOMAINS = {"sequence_generation": "random sequence generation", "allocation_concealment": "allocation concealment"}


def cochrane_rob1(files: Sequence[Path], name: str) -> Table:
    """One row for each article of the EBM-Online risk-of-bias files, with its text and two judgements.

    Only these columns exist, so the reviewers' support text, which gives the judgement away, can reach no system.
    A judgement is blank if no review made it, and "conflicting" if reviews differ.
    """
    table, reviews = Table(name, ["pmid", "review", "full_text", *_DOMAINS]), []
    for at, file in enumerate(files, 1):
        try:
            content = json.loads(read_text(file))
            records = content if isinstance(content, list) else [content]
            sections = records[0]["xml_content"]["sections"]
            # "Front" is the compilers' name for an introduction without a heading.
            parts = [part for s in sections for part in (s["section"] * (s["section"] != "Front"), s["text"]) if part]
            row = {"pmid": str(records[0]["pmid"]), "review": "", "full_text": tidy("\n\n".join(parts))}
            table.add(at, row | {column: _judgement(records, domain) for column, domain in _DOMAINS.items()})
            reviews.append({record["cd_number"] for record in records})
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError.at(name, at, f"this file is not a cochrane-rob1 record ({error!r}).") from None
    # Reviews that share an article are one group, so that neither's judgements are on both sides of a split.
    linked: dict[str, set[str]] = {}
    for shared in reviews:
        group = shared.union(*(linked.get(review, ()) for review in shared))
        linked.update(dict.fromkeys(group, group))
    for row, shared in zip(table.rows, reviews, strict=True):
        row["review"] = "+".join(sorted(linked[min(shared)]))
    return table


def _judgement(records: list[Any], domain: str) -> str:
    entries = (entry for record in records for entry in record["risk_of_bias"])
    found = {entry["judgement"] for entry in entries if entry["domain"].lower().startswith(domain)} - {"Not applicable"}
    return "conflicting" if len(found) > 1 else "".join(found)


ADAPTERS: dict[str, Callable[[Mapping[str, Path], str], Table]] = {
    "brat": read_brat,
    "cochrane-rob1": lambda files, name: cochrane_rob1(list(files.values()), name),
    "ebmnlp-rated": lambda files, name: ebmnlp_rated(list(files.values()), name),
}
"""Each takes the files by their path or address, since a download's own name is its hash, and the source's name."""


def adapt(adapter: str, files: Mapping[str, Path], name: str) -> Table:
    return ADAPTERS[adapter](files, name)
