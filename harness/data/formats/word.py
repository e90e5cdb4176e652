"""A Word document as one record, with its tracked changes accepted."""

import zipfile
from pathlib import Path

from harness.core.errors import InputError
from harness.data import limits
from harness.data.file import DataFile, Records
from harness.data.formats.tagged import dialect_of
from harness.data.formats.xml import text_blocks
from harness.data.table import FILE, TOO_LARGE, Numbered


def read_word(file: DataFile) -> Records:
    def rows() -> Numbered:
        if not (text := _text(file)):
            raise InputError.at(file.name, None, "has no text. If it holds pictures of pages, save it as a PDF.")
        if dialect := dialect_of(text):
            raise InputError.at(file.name, None, f"holds {dialect.name} records. Save it as plain text (.txt).")
        yield 1, {"full_text": text, FILE: Path(file.name).name}

    return Records(file.name, rows, ["full_text", FILE], file.notices, names_file=True)


def _text(file: DataFile) -> str:
    """By way of HTML, which keeps tables, notes and superscripts. Mammoth's plain text would make 10⁹ into 109."""
    import mammoth
    from lxml import html

    try:
        with zipfile.ZipFile(file.path) as archive:
            size = sum(part.file_size for part in archive.infolist() if part.filename.endswith(".xml"))
        if size <= limits.MAX_CELL:
            with file.path.open("rb") as source:
                page = mammoth.convert_to_html(
                    source,
                    include_default_style_map=False,
                    include_embedded_style_map=False,
                    convert_image=lambda _: [],
                ).value
    except Exception:  # A damaged file fails in many ways.
        message = "is not a Word document that can be read. Remove any password, and save it again as .docx."
        raise InputError.at(file.name, None, message) from None
    if size > limits.MAX_CELL:
        raise InputError.at(file.name, None, TOO_LARGE)
    body = html.fragment_fromstring(page, create_parent=True)
    for link_back in body.xpath("//a[contains(@href, 'note-ref-')]"):
        link_back.drop_tree()
    return "\n\n".join(filter(None, text_blocks(body)))
