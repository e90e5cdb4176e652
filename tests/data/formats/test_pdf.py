import shutil
import sys

import pytest

from harness.data import limits
from harness.data.readers import read_table
from tests.support.pdf import SCAN, lines, write_pdf

TEXT = lines(["Patients were randomly assigned."])


@pytest.fixture
def ocr(tmp_path, monkeypatch):
    """Takes ocrmypdf off PATH, and puts a Python program in its place if one is given."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))

    def install(code):
        (folder / "ocrmypdf").write_text(f"#!{sys.executable}\nimport shutil, sys\n{code}\n")
        (folder / "ocrmypdf").chmod(0o700)

    return install


def read(tmp_path, *pages, **options):
    return read_table(write_pdf(tmp_path / "a.pdf", *pages, **options)).rows[0]


def test_columns_stored_row_by_row_are_read_column_by_column(tmp_path):
    def paragraph(name, left, top):
        return lines([f"{name}{at} and some more words to fill the line." for at in range(3)], left, top)

    # The paragraphs of both columns end level, which must not be taken for the end of the columns.
    parts = [paragraph("A", 50, 650), paragraph("B", 50, 580), paragraph("C", 320, 650), paragraph("D", 320, 580)]
    title = lines(["Title that is wide enough to lie above both of the columns"], size=18)
    page = sorted([line for part in [title, *parts] for line in part], key=lambda line: (-line[1], line[0]))
    starts = [word for word in read(tmp_path, page)["full_text"].split() if word[0].isupper()]
    assert starts == ["Title", *(f"{name}{at}" for name in "ABCD" for at in range(3))]


def test_an_article_gives_its_title_abstract_and_doi(tmp_path):
    page = lines(["A trial of", "walking for gout"], size=20) + lines(["doi:10.1000/own. PMID: 12"], top=640, size=8)
    page += lines(["Abstract"], top=600, size=12)
    page += lines(
        ["In a study that was both large and long, adults were random-", "ised in a double-", "blind trial."], top=570
    )
    page += lines(["Keywords: gout"], top=500) + lines(["References", "1. Another. doi:10.1000/cited"], top=400)
    row = read(tmp_path, page, title="Microsoft Word - draft 3.doc")
    assert (row["title"], row["doi"], row["pmid"]) == ("A trial of walking for gout", "10.1000/own", "12")
    assert row["abstract"] == "In a study that was both large and long, adults were randomised in a double-blind trial."


def test_a_line_of_the_body_that_is_a_little_larger_is_no_title(tmp_path):
    page = lines(["Adults were seen each week."] * 3) + lines(["Nobody was lost at all."], top=600, size=11)
    assert read(tmp_path, page)["title"] == ""


def test_a_cited_doi_is_not_the_articles_own(tmp_path):
    assert read(tmp_path, lines(["A letter.", "References", "1. Another. doi:10.1000/cited"]))["doi"] == ""


def test_a_running_head_is_kept_once_and_splits_no_sentence(tmp_path):
    texts = [["It began", "and went"], ["on and", "on"], ["to the", "end."]]
    pages = [lines([f"The Journal, page {at}"], top=770) + lines(text) for at, text in enumerate(texts, 1)]
    assert read(tmp_path, *pages)["full_text"] == "The Journal, page 1\n\nIt began and went on and on to the end."


def test_pdfs_that_give_no_text_are_listed_and_the_rest_go_on(tmp_path, ocr, cli):
    folder = tmp_path / "pdfs"
    write_pdf(folder / "locked.pdf", TEXT, locked=True)
    write_pdf(folder / "scan.pdf", SCAN)
    (folder / "cut.pdf").write_bytes(write_pdf(folder / "whole.pdf", TEXT).read_bytes()[:150])
    (folder / "empty.pdf").touch()
    table = read_table(folder)
    reasons = {
        "cut.pdf": "is broken",
        "empty.pdf": "is broken",
        "locked.pdf": "password",
        "scan.pdf": "Install ocrmypdf",
    }
    assert [row["file"] for row in table.rows] == [*reasons, "whole.pdf"]
    for row, notice, (file, reason) in zip(table.rows, table.notices, reasons.items(), strict=False):
        assert reason in row["read_error"] and file in notice
    assert (table.rows[-1]["full_text"], table.rows[-1]["read_error"]) == ("Patients were randomly assigned.", "")

    shown, alone = cli("data", "show", folder), cli("data", "show", folder / "locked.pdf")
    assert (shown.code, alone.code) == (0, 2)
    assert "5 records, of which 4 could not be read" in " ".join(shown.out.split())
    assert "password" in alone.err


def test_scanned_pages_among_others_are_named_and_go_through_ocr_once(tmp_path, ocr):
    path = write_pdf(tmp_path / "a.pdf", TEXT, SCAN)
    assert "is missing: 2." in read_table(path).notices[0]
    recognised = write_pdf(tmp_path / "recognised.pdf", TEXT, lines(["Nobody was lost."]))
    ocr(f"assert '--pages=2' in sys.argv\nshutil.move({str(recognised)!r}, sys.argv[-1])")
    for table in (read_table(path), read_table(path)):
        assert table.rows[0]["full_text"].endswith("Nobody was lost.")
        assert "read by OCR" in table.notices[0]


def test_ocr_is_not_left_to_skip_a_slow_page_and_a_blank_scan_is_tried_once(tmp_path, ocr):
    log = tmp_path / "options"
    ocr(f"print(*sys.argv[1:-2], file=open({str(log)!r}, 'a'))\nshutil.copy(*sys.argv[-2:])")
    assert all("OCR found none" in read(tmp_path, SCAN)["read_error"] for _ in range(2))
    (options,) = log.read_text().splitlines()
    assert float(options.partition("--tesseract-timeout=")[2]) > limits.OCR_SECONDS


def test_a_failure_of_ocr_is_the_records_reason(tmp_path, ocr):
    ocr("sys.exit('Tesseract is missing')")
    assert read(tmp_path, SCAN)["read_error"].endswith("Tesseract is missing")


@pytest.mark.skipif(not shutil.which("ocrmypdf"), reason="needs ocrmypdf")
def test_ocrmypdf_reads_a_picture_of_text(tmp_path):
    picture = pytest.importorskip("PIL.Image").new("L", (1200, 300), 255)
    draw = pytest.importorskip("PIL.ImageDraw").Draw(picture)
    draw.text((50, 100), "Patients were randomly assigned", font_size=56)
    picture.save(tmp_path / "a.pdf", resolution=300)
    assert read_table(tmp_path / "a.pdf").rows[0]["full_text"] == "Patients were randomly assigned"


def test_a_changed_pdf_is_read_afresh_and_its_text_is_private(tmp_path):
    assert [read(tmp_path, lines([text]))["full_text"] for text in ("One", "Two")] == ["One", "Two"]
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "home/articles").iterdir()} == {0o600}


def test_a_real_article_runs_on_across_columns_and_pages(mirror):
    (row,) = read_table(mirror / "formats-pdf-trials/trials-2015-16-2.pdf").rows
    assert "Clinical and Health Informatics Research Group" in " ".join(row["full_text"].split())
    assert "This study will include French- and English-speaking" in row["full_text"]
    assert row["abstract"].startswith("Background: Medications") and row["abstract"].endswith("10 January 2014.")
    assert row["doi"] == "10.1186/1745-6215-16-2"
