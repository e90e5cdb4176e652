import zipfile

import pytest

from harness import InputError
from harness.data.readers import read_table

SPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs):
    return f"<w:p>{''.join(runs)}</w:p>"


@pytest.fixture
def document(tmp_path):
    def saved(*blocks):
        note = f'<w:footnote w:id="2">{paragraph(run("Fasting."))}</w:footnote>'
        with zipfile.ZipFile(path := tmp_path / "a.docx", "w") as file:
            file.writestr("word/document.xml", f"<w:document {SPACE}><w:body>{''.join(blocks)}</w:body></w:document>")
            file.writestr("word/footnotes.xml", f"<w:footnotes {SPACE}>{note}</w:footnotes>")
        return read_table(path).rows

    return saved


def test_a_document_is_one_record_with_its_tables_notes_and_accepted_changes(document):
    cells = "".join(f"<w:tc>{paragraph(run(text))}</w:tc>" for text in ("Dose", "5 µg"))
    (row,) = document(
        paragraph(run("Go", "<w:b/>"), run("ut: 10"), run("9", '<w:vertAlign w:val="superscript"/>'), run("/L")),
        paragraph(f"<w:del>{run('No ')}</w:del><w:ins>{run('Some ')}</w:ins>", run("pain &lt;b&gt;.")),
        f"<w:tbl><w:tr>{cells}</w:tr></w:tbl>",
        paragraph(run("Glucose 5"), '<w:r><w:footnoteReference w:id="2"/></w:r>'),
    )
    assert row["full_text"] == "Gout: 10^9/L\n\nSome pain <b>.\n\nDose | 5 µg\n\nGlucose 5[1]\n\nFasting."


def test_an_export_pasted_into_word_is_not_one_document(document):
    with pytest.raises(InputError, match=r"RIS.*\.txt"):
        document(*(paragraph(run(line)) for line in ["TY  - JOUR", "TI  - Gout", "ER  -"] * 2))


def test_a_document_that_is_blank_too_large_or_broken_is_an_error(document, read, monkeypatch):
    with pytest.raises(InputError, match="has no text"):
        document(paragraph())
    with pytest.raises(InputError, match="is not a Word document"):
        read("b.docx", "words")
    monkeypatch.setattr("harness.data.limits.MAX_CELL", 1000)
    with pytest.raises(InputError, match="too large"):
        document(paragraph(run("x" * 1000)))


def test_a_real_document_is_read(mirror):
    (row,) = read_table(mirror / "formats-more" / "jabref--test-doi.docx").rows
    assert row["full_text"].startswith("Egyed, A., Grünbacher, P.")
    assert row["full_text"].endswith("Switzerland. https://doi.org/10.1007/978-3-031-40213-5")
