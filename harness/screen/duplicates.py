"""What makes two records copies of one article. Blank fields never match."""

import hashlib
import re
from collections.abc import Iterator
from urllib.parse import unquote

from harness.data.splitting import fingerprint

_DOI = re.compile(r"10\.[\d.]+/\S+")
_PMID = re.compile(r"(?:pmid:?\s*)?0*([1-9]\d*)(?:\.0)?")


def marks(doi: str, pmid: str, text: str) -> Iterator[bytes]:
    """Records that share any of these are copies. Pass no `text` for a bare title: many are called "Editorial"."""
    if doi and (found := _DOI.search(unquote(doi).casefold())):
        yield _short(f"doi {found[0].rstrip('.')}")
    if pmid and (found := _PMID.fullmatch(pmid.casefold())):
        yield _short(f"pmid {found[1]}")
    if text and (words := fingerprint(text)):
        yield words[:16]


def _short(mark: str) -> bytes:
    return hashlib.blake2b(mark.encode(), digest_size=16).digest()
