import csv
import io
import json
import subprocess
import sys

import pyarrow
import pyarrow.parquet
import pytest

import harness
from harness import InputError
from harness.data.file import ReadOptions
from harness.data.readers import read_table
from tests.support import LLM
from tests.support.project import documents

ROWS = [
    {"id": "007", "text": 'Sjögren’s, 5 µg; "daily"\nfor a year', "label": "no"},
    {"id": "NA", "text": "Café-au-lait spots at 37 °C", "label": "[1, 2]"},
    {"id": "1.10", "text": "", "label": "None"},
]


def as_csv(separator=",", newline="\n"):
    page = io.StringIO()
    writer = csv.DictWriter(page, list(ROWS[0]), delimiter=separator, lineterminator="\n")
    writer.writeheader()
    writer.writerows(ROWS)
    return page.getvalue().replace("\n", newline)


def read(tmp_path, content, name="data.csv", encoding="utf-8"):
    (tmp_path / name).write_bytes(content.encode(encoding))
    return read_table(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, separator, newline, encoding):
    assert read(tmp_path, as_csv(separator, newline), encoding=encoding).rows == ROWS


@pytest.mark.parametrize("above", ["Export of 1 May\n\n", "Export,,\n,,\n", "sep=,\n"])
def test_lines_above_the_header_and_blank_rows_are_passed_over(tmp_path, above):
    table = read(tmp_path, above + as_csv() + ",,\n\n")
    assert table.rows == ROWS
    assert "header" in table.notices[0]


def test_a_blank_cell_in_a_tab_file_keeps_its_place(tmp_path):
    assert read(tmp_path, "a\tb\tc\n1\t\t3\n", "data.tsv").rows == [{"a": "1", "b": "", "c": "3"}]


def test_json_lines_and_parquet_give_the_same_rows(tmp_path):
    assert read(tmp_path, "\n".join(map(json.dumps, ROWS)) + "\n\n", "data.jsonl").rows == ROWS
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "data.parquet")
    assert read_table(tmp_path / "data.parquet").rows == ROWS
    unmarked = pyarrow.schema(dict.fromkeys(ROWS[0], pyarrow.binary()))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS, unmarked), tmp_path / "data.parquet")
    assert read_table(tmp_path / "data.parquet").rows == ROWS


def test_json_values_become_text_as_written(tmp_path):
    table = read(tmp_path, '{"a": 1.10, "b": true, "c": [1, 2], "d": {"e": null}}\n{"f": "x\u2028y"}', "data.jsonl")
    assert table.rows[0] == {"a": "1.10", "b": "true", "c": "[1, 2]", "d.e": "", "f": ""}
    assert table.rows[1]["f"] == "x\u2028y"


def test_a_full_text_fits_in_a_cell(tmp_path):
    assert len(read(tmp_path, f"id,text\n1,{'word ' * 100_000}\n").rows[0]["text"]) == 499_999


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'id,text\n1,fine\n2,"never closed\n3,next\n', r"a.csv:3: a quote"),
        ("a.csv", 'id,text\n1,"never closed\n2,"next"\n', r"a.csv:2: a quote"),
        ("a.csv", "id,text,label\n1,a,x\n2,b, c,y\n3,d,x\n", r"a.csv:3: this row has 4 cells"),
        ("a.csv", "id,text,label\n1,a,x\n2,b\n3,d,x\n", r"a.csv:3: this row has 2 cells"),
        ("a.csv", "", "is empty"),
        ("a.jsonl", '{"a": 1}\n{"a": \n', r"a.jsonl:2: this is not valid JSON"),
        ("a.jsonl", "[1]\n", "must be an object"),
        ("a.jsonl", "[" * 100_000, "nested too deeply"),
        ("a.parquet", "text", "not a Parquet file"),
        ("a.pptx", "text", "Save it as one of"),
    ],
)
def test_a_broken_file_is_reported_by_line(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, name)


def test_columns_are_found_in_any_case_unless_that_is_ambiguous(tmp_path):
    table = read(tmp_path, " Title ,label,label\na,b,c\n")
    assert table.column("title") == "Title"
    with pytest.raises(InputError, match="more than one column"):
        table.column("label")
    with pytest.raises(InputError, match="Did you mean 'Title'"):
        table.column("titel")


@pytest.mark.parametrize(
    ("cell", "encoding"),
    [("≥65", "utf-8"), ("β → ™", "utf-8"), ("肺癌", "utf-8"), ("37.1°C ±0.2 5µg ½×3", "cp1252")]
    + [(cell, "cp1252") for cell in ("naïve", "£5", "Muñoz", "Ménière", "1.73 m²", "CAFÉ’S 5 µg")],
)
def test_symbols_survive_in_a_short_file(tmp_path, cell, encoding):
    assert read(tmp_path, f"text,label\na,{cell}\nb,<65\n", encoding=encoding).rows[0]["label"] == cell


LEGACY = {
    "gbk": ("阿司匹林随机对照试验", "gb18030"),
    "big5": ("阿斯匹靈的隨機對照試驗", "big5"),
    "cp932": ("アスピリンのランダム化比較試験", "cp932"),
    "cp949": ("아스피린 무작위 대조 시험", "cp949"),
    "cp1250": ("Łagodne nadciśnienie: badanie z randomizacją", "Windows-1250"),
    "cp1251": ("Рандомизированное исследование аспирина", "Windows-1251"),
    "cp1252": ("Étude randomisée, 5 µg ± 2", "Windows-1252"),
    "cp1253": ("Τυχαιοποιημένη μελέτη ασπιρίνης", "Windows-1253"),
    "mac-roman": ("Étude randomisée, 5 µg ± 2", "mac-roman"),
}
FORMS = {
    "a.csv": 'title,abstract\n"{0}","{0}"\n',
    "a.jsonl": '{{"title": "{0}", "abstract": "{0}"}}\n',
    "a.ris": "TY  - JOUR\nTI  - {0}\nAB  - {0}\nER  - \n",
    "a.xml": '<?xml version="1.0" encoding="UTF-8"?>\n<PubmedArticle><MedlineCitation><PMID>1</PMID><Article>\n'
    "<ArticleTitle>\n{0}\n</ArticleTitle></Article></MedlineCitation></PubmedArticle>",
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("encoding", LEGACY)
def test_an_older_encoding_is_read_and_named(tmp_path, encoding, name):
    title, called = LEGACY[encoding]
    table = read(tmp_path, FORMS[name].format(title), name, encoding)
    assert table.rows[0]["title"] == title
    assert f"is not Unicode, and is read as {called}" in table.notices[0]


def test_an_encoding_is_judged_by_letters_far_down_the_file(tmp_path):
    title = LEGACY["cp1251"][0]
    table = read(tmp_path, "id,title\n" + f"1,{'word ' * 200}\n" * 1000 + f"2,{title}\n", encoding="cp1251")
    assert table.rows[-1]["title"] == title


@pytest.mark.parametrize(("start", "strays"), [("", 1), ("", 50), ("\ufeff", 1)])
def test_a_file_in_two_encodings_is_refused_at_the_line(tmp_path, start, strays):
    (tmp_path / "a.csv").write_bytes(f"{start}id,title\n1,β-blockers at ≥65\n".encode() + b"2,Caf\xe9\n" * strays)
    with pytest.raises(InputError, match=r"a.csv:3: this line is not (UTF|utf)-8"):
        read_table(tmp_path / "a.csv")


def test_a_given_encoding_and_delimiter_reach_the_card(project, cli):
    rows = "".join(f"Çalışma, {at}, ağrı^{at % 2}\n" for at in range(20))
    (data := project.folder / "a.csv").write_bytes(f"text^label\n{rows}".encode("cp1254"))
    options = ["--encoding", "cp1254", "--delimiter", "^"]
    assert json.loads(cli("data", "show", data, "--json", *options).out.splitlines()[0])["text"] == "Çalışma, 0, ağrı"
    assert cli("init", data, *options).code == 0
    dataset = harness.load(data.with_suffix(".yaml")).data()
    assert (dataset.test[0].item.text, dataset.notices) == ("Çalışma, 0, ağrı", [])


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"encoding": "klingon"}, "'klingon' is not an encoding"),
        ({"encoding": "zip"}, "'zip' is not an encoding"),
        ({"encoding": "ascii"}, r"a.csv:2: this line is not ascii text"),
        ({"delimiter": "||"}, "cannot be a delimiter"),
    ],
)
def test_a_wrong_encoding_or_delimiter_is_an_error(project, setting, message):
    project.write("a.csv", "id,text,design\n1,Café,rct\n")
    with pytest.raises(InputError, match=message):
        harness.load(project.card({"a": {"kind": "llm"}}, {"splits": {"test": {"path": "a.csv"} | setting}})).data()


def test_a_folder_of_notes_in_one_older_encoding_gets_one_notice(tmp_path):
    for at in range(9):
        (tmp_path / f"{at}.txt").write_bytes("Fever of 39 °C.".encode("cp1252"))
    table = read_table(tmp_path, "notes")
    assert {row["full_text"] for row in table.rows} == {"Fever of 39 °C."}
    (notice,) = table.notices
    assert notice.startswith("notes/0.txt, notes/1.txt, notes/2.txt and 6 more: is not Unicode")


def test_a_byte_order_mark_outweighs_a_given_encoding(tmp_path):
    (tmp_path / "a.csv").write_bytes("id\ttext\n1\tCafé\n".encode("utf-8-sig"))
    table = read_table(tmp_path / "a.csv", options=ReadOptions(encoding="cp1252", delimiter="tab"))
    assert table.rows == [{"id": "1", "text": "Café"}]


def test_quotes_in_a_plain_tab_file_are_text_and_never_merge_rows(tmp_path):
    cells = ['"Unclosed title', "b", 'lesion of 5"', '"Real world" outcomes']
    table = read(tmp_path, "id\ttext\tlabel\n" + "".join(f"1\t{cell}\tx\n" for cell in cells), "a.tsv")
    assert [row["text"] for row in table.rows] == cells
    assert read(tmp_path, 'id\ttext\n"1"\t"a ""b"""\n', "a.tsv").rows == [{"id": "1", "text": 'a "b"'}]


@pytest.mark.parametrize("between", ["", "2,b,y\n"])
def test_rows_that_two_stray_quotes_enclose_are_an_error(tmp_path, between):
    with pytest.raises(InputError, match=r"data.csv:2: a quoted cell holds \d lines that look like rows"):
        read(tmp_path, f'id,text,label\n1,"Unclosed,x\n{between}3,lesion of 5",x\n4,d,y\n')


def test_prose_whose_lines_look_like_rows_is_only_pointed_out(tmp_path):
    table = read(tmp_path, 'id,text,label\n1,"Pain, mild\nNo fever, rash, cough\nHome, today",x\n4,d,y\n')
    assert len(table.rows) == 2
    assert "data.csv:2: a quoted cell holds 3 lines that look like rows" in table.notices[0]


@pytest.mark.parametrize(
    "content",
    [
        "Export,2024-05-03,,\nid,text,label,notes\n1,a,x,\n2,b,y,\n",
        "id,text,label,,,\n1,a,x,n,n,n\n2,b,y,n,n,n\n",
        ",id,text,label\n0,1,a,x\n1,2,b,y\n",
    ],
)
def test_the_header_is_neither_a_title_nor_a_row_of_data(tmp_path, content):
    assert [row["text"] for row in read(tmp_path, content).rows] == ["a", "b"]


@pytest.mark.parametrize("separator", [";", "\t"])
def test_many_lines_with_commas_in_a_cell_do_not_decide_the_separator(tmp_path, separator):
    text = "One, two\nthree, four\nfive, six\nseven, eight"
    content = f"id{separator}text\n" + "".join(f'{at}{separator}"{text}"\n' for at in range(3))
    assert [row["text"] for row in read(tmp_path, content).rows] == [text] * 3


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("id;dose, mg\n1;2,5\n2;0,5\n", ["id", "dose, mg"]),
        ("Search: a; b, c\nof 1 May\nid\ttext\tlabel\n1\ta\tx\n2\tb\ty\n", ["id", "text", "label"]),
        ("cited|doi\n2011;86|a|\n2022;5|b|\n", ["cited", "doi"]),
        ('"id","terms; all"\n"1","a; b; c"\n', ["id", "terms; all"]),
        ("id,authors\n1,O'Neil; D'Arcy\n2,Ames; Bell\n", ["id", "authors"]),
        ('text\n"a, b; c"\nd\n', ["text"]),
    ],
)
def test_other_marks_in_the_cells_are_not_taken_for_the_separator(tmp_path, content, columns):
    assert read(tmp_path, content).columns == columns


def test_files_past_the_limits_are_refused(tmp_path, monkeypatch):
    for name, value in {"MAX_FILE": 20_000, "MAX_CELL": 5000, "MAX_CELLS": 1000}.items():
        monkeypatch.setattr(f"harness.data.limits.{name}", value)
    for name, content, message in [
        ("a.csv", "a\n" + "word\n" * 5000, "larger than 20,000 bytes"),
        ("a.csv", "a,b\n1," + "x" * 5001, "a.csv:2: a cell here is longer"),
        ("a.csv", "a,b\n" + "1,2\n" * 501, "more than 1,000 cells"),
        ("a.jsonl", json.dumps({"a": "x" * 5001}), "a cell here is longer"),
        ("a.jsonl", "".join(f'{{"{at}": 1}}\n' for at in range(40)), "more than 1,000 cells"),
        ("a.jsonl", '{"a":' * 60 + "1" + "}" * 60, "nested too deeply"),
    ]:
        with pytest.raises(InputError, match=message):
            read(tmp_path, content, name)
    pyarrow.parquet.write_table(pyarrow.table({"a": ["x" * 4000] * 900}), tmp_path / "a.parquet")
    with pytest.raises(InputError, match="too large once unpacked"):
        read_table(tmp_path / "a.parquet")


@pytest.mark.parametrize("name", ["test.csv", "test.jsonl"])
def test_a_run_on_one_table_imports_no_code_for_other_files(project, server, name):
    rows = documents(10)
    project.csv("test.csv", rows).with_suffix(".jsonl").write_text("\n".join(map(json.dumps, rows)))
    card = project.card({"llm": LLM}, {"splits": {"test": name}})
    script = f"import sys, harness; harness.run({str(card)!r}, quiet=True); print(*sys.modules)"
    loaded = set(subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True).stdout.split())
    formats = (f"formats.{one}" for one in ("bibtex", "excel", "pdf", "ris", "tagged", "word", "xml"))
    unused = {f"harness.data.{one}" for one in (*formats, "adapters", "download", "join", "passages", "phrases")}
    assert "harness.data.readers" in loaded
    assert loaded & {*unused, "chardet", "lxml", "harness.screen"} == set()
