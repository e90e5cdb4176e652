import datetime

import pytest
from xlsxwriter import Workbook

import harness
from harness import InputError
from harness.data.file import ReadOptions
from harness.data.formats.ris import write_ris
from harness.data.readers import open_records, read_table
from tests.support import LLM

WANTED = {"title": "A trial", "abstract": "It worked.", "doi": "10.1000/x", "pmid": "12"}
EXPORTS = {
    "scopus": "Title,Abstract,DOI,PubMed ID\nA trial,It worked.,10.1000/x,12",
    "embase": "SEARCH QUERY,gout\n-----\n\nTitle,Abstract,DOI,Medline PMID\nA trial,It worked.,10.1000/x,12",
    "embase by row": "SEARCH QUERY,gout\n\nTITLE,A trial\nAUTHOR NAMES,Ames A.,Bell B.\nSOURCE,BMJ\n"
    "ABSTRACT,It worked.\nMEDLINE PMID,12\nDOI,10.1000/x",
    "covidence": "Title,Abstract,DOI,Accession Number,Covidence #\nA trial,It worked.,https://doi.org/10.1000/x,12,#5",
    "rayyan": "key,title,abstract,doi,pubmed_id,pmc_id\nr1,A trial,It worked.,10.1000/x     LK  - https://a.example,12,",
    "capitals": "TITLE;ABSTRACT;Doi;Pmid\nA trial;It worked.;10.1000/x;12",
}


def workbook(path, **sheets):
    with Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            if name == "Hidden":
                sheet.hide()
            for at, row in enumerate(rows):
                sheet.write_row(at, 1, row)
    return path


@pytest.mark.parametrize("database", EXPORTS)
def test_an_export_gives_the_standard_columns(read, database):
    (row,) = read("a.csv", EXPORTS[database]).rows
    assert row.items() >= WANTED.items()


@pytest.mark.parametrize("header", ["Title,DOI,n", "a,b,c,d,e"])
def test_more_lines_above_the_header_than_below_it_are_passed_over(read, header):
    row = ",".join("1" * len(header.split(",")))
    table = read("a.csv", "Search of 1 May\n" * 5 + f"{header}\n{row}\n{row}")
    assert (table.columns, table.lines) == (header.split(","), [7, 8])


def test_an_exports_own_columns_stay_as_they_are(read):
    table = read("a.csv", EXPORTS["covidence"])
    assert table.columns == ["Title", "Abstract", "DOI", "Accession Number", "Covidence #", "pmid"]
    assert table.rows[0][table.column("doi")] == "https://doi.org/10.1000/x"
    table = read("a.csv", EXPORTS["rayyan"])
    assert table.rows[0][table.column("doi")].endswith("LK  - https://a.example")


def test_what_only_stands_in_for_a_value_is_blank(read):
    (row,) = read("a.csv", "Title,Abstract,DOI,Accession Number\nA,[No abstract available],NA,12").rows
    assert (row["abstract"], row["doi"], "pmid" in row) == ("", "", False)


def test_a_sheet_reads_as_its_csv_would(tmp_path):
    rows = [[], ["Export"], [], ["PMID", "id", "dose", "seen", "label"]]
    rows += [[38773066, "007", 0.1 + 0.2, datetime.date(2024, 5, 3), True], [], [5, "NA", 2.0, None, " no\r\n"]]
    table = read_table(workbook(tmp_path / "a.xlsx", Data=rows))
    assert [[row[column] for column in table.columns] for row in table.rows] == [
        ["38773066", "007", "0.3", "2024-05-03", "TRUE"],
        ["5", "NA", "2", "", "no"],
    ]
    assert table.lines == [5, 7]


def test_a_sheet_of_notes_is_passed_over_unless_it_is_named(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Cover=[["note"], ["hello"]], Data=[["a", "b"], [1, 2]], Empty=[])
    table = read_table(path)
    assert table.rows == [{"a": "1", "b": "2"}]
    assert "notes and no records are not read: 'Cover'." in table.notices[0]
    assert read_table(path, options=ReadOptions(sheet="cover")).rows == [{"note": "hello"}]
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read_table(path, options=ReadOptions(sheet="Date"))


def test_every_sheet_of_records_is_read_whatever_it_calls_its_columns(tmp_path):
    path = workbook(
        tmp_path / "a.xlsx",
        Codebook=[["column", "meaning"], ["PMID", "PubMed's number"]],
        PubMed=[["Title", "PMID"], ["A", 1], ["B", 2], ["C", 3]],
        Science=[["Article Title", "Pubmed Id"], ["D", 4]],
        Hidden=[["TITLE"], ["E"]],
        German=[["Befund"], ["Ein langer Text. " * 20]],
    )
    assert [(row["sheet"], row["title"], row["pmid"]) for _, row in open_records(path)] == [
        *(("PubMed", title, str(at)) for at, title in enumerate("ABC", 1)),
        ("Science", "D", "4"),
        ("Hidden", "E", ""),
        ("German", "", ""),
    ]


def test_a_dataset_says_which_sheets_of_records_it_takes(project, cli):
    def sheet(name, n):
        return [["id", "text", "design"], *([f"{name}{at}", f"{name} {at}", ["rct", "no"][at % 2]] for at in range(n))]

    def items(source):
        return len(harness.load(project.card({"llm": LLM}, {"splits": {"test": source}})).data().test)

    path = workbook(project.folder / "a.xlsx", PubMed=sheet("p", 30), Embase=sheet("e", 25))
    with pytest.raises(InputError, match="has several sheets of records: 'PubMed', 'Embase'"):
        items("a.xlsx")
    assert items([{"path": "a.xlsx", "sheet": name} for name in ("PubMed", "Embase")]) == 55
    assert cli("init", path).code == 2
    assert cli("init", path, "--sheet", "Embase").code == 0
    assert len(harness.load(path.with_suffix(".yaml")).data().test) == 25


def test_a_workbook_that_is_broken_empty_or_too_large_is_an_error(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="is not a workbook"):
        read("a.xlsx", "a,b\n1,2")
    with pytest.raises(InputError, match="is empty"):
        read_table(workbook(tmp_path / "a.xlsx", Data=[]))
    monkeypatch.setattr("harness.data.limits.MAX_FILE", 20_000)
    with pytest.raises(InputError, match="too large once unpacked"):
        read_table(workbook(tmp_path / "a.xlsx", Data=[["a"], ["x" * 30_000]]))


SAMPLES = {
    "formats-exports/_baseline_pubmed.ris": 50,
    "formats-exports/_baseline_pubmed.csv": 10,
    "formats-exports/_baseline_embase.ris": 10,
    "formats-exports/_baseline_scopus.ris": 10,
    "formats-exports/_baseline_endnote.ris": 10,
    "formats-exports/_baseline_rayyan.csv": 10,
    "formats-exports/_baseline_embase.xlsx": 10,
    "formats-nbib/pubmed-depression-set.nbib": 3,
    "formats-pubmed-xml/pubmed-29768149.xml": 1,
    "formats-jats/PMC3744465.nxml": 1,
    "formats-jats/PMC3750658.nxml": 1,
    "formats-pdf-bmj/bmj-2015-h2145.pdf": 1,
    "formats-pdf-trials/trials-2015-16-1.pdf": 1,
    "formats-pdf-trials/trials-2015-16-2.pdf": 1,
}


def test_every_real_sample_gives_its_records_and_reads_back_from_ris(mirror, tmp_path):
    for path, rows in ((mirror / name, rows) for name, rows in SAMPLES.items()):
        table = read_table(path)
        assert len(table.rows) == rows
        assert all(row["title"] and row["doi"].startswith("10.") for row in table.rows), path
        with (tmp_path / "out.ris").open("w", encoding="utf-8", newline="") as file:
            write_ris(table.rows, file)
        back = read_table(tmp_path / "out.ris")
        for column in table.columns:
            own = column if column in back.columns else back.column(column)
            assert [row[own] for row in back.rows] == [row[column] for row in table.rows], (path, column)


def test_one_real_search_gives_the_same_records_from_four_programs(mirror):
    def records(name, columns):
        rows = read_table(mirror / "formats-exports" / f"_baseline_{name}").rows
        return {tuple(row[column] for column in columns) for row in rows}

    assert records("embase.ris", WANTED) == records("embase.xlsx", WANTED)
    shared = ["title", "abstract", "doi"]
    assert records("embase.ris", shared) == records("endnote.ris", shared) == records("rayyan.csv", shared)


@pytest.mark.parametrize(
    ("content", "found"),
    [
        ('PT\tTI\tAB\tDI\tPM\nJ\t"Big" gout\tRare.\t10.1000/a\t77\t\n', ['"Big" gout', "Rare.", "10.1000/a", "77"]),
        ("NCT Number,Study Title,Brief Summary\nNCT1,Gout,Rare.\n", ["Gout", "Rare.", None, None]),
        ("Document Title,Abstract,DOI\nGout,Rare.,10.1000/a\n", ["Gout", "Rare.", "10.1000/a", None]),
        ("CENTRAL ID,Title,Abstract,PubMed ID\nCN-1,Gout,Rare.,PUBMED 77\n", ["Gout", "Rare.", None, "77"]),
    ],
)
def test_each_databases_table_gives_the_standard_columns_even_in_a_folder(project, content, found):
    project.write("in/a.txt", content)
    (row,) = read_table(project.folder / "in").rows
    assert [row.get(name) for name in ("title", "abstract", "doi", "pmid")] == found


SCOPUS = "Title,Year,Funding Text 1,Funding Text 2,PubMed ID,EID\nA,2020,X,Y,1,2-s2.0-1\n"


@pytest.mark.parametrize("pad", ["", ","], ids=["as exported", "saved by a spreadsheet"])
def test_scopus_rows_with_more_or_fewer_funding_texts_are_put_back_in_line(read, pad):
    more = f"B,2021,X,Y,Z,2,2-s2.0-2\nC,2022,X,3,2-s2.0-3{pad * 2}\n"
    table = read("a.csv", SCOPUS.replace("\n", f"{pad}\n") + more)
    cells = [(row["title"], row["Funding Text 2"], row["pmid"]) for row in table.rows]
    assert cells == [("A", "Y", "1"), ("B", "Y Z", "2"), ("C", "", "3")]
    assert "funding texts" in table.notices[0]


def test_a_scopus_row_whose_other_cells_have_moved_is_an_error(read):
    with pytest.raises(InputError, match=r"a\.csv:3: .*export the search as RIS"):
        read("a.csv", SCOPUS + "Gout, again,2021,X,Y,2,2-s2.0-2\n")
