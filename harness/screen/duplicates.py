"""What makes two records copies of one article. Blank fields never match."""

import hashlib
import re
from collections.abc import Iterator
from urllib.parse import unquote

from harness.data.splitting import fingerprint

_DOI = re.compile(r"10\.[\d.]+/\S+")
_NOT_WORD = re.compile(r"\W+")
_PMID = re.compile(r"(?:pmid:?\s*)?0*([1-9]\d*)(?:\.0)?")


def marks(doi: str, pmid: str, text: str) -> Iterator[bytes]:
    """Records that share any of these are copies. Pass no `text` for a bare title: many are called "Editorial"."""
    if doi and (found := _DOI.search(unquote(doi).casefold())):
        yield _short(f"doi {found[0].rstrip('.')}")
    if number := pmid_of(pmid):
        yield _short(f"pmid {number}")
    if text and (words := fingerprint(text)):
        yield words[:16]


def pmid_of(cell: str) -> str | None:
    return found[1] if cell and (found := _PMID.fullmatch(cell.casefold())) else None


def title_key(title: str) -> str | None:
    """Its first letters and digits, since databases add to a title's end."""
    return _NOT_WORD.sub("", title[:80].casefold())[:24] or None


def _short(mark: str) -> bytes:
    return hashlib.blake2b(mark.encode(), digest_size=16).digest()
