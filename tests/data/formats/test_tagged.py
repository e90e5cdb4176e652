from itertools import permutations

import pytest
import rispy
from Bio import Medline

from harness import InputError
from harness.data.formats.ris import citation
from harness.data.readers import open_records, read_table

ABSTRACT = "BACKGROUND: Sjögren’s is rare. METHODS: We gave 5 µg. CONCLUSIONS: It worked."
RIS = """TY  - JOUR
TI  - Café-au-lait spots
AU  - Ames, A.
AU  - Bell, B.
AB  - BACKGROUND: Sjögren’s is rare.
METHODS: We gave 5 µg.

CONCLUSIONS: It worked.
DO  - https://doi.org/10.1000/ABC.1
AN  - 123
DB  - PubMed
ER  -

TY  - JOUR
T1  - Second
N2  - Its abstract.
ER  -
"""
MEDLINE = """PMID- 123
TI  - Café-au-lait
      spots
LID - S01 [pii]
LID - 10.1000/ABC.1 [doi]
AB  - BACKGROUND: Sjögren’s is rare.
      METHODS: We gave 5 µg.
CONCLUSIONS: It worked.
FAU - Ames, A.
FAU - Bell,
      B.

PMID- 124
BTI - Second
AB  - Its abstract.
"""
FIRST = {"title": "Café-au-lait spots", "abstract": ABSTRACT, "doi": "10.1000/ABC.1", "pmid": "123"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("name", "content"), [("a.ris", RIS), ("a.nbib", MEDLINE)], ids=["ris", "medline"])
def test_references_read_whole_however_they_were_saved(read, name, content, newline, encoding):
    first, second = read(name, content.replace("\n", newline), encoding).rows
    assert first.items() >= (FIRST | {"authors": "Ames, A.; Bell, B."}).items()
    assert (second["title"], second["abstract"], second["doi"]) == ("Second", "Its abstract.", "")


@pytest.mark.parametrize("name", ["a.ris", "a.nbib", "a.TXT"])
@pytest.mark.parametrize("content", [RIS, MEDLINE], ids=["ris", "medline"])
def test_the_content_decides_between_ris_and_medline(read, name, content):
    table = read(name, "Search of 1 May\n\n" + content)
    assert table.rows[0].items() >= FIRST.items()
    assert table.lines[0] == 3


@pytest.mark.parametrize("content", [RIS, MEDLINE], ids=["ris", "medline"])
def test_exports_joined_end_to_end_give_every_record(read, content):
    assert read("a.ris", f"\ufeff{content}" * 2).rows == read("a.ris", content).rows * 2


def test_blank_lines_neither_part_nor_join_medline_records(read):
    clean = read("a.nbib", MEDLINE).rows
    assert read("a.nbib", MEDLINE.replace("\n\n", "\n")).rows == clean
    assert read("a.nbib", MEDLINE.replace("\n", "\n\n")).rows == clean


def test_a_record_without_its_end_is_kept_apart_and_pointed_out(read):
    table = read("a.ris", RIS.replace("ER  -\n", ""))
    assert table.rows == read("a.ris", RIS).rows
    assert "a.ris:1: this record has no ER line" in table.notices[0]


def test_a_record_without_its_type_is_kept(read):
    assert [row["title"] for row in read("a.ris", RIS + "TI  - Third\nER  -\n").rows][1:] == ["Second", "Third"]


def test_one_space_before_the_dash_is_a_tag_only_in_a_file_that_writes_tags_so(read):
    assert read("a.ris", RIS.replace("  -", " -")).rows == read("a.ris", RIS).rows
    assert read("a.ris", "TY  - JOUR\nAB  - Odds, 95%\nCI - 1 to 2\nER  -").rows[0]["abstract"].endswith("CI - 1 to 2")


def test_tags_pasted_from_a_page_are_still_tags(read):
    pasted = RIS.replace("AB  - ", "AB\xa0\xa0-\xa0").replace("N2  -", "N2  –")
    assert read("a.ris", pasted).rows == read("a.ris", RIS).rows


def test_endnotes_untagged_lines_are_further_keywords(read):
    assert read("a.ris", "TY  - JOUR\nKW  - gout\nrenal failure\nER  -").rows[0]["keywords"] == "gout; renal failure"


@pytest.mark.parametrize(
    ("tags", "pmid"),
    [
        (["DB  - Scopus", "C2  - 77"], "77"),
        (["DB  - Medline", "UR  - https://www.embase.com/x", "C5  - 77"], "77"),
        (["DB  - Ovid MEDLINE(R)", "ID  - 77"], "77"),
        (["UR  - https://pubmed.ncbi.nlm.nih.gov/77/"], "77"),
        (["N1  - PMID: 77"], "77"),
        (["C3  - EMBASE 12,PUBMED 77"], "77"),
        (["N1  - Accession Number: 14. NLM UID: 11. PMID: NLM77."], "77"),
        (["DB  - PubMed Central", "AN  - 77"], ""),
        (["DB  - Embase", "DB  - Medline", "AN  - 77"], ""),
        (["DB  - Medline", "ID  - 77"], ""),
        (["DB  - CINAHL", "AN  - 77", "C2  - 77"], ""),
    ],
)
def test_a_number_is_a_pmid_only_where_its_database_keeps_one(read, tags, pmid):
    assert read("a.ris", "\n".join(["TY  - JOUR", *tags, "ER  -"])).rows[0]["pmid"] == pmid


@pytest.mark.parametrize("content", ["", "title,abstract\na,b\n", "UI  - 1\nTI  - A\n\nUI  - 2\nTI  - B\n"])
def test_a_file_without_records_is_an_error(read, content):
    with pytest.raises(InputError, match="has no records"):
        read("a.ris", content)


def test_a_wrapped_line_that_starts_like_the_type_tag_leaves_the_later_tags_alone(read):
    (row,) = read("a.ris", "TY - JOUR\nTI - GOUT AND\nTYPE 2 DIABETES\nAB - It is common.\nER -").rows
    assert (row["title"], row["abstract"]) == ("GOUT AND TYPE 2 DIABETES", "It is common.")


def test_medline_tags_pasted_from_a_page_are_still_tags(read):
    pasted = MEDLINE.replace("AB  - ", "AB\xa0\xa0-\xa0").replace("PMID-", "PMID–")
    assert read("a.nbib", pasted).rows == read("a.nbib", MEDLINE).rows


@pytest.mark.parametrize(("content", "line"), [(f"> {MEDLINE}", 1), ("PMID- 1\nTI  - A" * 2, 3)])
def test_a_medline_record_whose_first_line_is_damaged_is_an_error_and_not_lost(read, content, line):
    with pytest.raises(InputError, match=f"a.nbib:{line}: .*record does not start"):
        read("a.nbib", content)


def test_a_damaged_record_does_not_run_into_a_book(read):
    with pytest.raises(InputError, match=r"a\.nbib:4: .*MEDLINE"):
        read("a.nbib", "PMID- 1\nBTI - A book\n\nPMID - 2\nTI  - Second\n")


def test_pubmed_centrals_accession_number_is_no_pmid_though_the_nlm_provides_it():
    assert citation({"DB": ["PubMed Central"], "DP": ["NLM"], "AN": ["1234567"]})["pmid"] == ""


def test_references_saved_as_prose_get_the_formats_to_choose(read):
    with pytest.raises(InputError, match="export it as RIS or in the format PubMed"):
        read("a.txt", "1. BMJ. 2020.\n\nGout.\n\nAmes A, Bell B, Cole C.\n\nIt is common.\n\nPMID: 1\n")


def test_a_file_is_parsed_once_however_often_it_is_read(tmp_path):
    (path := tmp_path / "a.ris").write_text(RIS, encoding="utf-8")
    records, whole = open_records(path), read_table(path)
    assert records.columns == whole.columns
    path.unlink()
    assert list(records) == list(records) == list(whole)


def test_real_medline_reads_as_biopython_reads_it(mirror):
    path = mirror / "formats-exports" / "_baseline_pubmed.ris"
    theirs = Medline.parse(path.read_text(encoding="utf-8-sig").splitlines(keepends=True))
    for row, record in zip(read_table(path).rows, theirs, strict=True):
        named = {"PMID": "pmid", "TI": "title", "AB": "abstract", "FAU": "authors", "MH": "mesh", "JT": "journal"}
        for tag in record.keys() & {*named, "AD", "IS", "LID", "SO", "PHST"}:
            value = record[tag] if isinstance(record[tag], str) else "; ".join(record[tag])
            assert row[named.get(tag, f"medline.{tag}")].split() == value.split()


@pytest.mark.parametrize("program", ["scopus", "endnote"])
def test_real_ris_reads_as_rispy_reads_it(mirror, program):
    path = mirror / "formats-exports" / f"_baseline_{program}.ris"
    for row, record in zip(read_table(path).rows, rispy.load(path, encoding="utf-8-sig"), strict=True):
        record |= {name: "; ".join(record.get(name, [])) for name in ("authors", "keywords")}
        for name in ("title", "abstract", "doi", "authors", "keywords", "year", "volume"):
            assert row[name] == record.get(name, "")


WEB_OF_SCIENCE = """FN Clarivate Analytics Web of Science
VR 1.0
PT J
AU Ames, A.
   Bell, B.
TI Café-au-lait
   spots
AB BACKGROUND: Sjögren’s is rare. METHODS: We gave 5 µg.
   CONCLUSIONS: It worked.
DI 10.1000/ABC.1
PM 123
ER

PT J
TI Second
AB Its abstract.
ER

EF
"""
ENDNOTE = """%0 Journal Article
%A Ames, A.
%A Bell, B.
%T Café-au-lait spots
%X BACKGROUND: Sjögren’s is rare.
METHODS: We gave 5 µg. CONCLUSIONS: It worked.
%R 10.1000/ABC.1
%M 123
%W NLM

%0 Book
%T Second
%X Its abstract.
"""
COCHRANE = """Record #1 of 2
ID: CN-00000001
AU: Ames, A.
AU: Bell, B.
TI: Café-au-lait spots
PM: PUBMED 123
AB: BACKGROUND: Sjögren’s is rare.
METHODS: We gave 5 µg. CONCLUSIONS: It worked.
DOI: 10.1000/ABC.1

Record #2 of 2
ID: CN-00000002
TI: Second
AB: Its abstract.
"""
OVID = f"""<1. >
VN  - Ovid Technologies
DB  - Ovid MEDLINE(R)
UI  - 123
AU  - Ames, A.
AU  - Bell, B.
TI  - Café-au-lait
      spots
AB  - {ABSTRACT}
DO  - https://dx.doi.org/10.1000/ABC.1

<2. >
VN  - Ovid Technologies
DB  - Embase
UI  - 124
TI  - Second
AB  - Its abstract.
"""
OVID_IN_FULL = f"""<1>
Database
  Embase
PMID
  123 [https://www.ncbi.nlm.nih.gov/pubmed/?term=123]
Title
  Café-au-lait spots
Authors
  Ames, A.; Bell, B.
Abstract
  {ABSTRACT}
Digital Object Identifier
  https://dx.doi.org/10.1000/ABC.1

<2>
Title
  Second
Abstract
  Its abstract.
"""
OTHERS = {"wos": WEB_OF_SCIENCE, "endnote": ENDNOTE, "cochrane": COCHRANE, "ovid": OVID, "full": OVID_IN_FULL}
EXPORTS = {"ris": RIS, "medline": MEDLINE} | OTHERS


@pytest.mark.parametrize("export", OTHERS)
@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16"), ("\n\n", "cp1252")])
def test_each_databases_text_gives_the_same_records(read, export, newline, encoding):
    first, second = read("a.txt", OTHERS[export].replace("\n", newline), encoding).rows
    assert first.items() >= (FIRST | {"authors": "Ames, A.; Bell, B."}).items()
    assert [second[name] for name in FIRST] == ["Second", "Its abstract.", "", ""]


@pytest.mark.parametrize("export", OTHERS)
def test_joined_exports_of_one_database_give_every_record(read, export):
    assert read("a.txt", f"\ufeff{OTHERS[export]}" * 2).rows == read("a.txt", OTHERS[export]).rows * 2


@pytest.mark.parametrize(("first", "second"), list(permutations(EXPORTS, 2)))
def test_joined_exports_of_two_formats_are_an_error(read, first, second):
    with pytest.raises(InputError, match=r"records meet here|record does not start"):
        read("a.txt", EXPORTS[first] + "\n" + EXPORTS[second])


@pytest.mark.parametrize(
    ("export", "start"),
    [("wos", "ER\n\nPT J\n"), ("endnote", "%0 Book"), ("cochrane", "Record #2"), ("ovid", "<2. >"), ("full", "<2>")],
)
def test_a_record_that_has_lost_its_start_does_not_run_into_the_last(read, export, start):
    with pytest.raises(InputError, match=r"a\.txt:\d+: this title's record does not start"):
        read("a.txt", OTHERS[export].replace(start, ""))


def test_a_folder_gives_the_records_of_every_export_in_it(project):
    strategy = "Search Strategy:\n" + "1  aspirin/ (10)\n" * 80
    for name, content in EXPORTS.items():
        project.write(f"in/{name}.txt", strategy + content)
    project.write("in/z.txt", "1. Gout (PMID: 1)\n\n2. Review in May.\nCite:\n@article{a,\n title = {A}}")
    titles = [row["title"] for row in read_table(project.folder / "in").rows]
    assert titles == [FIRST["title"], "Second"] * len(EXPORTS) + [""]


@pytest.mark.parametrize(
    "content",
    [
        "1. BMJ. 2020.\n\nGout.\n\nPMID: 1\n\n\n2. BMJ. 2021.\n\nLupus.\n\nPMID: 2\n",
        "Scopus\nEXPORT DATE: 1 May 2024\n\nAmes A.\nGout\n\nBell B.\nLupus\n",
        "RECORD 1\n\nTITLE\nGout\n\nRECORD 2\n\nTITLE\nLupus\n",
    ],
)
def test_an_export_that_cannot_be_taken_apart_is_not_one_document(project, content):
    project.write("in/a.txt", content)
    (row,) = read_table(project.folder / "in").rows
    assert "export it as RIS" in row["read_error"]


@pytest.mark.parametrize("more", ["", "\n2. \nTY  - JOUR\nTI  - Third\nER  -\n"])
def test_ovids_search_strategy_is_in_no_record(read, more):
    table = read("a.ris", f"{RIS}\nC1  - Database: Embase\n\nSearch Strategy:\n1  aspirin/ (10)\n{more}")
    assert len(table.rows) == 2 + bool(more)
    assert "aspirin" not in str(table.rows)
    assert "a.ris:19: " in table.notices[0]


def test_a_record_with_neither_type_nor_end_stays_apart_from_the_next(read):
    assert [row["title"] for row in read("a.ris", "TI  - Zero\n\n" + RIS).rows][:2] == ["Zero", FIRST["title"]]


def test_cochranes_ris_is_ris_though_its_records_are_numbered(read):
    numbered = RIS.replace("TY  -", "Record #1 of 2\nProvider: John Wiley\n\nTY  -")
    assert read("a.txt", numbered).rows == read("a.ris", RIS).rows


@pytest.mark.parametrize(
    ("name", "records", "titles", "abstracts", "dois"),
    [
        ("wosfile--wos_plaintext.txt", 50, 50, 49, 47),
        ("wosfile--wos_tab_delimited_win_utf16.txt", 50, 50, 49, 47),
        ("jabref--Endnote.entries.enw", 13, 1, 1, 0),
        ("jabref--EndnoteXmlImporterTestArticle2.xml", 2, 2, 0, 0),
        ("jabref--OvidImporterTest1.txt", 5, 3, 1, 0),
        ("litstudy--ieee.csv", 10, 10, 10, 10),
        ("litstudy--scopus.csv", 58, 58, 57, 44),
    ],
)
def test_real_exports_give_all_their_records(mirror, name, records, titles, abstracts, dois):
    rows = read_table(mirror / "formats-more" / name).rows
    filled = [sum(bool(row[column]) for row in rows) for column in ("title", "abstract", "doi")]
    assert [len(rows), *filled] == [records, titles, abstracts, dois]


def test_web_of_sciences_text_and_its_table_of_one_search_agree(mirror):
    text, table = (read_table(path).rows for path in sorted((mirror / "formats-more").glob("wosfile--*")))
    for ours, theirs in zip(text, table, strict=True):
        assert (ours["title"], ours["doi"], ours["authors"]) == (theirs["title"], theirs["doi"], theirs["AF"])
        assert ours["abstract"].split() == theirs["abstract"].split()
